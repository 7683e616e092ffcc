/*
 * The program whose path is traced. It does what its arguments say, in order:
 *
 *	walk       take the path, between the two int3 markers that pt-truth looks for
 *	play=FILE  give that trace of the path to the model of PT, stamped with the present time
 *	cpu=N      move to that CPU
 *	spin=FILE  make that file, and keep the CPU busy until it is removed
 *	wait       print a line, and wait for one
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

#define MAX_TRACE (1 << 20)
#define NUMBERS 40

static void ignore_marker(int number)
{
	(void)number;
}

static void marker(void)
{
#ifdef __x86_64__
	__asm__ volatile("int3" ::: "memory");
#endif
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* The same on every run. It crosses the program, libc, the vDSO and a system call, with branches of every kind. */
static __attribute__((noinline)) void walk(void)
{
	static int numbers[NUMBERS];
	static char text[64];

	marker();
	for (int i = 0; i < NUMBERS; i++)
		numbers[i] = i * 7919 % 101;
	time(NULL);
	qsort(numbers, NUMBERS, sizeof(*numbers), compare_numbers);
	getppid();
	snprintf(text, sizeof(text), "%d to %#x", numbers[0], numbers[NUMBERS - 1]);
	time(NULL);
	marker();
}

static size_t load(const char *path, uint8_t *to)
{
	FILE *file = fopen(path, "r");
	size_t size;

	if (!file)
		err(1, "%s", path);
	size = fread(to, 1, MAX_TRACE, file);
	if (!feof(file))
		errx(1, "%s is too long", path);
	fclose(file);
	return size;
}

/* Writes from one PSB to the next at a time, so that no packet is ever published in part. */
static void play(const char *path)
{
	static uint8_t trace[MAX_TRACE];
	uint8_t *end = trace + load(path, trace), *next;
	int fd = device_open(false);

	for (uint8_t *psb = trace; psb < end; psb = next) {
		uint8_t *tsc = psb + PSB_SIZE;

		if (end - psb <= PSB_SIZE + PT_TSC_BYTES || *tsc != PT_TSC_HEADER)
			errx(1, "%s does not come from pt-truth", path);
		next = memmem(tsc, end - tsc, psb_packet, PSB_SIZE) ?: end;
		put_number(tsc + 1, hardware_time(), PT_TSC_BYTES);
		device_write(fd, psb, next - psb);
	}
	close(fd);
}

static void wait_for_line(void)
{
	char line[16];

	puts("waiting");
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		exit(0);
}

static void spin(const char *path)
{
	FILE *file = fopen(path, "w");

	if (!file || fclose(file))
		err(1, "%s", path);
	while (access(path, F_OK) == 0)
		;
}

int main(int argc, char **argv)
{
	signal(SIGTRAP, ignore_marker);
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "walk") == 0)
			walk();
		else if (strcmp(argv[i], "wait") == 0)
			wait_for_line();
		else if (strncmp(argv[i], "play=", 5) == 0)
			play(argv[i] + 5);
		else if (strncmp(argv[i], "spin=", 5) == 0)
			spin(argv[i] + 5);
		else if (strncmp(argv[i], "cpu=", 4) == 0)
			move_to_cpu(strtoul(argv[i] + 4, NULL, 10));
		else
			errx(2, "unknown step: %s", argv[i]);
	}
	return 0;
}
