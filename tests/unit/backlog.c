/* Lanes and cursors. The model is two numbers a stream: how much was written, and how much a reader has seen. */
#include "tests/unit/captures.h"

#include "backend/capture/producer.h"

#define CPUS 2
#define LIMIT (64 * KIB)
#define RECORD_BYTES 64

struct positions {
	uint64_t at[CPUS][2]; /* by SEGMENT_RECORDS and SEGMENT_AUX */
};

struct reader {
	struct cursor *cursor;
	struct positions seen;
	uint64_t order, overruns, missed_bytes;
};

static struct capture *capture;
static struct positions written;

static bool produce(int cpu, enum segment_kind kind)
{
	uint64_t *offset = &written.at[cpu][kind], count = 1 + random_below(32);
	size_t size = kind == SEGMENT_AUX ? 1 + random_below(6000) : count * RECORD_BYTES, cut = random_below(size);
	struct lane *lane = capture_lane(capture, cpu);
	uint8_t bytes[6000];
	bool taken;

	pattern_fill(bytes, *offset, size);
	if (kind == SEGMENT_AUX)
		taken = !lane_append_aux(
			lane, &(struct aux_piece){ { bytes, bytes + cut }, .size = { cut, size - cut } }, false);
	else
		taken = publish_records(&lane->backlogs[BACKLOG_TRACE], bytes, size, count);
	*offset += taken ? size : 0;
	assert_number(lane->backlogs[BACKLOG_TRACE].held, <=, LIMIT);
	return taken;
}

static bool produce_any(void)
{
	return produce((int)random_below(CPUS), random_below(2) ? SEGMENT_AUX : SEGMENT_RECORDS);
}

static struct reader reader_open(struct capture *source, int cpu, enum cursor_kind kind)
{
	return (struct reader){ .cursor = cursor_open(source, cpu, kind, NULL) };
}

/* Every byte must be the next one, or have been announced as missed. */
static void read_some(struct reader *reader, uint64_t most)
{
	struct segment segment = { 0 };

	while (most-- && next_segment(reader->cursor, &segment)) {
		uint64_t *seen = reader->seen.at[segment.cpu];

		if (segment.kind == SEGMENT_OVERRUN) {
			seen[SEGMENT_RECORDS] += segment.count * RECORD_BYTES;
			seen[SEGMENT_AUX] += segment.reference;
			reader->missed_bytes += segment.count * RECORD_BYTES + segment.reference;
			reader->overruns++;
			continue;
		}
		assert_number(segment.offset, ==, seen[segment.kind]);
		assert_pattern(segment.data, segment.offset, segment.size);
		seen[segment.kind] += segment.size;
		reader->order = reader->order * 31 + segment.seq;
	}
	segment_fini(&segment);
}

static void finish(struct reader *reader, const struct positions *end)
{
	read_some(reader, UINT64_MAX);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		assert_number(reader->seen.at[cpu][SEGMENT_RECORDS], ==, end->at[cpu][SEGMENT_RECORDS]);
		assert_number(reader->seen.at[cpu][SEGMENT_AUX], ==, end->at[cpu][SEGMENT_AUX]);
	}
	cursor_close(reader->cursor);
}

UnitTest(backlog, readers_at_any_pace_get_the_same_segments_in_the_same_order)
{
	struct reader eager, lazy;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	eager = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	lazy = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	for (int i = 1; i <= 2000; i++) {
		check(produce_any(), "no room, though all has been read");
		read_some(&eager, UINT64_MAX);
		read_some(&lazy, i % 6 ? random_below(2) : UINT64_MAX);
	}
	finish(&eager, &written);
	finish(&lazy, &written);
	assert_hex(lazy.order, eager.order);
	check(is_complete(capture), "something was lost");
	capture_put(capture);
}

UnitTest(backlog, unread_data_stays_and_the_producer_waits)
{
	struct reader late;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	for (int i = 0; i < 500; i++)
		produce_any();
	assert_number(stat_of(capture, STAT_BACKLOG_BYTES), >, CPUS * LIMIT / 2);
	late = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	finish(&late, &written);
	assert_number(late.overruns, ==, 0);
	check(produce_any(), "reading made no room");
	capture_put(capture);
}

UnitTest(backlog, a_slow_reader_is_told_exactly_what_it_missed)
{
	struct reader fast, slow;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	fast = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	slow = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	for (int i = 0; i < 3000; i++) {
		check(produce((int)random_below(CPUS), SEGMENT_RECORDS), "a slow reader holds the producer up");
		read_some(&fast, UINT64_MAX);
		read_some(&slow, random_below(100) ? 0 : random_below(60));
	}
	finish(&fast, &written);
	finish(&slow, &written);
	assert_number(fast.overruns, ==, 0);
	assert_number(slow.overruns, >, 5);
	assert_number(stat_of(capture, STAT_OVERRUNS), ==, slow.overruns);
	assert_number(stat_of(capture, STAT_OVERRUN_BYTES), ==, slow.missed_bytes);
	check(!is_complete(capture), "an overrun leaves it complete");
	capture_put(capture);
}

UnitTest(backlog, trace_that_an_overrun_skips_is_all_accounted_for)
{
	struct reader fast, slow;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	fast = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	slow = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	for (int i = 0; i < 2000; i++) {
		produce_any();
		read_some(&fast, UINT64_MAX);
		read_some(&slow, random_below(100) ? 0 : random_below(60));
	}
	finish(&fast, &written);
	finish(&slow, &written);
	assert_number(stat_of(capture, STAT_OVERRUN_BYTES), ==, slow.missed_bytes);
	capture_put(capture);
}

