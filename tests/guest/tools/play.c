/*
 * Gives the model of a tracer a known stream: COUNT units, each of which carries its own number, from FIRST on.
 *
 *	play [-c CPU [-a OTHER]] [-l | -p] KIND FIRST COUNT
 *
 *	-c  the CPU whose trace this is        -l  lose what does not fit, and print the bytes that did
 *	-a  play odd units on this CPU         -p  print the stream instead
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

#define MAX_UNIT 1024
#define SPE_NON_SECURE (1ULL << 63)

struct kind {
	const char *name;
	uint8_t *(*fill)(uint8_t *to, uint64_t number);
};

struct options {
	long cpus[2];
	bool may_lose, print;
};

static uint8_t *put_packet(uint8_t *to, uint8_t header, uint64_t payload, size_t size)
{
	*to++ = header;
	return put_number(to, payload, size);
}

static uint8_t *put_psb(uint8_t *to)
{
	return put_packet(mempcpy(to, psb_packet, PSB_SIZE), 0x02, 0x23, 1);
}

/* 1,018 bytes, so that packets straddle the ring's end at ever different points. The last 7 are the number. */
static uint8_t *fill_pt(uint8_t *to, uint64_t number)
{
	to = put_psb(to);
	for (uint64_t left = 125; left-- > 0;)
		to = put_packet(to, PT_TSC_HEADER, left << 40 | number, PT_TSC_BYTES);
	return to;
}

/* The SPE records say that a load in this function read the address 0x10000 + 8 * number. */
static __attribute__((noinline)) uint8_t *spe_load(uint8_t *to, uint64_t number, uint64_t pc)
{
	to = put_packet(to, 0xb0, pc | SPE_NON_SECURE, 8);
	to = put_packet(to, 0x49, 0, 1);    /* a load into a general register */
	to = put_packet(to, 0x52, 0x16, 2); /* retired, with L1D and TLB accesses */
	to = put_packet(to, 0x98, 10 + number % 1000, 2);
	return put_packet(to, 0xb2, 0x10000 + 8 * number, 8);
}

/* 64 bytes, as on Neoverse cores. */
static uint8_t *fill_spe(uint8_t *to, uint64_t number)
{
	spe_load(to, number, 0x400000);
	return put_packet(to + 63, 0x01, 0, 0);
}

/* 64 bytes with a true address and time, for perf to attribute. */
static uint8_t *fill_spe_live(uint8_t *to, uint64_t number)
{
	spe_load(to, number, (uintptr_t)spe_load);
	return put_packet(to + 55, 0x71, hardware_time(), 8);
}

static uint8_t *fill_bts(uint8_t *to, uint64_t number)
{
	to = put_number(to, 0x400000 + 16 * number, 8);
	to = put_number(to, 0x500000 + 16 * number, 8);
	return put_number(to, 0x10, 8);
}

static const struct kind kinds[] = {
	{ "pt", fill_pt },
	{ "spe", fill_spe },
	{ "spe-live", fill_spe_live },
	{ "bts", fill_bts },
};

static const struct kind *kind_find(const char *name)
{
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	errx(2, "no such kind: %s", name);
}

static void play(const struct options *options, const struct kind *kind, uint64_t first, uint64_t count)
{
	static uint8_t unit[MAX_UNIT];
	int fd = options->print ? -1 : device_open(options->may_lose);
	size_t taken = 0;

	if (options->cpus[0] >= 0)
		move_to_cpu(options->cpus[0]);
	for (uint64_t number = first; number < first + count; number++) {
		size_t size, written;

		if (options->cpus[1] >= 0)
			move_to_cpu(options->cpus[number % 2]);
		size = kind->fill(unit, number) - unit;
		written = options->print ? fwrite(unit, 1, size, stdout) : device_write(fd, unit, size);
		taken += written;
		/* Stopping at the first loss keeps what was taken an unbroken run of the stream. */
		if (written < size)
			break;
	}
	if (options->may_lose)
		printf("%zu\n", taken);
}

int main(int argc, char **argv)
{
	struct options options = { .cpus = { -1, -1 } };
	int option;

	while ((option = getopt(argc, argv, "c:a:lp")) != -1) {
		if (option == 'c' || option == 'a')
			options.cpus[option == 'a'] = strtol(optarg, NULL, 0);
		else if (option == 'l')
			options.may_lose = true;
		else if (option == 'p')
			options.print = true;
		else
			return 2;
	}
	if (argc - optind != 3)
		errx(2, "usage: play [-c CPU [-a OTHER]] [-l | -p] KIND FIRST COUNT");
	play(&options, kind_find(argv[optind]), strtoull(argv[optind + 1], NULL, 0),
	     strtoull(argv[optind + 2], NULL, 0));
	return 0;
}
