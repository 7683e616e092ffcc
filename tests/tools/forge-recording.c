/*
 * Writes a small perf.data in the shapes that this machine's perf cannot: the other byte order, other attr sizes,
 * either kind of compressed record, and records and features from the future. Sample N is at time 1000 * (N + 1), on
 * CPU N % 2, at address 0x1000 + N in the thread 77 called "forged". With `module`, the kernel's module "big" is
 * mapped at those addresses. With `described`, a file has more features than the host's name.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define SAMPLE_TYPE (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define SAMPLE_ID_ALL_BIT 18
#define PIECE_BYTES 1001

enum { BUILD_IDS = 2, HOST = 3, CPU_COUNTS = 7, TOPOLOGY = 13, CLOCK = 29, FROM_THE_FUTURE = 100 };

static bool big_endian, piped, future, module, described;
static unsigned long attr_size = 128, samples = 10, period = 3, compression;

static void put(FILE *out, uint64_t value, int bytes)
{
	for (int i = 0; i < bytes; i++)
		fputc((int)(value >> 8 * (big_endian ? bytes - 1 - i : i) & 0xff), out);
}

static void pad(FILE *out, size_t bytes)
{
	while (bytes--)
		fputc(0, out);
}

static void put_header(FILE *out, uint32_t type, size_t body)
{
	put(out, type, 4);
	put(out, PERF_RECORD_MISC_USER, 2);
	put(out, 8 + body, 2);
}

static void put_stamp(FILE *out, uint64_t time, uint64_t cpu)
{
	put(out, 76, 4);
	put(out, 77, 4);
	put(out, time, 8);
	put(out, cpu, 4);
	put(out, 0, 4);
}

static void put_attr(FILE *out)
{
	put(out, PERF_TYPE_SOFTWARE, 4);
	put(out, attr_size, 4);
	put(out, PERF_COUNT_SW_PAGE_FAULTS, 8);
	put(out, 1, 8);
	put(out, SAMPLE_TYPE, 8);
	put(out, 0, 8);
	put(out, (uint64_t)1 << (big_endian ? 63 - SAMPLE_ID_ALL_BIT : SAMPLE_ID_ALL_BIT), 8);
	pad(out, attr_size - 48);
}

static void put_module(FILE *out)
{
	put(out, PERF_RECORD_MMAP, 4);
	put(out, PERF_RECORD_MISC_KERNEL, 2);
	put(out, 8 + 40 + 24, 2);
	put(out, UINT32_MAX, 4);
	put(out, 0, 4);
	put(out, 0x1000, 8);
	put(out, samples, 8);
	put(out, 0, 8);
	fwrite("[big]\0\0", 8, 1, out);
	put_stamp(out, 1, 0);
}

static void put_records(FILE *out)
{
	put_header(out, PERF_RECORD_COMM, 16 + 24);
	put(out, 76, 4);
	put(out, 77, 4);
	fwrite("forged\0", 8, 1, out);
	put_stamp(out, 1, 0);
	if (module)
		put_module(out);
	for (uint64_t i = 0; i < samples; i++) {
		if (future) {
			put_header(out, i % 2 ? 40 : 200, 32);
			pad(out, 32);
		}
		put_header(out, PERF_RECORD_SAMPLE, 40);
		put(out, 0x1000 + i, 8);
		put_stamp(out, 1000 * (i + 1), i % 2);
		put(out, period, 8);
	}
}

/* One stream, flushed at odd places so that records straddle the pieces. */
static void put_compressed(FILE *out, const char *bytes, size_t size)
{
	ZSTD_CCtx *stream = ZSTD_createCCtx();

	for (size_t at = 0; at < size; at += PIECE_BYTES) {
		char packed[2 * PIECE_BYTES];
		ZSTD_inBuffer from = { bytes + at, size - at < PIECE_BYTES ? size - at : PIECE_BYTES, 0 };
		ZSTD_outBuffer to = { packed, sizeof(packed), 0 };
		size_t padding;

		if (ZSTD_compressStream2(stream, &to, &from, ZSTD_e_flush))
			errx(1, "zstd");
		padding = compression == 2 ? -to.pos % 8 : 0;
		put_header(out, compression == 2 ? 83 : 81, to.pos + padding + (compression == 2 ? 8 : 0));
		put(out, to.pos, compression == 2 ? 8 : 0);
		fwrite(packed, to.pos, 1, out);
		pad(out, padding);
	}
	ZSTD_freeCCtx(stream);
}

