/* What a trace is decoded with: the kernel's code at each moment, and the thread that a restarted tracer finds. */
#include "tests/unit/captures.h"

#include "backend/capture/code_history.h"
#include "backend/rings/restart.h"

#define TEXT 0xffffffff81000000
#define TEXT_BYTES 48
#define PATCHES 40
#define LONGEST_PATCH 7

static void add_poke(struct buf *out, uint64_t address, const uint8_t *before, const uint8_t *after, uint16_t size,
		     uint64_t time_ns)
{
	const struct live_trailer trailer = { .time = time_ns };
	const uint16_t sizes[] = { size, size };
	size_t start = record_begin(out, PERF_RECORD_TEXT_POKE);

	buf_u64(out, address);
	buf_add(out, sizes, sizeof(sizes));
	buf_add(out, before, size);
	buf_add(out, after, size);
	buf_fill(out, 0, -out->size % 8);
	buf_add(out, &trailer, sizeof(trailer));
	record_end(out, start);
}

/* The patches overlap each other, and both ends of the range that is asked for. */
UnitTest(trace_context, code_from_any_moment_is_turned_into_that_of_any_other)
{
	enum { MARGIN = 4, ASKED = TEXT_BYTES - 2 * MARGIN };
	struct capture *capture = capture_with_lanes(1, MIB, 0);
	uint8_t states[PATCHES + 1][TEXT_BYTES] = { 0 }, code[ASKED];
	struct code_history history = { 0 };
	struct buf records = { 0 };
	unsigned seed = 1;

	for (uint64_t time = 1; time <= PATCHES; time++) {
		uint16_t size = (uint16_t)(1 + rand_r(&seed) % LONGEST_PATCH);
		size_t at = (size_t)rand_r(&seed) % (TEXT_BYTES - size + 1);

		memcpy(states[time], states[time - 1], TEXT_BYTES);
		memset(states[time] + at, (int)time, size);
		add_poke(&records, TEXT + at, states[time - 1] + at, states[time] + at, size, time);
		publish_sideband(capture, &records);
		assert_number(code_history_update(&history, capture), ==, 0);
	}
	assert_number(history.patches.count, ==, PATCHES);
	for (size_t from = 0; from <= PATCHES; from++) {
		for (size_t to = 0; to <= PATCHES; to++) {
			memcpy(code, states[from] + MARGIN, ASKED);
			code_history_apply(&history, TEXT + MARGIN, code, ASKED, to);
			check(!memcmp(code, states[to] + MARGIN, ASKED), "wrong code from moment %zu to %zu", from, to);
		}
	}
	code_history_fini(&history);
	capture_put(capture);
}

/* Thread 7 runs until a stop at time 100. Gives what a start then learns from a first record by thread 8. */
static struct running after_start(uint32_t type, uint16_t misc)
{
	struct aux_record record = { .header.type = PERF_RECORD_AUX };
	struct restart restart = { .awaits_record = true, .position = 64 };
	SCOPED_BUF(bytes);

	record_add(&bytes, &record, sizeof(record), NULL, &(struct live_trailer){ 7, 7, 100, .id = 1 });
	restart_see_record(&restart, (uint8_t *)bytes.data, 0);
	bytes.size = 0;
	record.header = (struct perf_event_header){ type, misc, 0 };
	record_add(&bytes, &record, sizeof(record), NULL, &(struct live_trailer){ 8, 8, 900, .id = 1 });
	restart_see_record(&restart, (uint8_t *)bytes.data, 64);
	return restart.found;
}

UnitTest(trace_context, the_first_record_after_a_start_names_the_thread_since_the_stop)
{
	assert_number(after_start(PERF_RECORD_AUX, 0).since.tid, ==, 8);
	assert_number(after_start(PERF_RECORD_AUX, 0).since.time, ==, 101);
	assert_number(after_start(PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT).since.tid, ==, 8);
	/* A thread that only now comes in did not run before, and after lost records nobody knows who did. */
	assert_number(after_start(PERF_RECORD_SWITCH, 0).since.tid, ==, 0);
	assert_number(after_start(PERF_RECORD_LOST, 0).since.tid, ==, 0);
}
