/*
 * Finds the numbered units of module/work.c in a raw PT, SPE or BTS stream on standard input. It prints a line
 *
 *	jump FROM TO UNITS
 *
 * wherever a number does not follow the one before it: FROM is the offset at which the earlier unit ends, TO is where
 * the later one starts, and UNITS is how many are missing, or negative for a step back. Then come the totals, one to a
 * line. `junk` counts the bytes that are neither padding nor part of a whole packet.
 */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STAMP_FACTOR 0x9e3779b1U
#define STAMP_TERM 0x5bd1e995U
#define PT_UNIT 10
#define SPE_UNIT 29
#define BTS_UNIT 24

struct packet {
	size_t size;
	const uint8_t *stamp; /* NULL if it is not a unit */
	bool junk;
};

static uint32_t load32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static bool is_stamp(const uint8_t *at)
{
	return load32(at) * STAMP_FACTOR + STAMP_TERM == load32(at + 4);
}

static struct packet packet_at(const uint8_t *p, size_t offset, size_t left)
{
	if (left >= PT_UNIT && p[0] == 0x02 && p[1] == 0x32 && is_stamp(p + 2))
		return (struct packet){ .size = PT_UNIT, .stamp = p + 2 };
	if (left >= SPE_UNIT && p[0] == 0xb0 && p[9] == 0xb2 && p[20] == 0x71 && is_stamp(p + 10))
		return (struct packet){ .size = SPE_UNIT, .stamp = p + 10 };
	if (left >= BTS_UNIT && offset % BTS_UNIT == 0 && load32(p + 16) == 0x10 && is_stamp(p + 8))
		return (struct packet){ .size = BTS_UNIT, .stamp = p + 8 };
	/* A part of PT's PSB, or its PSBEND. */
	if (left >= 2 && p[0] == 0x02 && (p[1] == 0x82 || p[1] == 0x23))
		return (struct packet){ .size = 2 };
	/* PT's TSC. What follows it is checked, so that a stray byte cannot swallow the start of a unit. */
	if (left >= 10 && p[0] == 0x19 && p[8] == 0x02 && (p[9] == 0x23 || p[9] == 0x32))
		return (struct packet){ .size = 8 };
	return (struct packet){ .size = 1, .junk = p[0] != 0 };
}

static uint8_t *read_all(size_t *size)
{
	size_t capacity = 1 << 20;
	uint8_t *data = NULL;

	for (*size = 0; !feof(stdin); capacity *= 2) {
		uint8_t *larger = realloc(data, capacity);

		if (!larger)
			err(1, "memory");
		data = larger;
		*size += fread(data + *size, 1, capacity - *size, stdin);
		if (ferror(stdin))
			err(1, "read");
	}
	return data;
}

int main(void)
{
	size_t size, units = 0, jumps = 0, junk = 0, last_end = 0;
	uint8_t *data = read_all(&size);
	int64_t first = -1, last = -1;
	struct packet packet;

	for (size_t at = 0; at < size; at += packet.size) {
		int64_t number;

		packet = packet_at(data + at, at, size - at);
		junk += packet.junk;
		if (!packet.stamp)
			continue;
		number = load32(packet.stamp);
		if (units++ == 0) {
			first = number;
		} else if (number != last + 1) {
			printf("jump %zu %zu %" PRId64 "\n", last_end, at, number - last - 1);
			jumps++;
		}
		last = number;
		last_end = at + packet.size;
	}
	printf("bytes %zu\nunits %zu\nfirst %" PRId64 "\nlast %" PRId64 "\njumps %zu\njunk %zu\n", size, units, first,
	       last, jumps, junk);
	free(data);
	return 0;
}