static char *make_data(size_t *size)
{
	char *plain, *packed;
	size_t plain_size;
	FILE *out = open_memstream(&plain, &plain_size);

	put_records(out);
	fclose(out);
	*size = plain_size;
	if (!compression)
		return plain;
	out = open_memstream(&packed, size);
	put_compressed(out, plain, plain_size);
	fclose(out);
	free(plain);
	return packed;
}

static void put_string(FILE *out, const char *text)
{
	put(out, 64, 4);
	fputs(text, out);
	pad(out, 64 - strlen(text));
}

/* Each CPU is a socket of its own, whose core is 7, and the clock's zero was on 9 September 2001. */
static void put_feature(FILE *out, int feature)
{
	if (feature == BUILD_IDS) {
		put_header(out, 0, 4 + 24 + 12);
		put(out, UINT32_MAX, 4);
		fwrite("twenty bytes of id..\0\0\0\0/bin/forged", 24 + 12, 1, out);
	} else if (feature == CPU_COUNTS) {
		put(out, 2, 4);
		put(out, 2, 4);
	} else if (feature == TOPOLOGY) {
		for (int list = 0; list < 2; list++) {
			put(out, 2, 4);
			put_string(out, "0");
			put_string(out, "1");
		}
		for (uint64_t cpu = 0; cpu < 2; cpu++) {
			put(out, 7, 4);
			put(out, cpu, 4);
		}
	} else if (feature == CLOCK) {
		put(out, 1, 4);
		put(out, 1, 4);
		put(out, 1000000000000000000, 8);
		put(out, 0, 8);
	} else {
		put(out, 8, 4);
		fwrite("smithy\0", 8, 1, out);
	}
}

static void put_file(const char *data, size_t size)
{
	static const int all[] = { BUILD_IDS, HOST, CPU_COUNTS, TOPOLOGY, CLOCK, FROM_THE_FUTURE };
	static const int few[] = { HOST, FROM_THE_FUTURE };
	const int *features = described ? all : few;
	const size_t count = (described ? sizeof(all) : sizeof(few)) / sizeof(int) - !future;
	const uint64_t start = 104 + attr_size + 16, contents_at = start + size + 16 * count;
	uint64_t header[12] = { 104, attr_size + 16, 104, attr_size + 16, start, size };
	size_t contents_size;
	char *contents;
	FILE *out = open_memstream(&contents, &contents_size);

	if (!out)
		err(1, "open_memstream");
	for (size_t i = 0; i < count; i++)
		header[8 + features[i] / 64] |= (uint64_t)1 << features[i] % 64;
	for (size_t i = 0; i < sizeof(header) / sizeof(*header); i++)
		put(stdout, header[i], 8);
	put_attr(stdout);
	pad(stdout, 16);
	fwrite(data, size, 1, stdout);
	for (size_t i = 0; i < count; i++) {
		uint64_t at = (uint64_t)ftell(out);

		put_feature(out, features[i]);
		put(stdout, contents_at + at, 8);
		put(stdout, (uint64_t)ftell(out) - at, 8);
	}
	fclose(out);
	fwrite(contents, contents_size, 1, stdout);
	free(contents);
}

int main(int argc, char **argv)
{
	size_t size;
	char *data;

	for (int i = 1; i < argc; i++) {
		const char *equals = strchr(argv[i], '=');

		big_endian |= !strcmp(argv[i], "big-endian");
		piped |= !strcmp(argv[i], "pipe");
		described |= !strcmp(argv[i], "described");
		module |= !strcmp(argv[i], "module");
		future |= !strcmp(argv[i], "future");
		if (equals)
			*(argv[i][0] == 'a'   ? &attr_size
			  : argv[i][0] == 's' ? &samples
			  : argv[i][0] == 'p' ? &period
					      : &compression) = strtoul(equals + 1, NULL, 10);
	}
	data = make_data(&size);
	put(stdout, 0x32454c4946524550, 8);
	if (piped) {
		put(stdout, 16, 8);
		put_header(stdout, 64, attr_size);
		put_attr(stdout);
		fwrite(data, size, 1, stdout);
	} else {
		put_file(data, size);
	}
	free(data);
	return fclose(stdout) != 0;
}
