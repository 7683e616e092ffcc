/* Reads pipe-format perf.data from standard input as cheaply as it can, and prints its samples' number and bytes. */
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#define FILE_HEADER_BYTES 16
#define RECORD_TRACING_DATA 66

/* Enough of a record to find the next one. */
struct lead {
	struct perf_event_header header;
	uint32_t tracing_data_bytes;
};

struct tally {
	uint64_t samples, sample_bytes;
	size_t skip; /* bytes before the next record */
	size_t lead_bytes;
	struct lead lead;
};

static size_t lead_wanted(const struct tally *tally)
{
	if (tally->lead_bytes >= sizeof(tally->lead.header) && tally->lead.header.type == RECORD_TRACING_DATA)
		return sizeof(tally->lead);
	return sizeof(tally->lead.header);
}

static void take_record(struct tally *tally)
{
	const struct perf_event_header *header = &tally->lead.header;

	if (header->size < tally->lead_bytes)
		errx(1, "a record of %u bytes", header->size);
	tally->skip = header->size - tally->lead_bytes;
	if (header->type == RECORD_TRACING_DATA)
		tally->skip += tally->lead.tracing_data_bytes;
	if (header->type == PERF_RECORD_SAMPLE) {
		tally->samples++;
		tally->sample_bytes += header->size;
	}
	tally->lead_bytes = 0;
}

static void take_bytes(struct tally *tally, const char *bytes, size_t size)
{
	while (tally->skip < size) {
		bytes += tally->skip;
		size -= tally->skip + 1;
		tally->skip = 0;
		((char *)&tally->lead)[tally->lead_bytes++] = *bytes++;
		if (tally->lead_bytes == lead_wanted(tally))
			take_record(tally);
	}
	tally->skip -= size;
}

int main(void)
{
	static char buffer[1 << 20] __attribute__((aligned(4096)));
	struct tally tally = { .skip = FILE_HEADER_BYTES };
	ssize_t size;

	while ((size = read(STDIN_FILENO, buffer, sizeof(buffer))) > 0)
		take_bytes(&tally, buffer, size);
	if (size < 0)
		err(1, "standard input");
	if (tally.skip || tally.lead_bytes)
		errx(1, "the stream ends inside a record");
	printf("samples %" PRIu64 "\nbytes %" PRIu64 "\n", tally.samples, tally.sample_bytes);
	return 0;
}
