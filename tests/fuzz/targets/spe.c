/* Any bytes are a trace: first packet by packet, then as the two pieces of a recording. */
#include "tests/fuzz/fuzz.h"

#include "backend/decode/spe_packet.h"

enum { RECORD_ATTR = 64, RECORD_AUXTRACE_INFO = 70, RECORD_AUXTRACE = 71, AUXTRACE_SPE = 4, PMU_TYPE = 20 };

static void parse_packets(const uint8_t *bytes, size_t size)
{
	struct spe_packet packet, again;

	for (size_t at = 0, length; (length = spe_parse_packet(bytes + at, size - at, at, &packet)); at += length) {
		require(length <= size - at && packet.field <= SPE_BAD, "the packet at %zu is out of bounds", at);
		require(packet.field == SPE_BAD || (spe_parse_packet(bytes + at, length, at, &again) <= length &&
						    !spe_parse_packet(bytes + at, length - 1, at, &again)),
			"a part of the packet at %zu passes for a whole one", at);
	}
}

static void add_record(struct buf *file, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { type, 0, (uint16_t)(sizeof(header) + size) };

	buf_add(file, &header, sizeof(header));
	buf_add(file, body, size);
}

/* On CPU 0, for any thread. */
static void add_piece(struct buf *file, const uint8_t *trace, size_t from, size_t to)
{
	add_record(file, RECORD_AUXTRACE, (uint64_t[]){ to - from, from, 0, (uint64_t)UINT32_MAX << 32, 0 }, 40);
	buf_add(file, trace + from, to - from);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct perf_event_attr attr = { .type = PMU_TYPE, .size = sizeof(attr), .sample_period = 4096 };
	SCOPED_BUF(file);

	parse_packets(bytes, size);
	buf_str(&file, "PERFILE2");
	buf_u64(&file, 16);
	add_record(&file, RECORD_ATTR, &attr, sizeof(attr));
	add_record(&file, RECORD_AUXTRACE_INFO, (uint64_t[]){ AUXTRACE_SPE, PMU_TYPE, 1 }, 24);
	add_piece(&file, bytes, 0, size / 16 * 8);
	add_piece(&file, bytes, size / 16 * 8, size);
	require(read_recording(file.data, file.size), "a recording is refused for what its trace holds");
	return 0;
}