UnitTest(backlog, nothing_is_dropped_ahead_of_a_raw_reader)
{
	struct reader fast, raw;
	int waits = 0;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	fast = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	raw = reader_open(capture, 1, CURSOR_RAW);
	for (int i = 0; i < 3000; i++) {
		waits += !produce_any();
		read_some(&fast, UINT64_MAX);
		read_some(&raw, random_below(100) ? 0 : random_below(60));
	}
	finish(&fast, &written);
	finish(&raw, &(struct positions){ .at[1][SEGMENT_AUX] = written.at[1][SEGMENT_AUX] });
	assert_number(raw.overruns, ==, 0);
	assert_number(waits, >, 0);
	capture_put(capture);
}

/* Offers that many bytes of samples, and gives how many were taken. */
static uint64_t produce_samples(uint64_t bytes)
{
	static const uint8_t record[RECORD_BYTES];
	uint64_t taken = 0;

	while (taken < bytes &&
	       publish_records(&capture_lane(capture, 0)->backlogs[BACKLOG_SAMPLES], record, sizeof(record), 1))
		taken += sizeof(record);
	return taken;
}

UnitTest(backlog, unread_trace_never_takes_the_room_of_samples)
{
	struct segment segment = { 0 };
	struct reader raw;
	struct cursor *samples;
	uint64_t alone;

	capture = capture_with_lanes(1, LIMIT, 0);
	alone = produce_samples(UINT64_MAX);
	capture_put(capture);
	capture = capture_with_lanes(1, LIMIT, 0);
	raw = reader_open(capture, 0, CURSOR_RAW);
	while (produce(0, SEGMENT_AUX))
		;
	assert_number(produce_samples(UINT64_MAX), ==, alone);
	samples = cursor_open(capture, 0, CURSOR_SAMPLES, NULL);
	for (int lap = 0; lap < 10; lap++) {
		while (next_segment(samples, &segment))
			assert_number(segment.kind, ==, SEGMENT_RECORDS);
		assert_number(produce_samples(LIMIT / 4), ==, LIMIT / 4);
	}
	cursor_close(samples);
	finish(&raw, &written);
	check(is_complete(capture), "reading the samples cost trace");
	capture_put(capture);
}

UnitTest(backlog, reset_hides_data_from_new_readers_only)
{
	struct reader before, after;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	before = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	for (int i = 0; i < 6; i++)
		produce_any();
	for (int cpu = 0; cpu < CPUS; cpu++)
		lane_reset(capture_lane(capture, cpu));
	assert_number(stat_of(capture, STAT_BACKLOG_BYTES), ==, 0);
	after = reader_open(capture, ALL_CPUS, CURSOR_ALL);
	after.seen = written;
	for (int i = 0; i < 6; i++)
		produce_any();
	finish(&before, &written);
	finish(&after, &written);
	assert_number(before.overruns, ==, 0);
	capture_put(capture);
}

UnitTest(backlog, a_frozen_copy_outlives_the_data_and_the_capture)
{
	struct capture *frozen;
	struct positions then;
	struct reader reader;
	uint64_t needed = 0;

	capture = capture_with_lanes(CPUS, LIMIT, 0);
	capture->overwrite = true;
	for (int i = 0; i < 8; i++)
		produce_any();
	then = written;
	budget_init(budget_used());
	check(!capture_freeze(capture, &needed), "a copy was made with no room for it");
	budget_init(budget_used() + needed);
	frozen = capture_freeze(capture, &(uint64_t){ 0 });
	check(frozen, "%" PRIu64 " bytes were asked for, and are not enough", needed);
	budget_init(UINT64_MAX);
	for (int i = 0; i < 500; i++)
		produce_any();
	capture_put(capture);
	reader = reader_open(frozen, ALL_CPUS, CURSOR_RETAINED);
	finish(&reader, &then);
	capture_put(frozen);
}

UnitTest(backlog, overwrite_mode_keeps_the_newest_and_gives_it_after_a_stop)
{
	struct segment segment = { 0 };
	struct reader reader;
	uint64_t kept;

	capture = capture_with_lanes(1, LIMIT, 0);
	capture->overwrite = true;
	reader = reader_open(capture, 0, CURSOR_ALL);
	for (int i = 0; i < 1000; i++)
		check(produce(0, SEGMENT_RECORDS), "a flight recorder is never full");
	assert_number(cursor_next(reader.cursor, &segment), ==, -EAGAIN);
	lane_set_running(capture_lane(capture, 0), false);
	capture_end_stopped_readers(capture);
	kept = stat_of(capture, STAT_BACKLOG_BYTES);
	assert_number(kept, >, LIMIT / 2);
	reader.seen.at[0][SEGMENT_RECORDS] = written.at[0][SEGMENT_RECORDS] - kept;
	finish(&reader, &written);
	check(is_complete(capture), "ageing out counts as loss");
	capture_put(capture);
}

UnitTest(backlog, a_stream_that_a_stop_has_ended_gets_nothing_from_a_later_start)
{
	struct positions at_stop;
	struct reader reader;

	capture = capture_with_lanes(1, LIMIT, 0);
	reader = reader_open(capture, 0, CURSOR_ALL);
	produce(0, SEGMENT_AUX);
	at_stop = written;
	lane_set_running(capture_lane(capture, 0), false);
	capture_end_stopped_readers(capture);
	lane_set_running(capture_lane(capture, 0), true);
	produce(0, SEGMENT_AUX);
	finish(&reader, &at_stop);
	capture_put(capture);
}
