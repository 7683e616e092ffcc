/* The drain, with the test in the kernel's place at the other end of the rings. */
#include "tests/unit/captures.h"

#include "backend/rings/internal.h"

#define RING_BYTES (4 * KIB)
#define BACKLOG_BYTES (32 * KIB)
#define OVERFLOW_BYTES (5 * RING_BYTES)
#define KERNEL_ID 777
#define CAPTURE_ID 3
#define CLOCK_OFFSET_NS 1000000

static const uint64_t starts[] = { 0, 4 * GIB - 1000, UINT64_MAX - 999 };

struct memory_ring {
	uint64_t head, tail;
	uint8_t bytes[RING_BYTES];
};

struct rig {
	struct memory_ring data, aux;
	struct capture *capture;
	struct mapped_ring *ring;
	struct drain *drain;
	uint64_t hits, aux_written;
	uint64_t dropped, dropped_untold, dropped_unread;
	struct cursor *reader;
	uint64_t next_hit, samples_read, lost_read, aux_read, truncations_read, truncated_at;
};

static struct ring ring_over(struct memory_ring *ring, uint64_t start)
{
	ring->head = ring->tail = start;
	return (struct ring){ &ring->head, &ring->tail, ring->bytes, RING_BYTES, NULL };
}

static struct rig *rig_new(uint64_t start, const struct tracer *tracer)
{
	struct rig *rig = keep(calloc(1, sizeof(*rig)));
	struct mapped_ring *ring = rig->ring =
		mapped_ring_new(&(struct ring_shape){ .kind = tracer ? RING_TRACE : RING_SAMPLES });

	rig->capture = capture_with_lanes(1, BACKLOG_BYTES, OVERFLOW_BYTES);
	ring->data = ring_over(&rig->data, start);
	ring->noted = start;
	map_set_number(&ring->ids, KERNEL_ID, CAPTURE_ID);
	if (tracer)
		ring->aux = ring_over(&rig->aux, start);
	rig->capture->tracer = ring->tracer = tracer;
	ring->tracing.state = tracer ? TRACING_ON : TRACING_OFF;
	rig->drain = recorder_add(recorder_new(rig->capture, CLOCK_OFFSET_NS), 0, capture_lane(rig->capture, 0),
				  tracer ? NULL : ring, tracer ? ring : NULL, NULL);
	rig->reader = cursor_open(rig->capture, 0, CURSOR_ALL, NULL);
	return rig;
}

static void rig_free(struct rig *rig)
{
	/* These are no mappings. */
	rig->ring->aux.size = 0;
	cursor_close(rig->reader);
	recorder_free(rig->drain->recorder);
	mapped_ring_put(rig->ring);
	capture_put(rig->capture);
}

static size_t room_in(const struct memory_ring *ring)
{
	return RING_BYTES - 1 - (ring->head - ring->tail);
}

static void ring_write(struct memory_ring *ring, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		ring->bytes[ring->head++ % RING_BYTES] = ((const uint8_t *)bytes)[i];
}

/* As the kernel does: a LOST record goes only in front of the next record that fits. */
static void hit(struct rig *rig)
{
	struct live_sample sample = { { .type = PERF_RECORD_SAMPLE }, KERNEL_ID, rig->hits, 1, 1, rig->hits };
	uint8_t payload[256];
	size_t size = 8 * random_below(sizeof(payload) / 8);
	SCOPED_BUF(records);

	if (rig->dropped_untold)
		record_add_lost(&records, rig->dropped_untold, &(struct live_trailer){ .id = KERNEL_ID });
	sample.header.size = (uint16_t)(sizeof(sample) + size);
	pattern_fill(payload, rig->hits++, size);
	buf_add(&records, &sample, sizeof(sample));
	buf_add(&records, payload, size);
	if (records.size <= room_in(&rig->data)) {
		ring_write(&rig->data, records.data, records.size);
		rig->dropped_untold = 0;
		return;
	}
	rig->dropped++;
	rig->dropped_untold++;
	rig->dropped_unread++;
}

static void hits(struct rig *rig, uint64_t count)
{
	while (count--)
		hit(rig);
}

static void trace(struct rig *rig, size_t size)
{
	uint8_t bytes[RING_BYTES];

	pattern_fill(bytes, rig->aux_written, size);
	ring_write(&rig->aux, bytes, size);
	rig->aux_written += size;
}

static void flag_trace(struct rig *rig, uint64_t flags)
{
	struct aux_record record = { { .type = PERF_RECORD_AUX }, rig->aux.head, 0, flags };
	SCOPED_BUF(out);

	record_add(&out, &record, sizeof(record), NULL, &(struct live_trailer){ .id = KERNEL_ID });
	ring_write(&rig->data, out.data, out.size);
}

static void read_counter(struct rig *rig)
{
	drain_note_lost(rig->drain, rig->ring, rig->dropped_unread);
	rig->dropped_unread = 0;
}

static void stop(struct rig *rig)
{
	read_counter(rig);
	drain_run(rig->drain, DRAIN_TO_EMPTY);
	assert_hex(rig->data.tail, rig->data.head);
	assert_hex(rig->aux.tail, rig->aux.head);
}

static void read_record(struct rig *rig, const uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	struct live_sample sample;

	if (header.type == PERF_RECORD_LOST) {
		rig->lost_read += load_u64(record + offsetof(struct lost_record, lost));
	} else if (header.type == PERF_RECORD_AUX) {
		if (load_u64(record + offsetof(struct aux_record, flags)) & PERF_AUX_FLAG_TRUNCATED) {
			rig->truncations_read++;
			rig->truncated_at = load_u64(record + offsetof(struct aux_record, offset));
		}
	} else {
		memcpy(&sample, record, sizeof(sample));
		assert_number(sample.ip, >=, rig->next_hit);
		assert_number(sample.id, ==, CAPTURE_ID);
		assert_number(sample.time, ==, sample.ip + CLOCK_OFFSET_NS);
		assert_pattern(record + sizeof(sample), sample.ip, header.size - sizeof(sample));
		rig->next_hit = sample.ip + 1;
		rig->samples_read++;
	}
}

static void read_all(struct rig *rig)
{
	for (struct segment segment = { 0 }; next_segment(rig->reader, &segment);) {
		assert_number(segment.kind, !=, SEGMENT_OVERRUN);
		if (segment.kind == SEGMENT_AUX) {
			assert_pattern(segment.data, rig->aux_read, segment.size);
			rig->aux_read += segment.size;
		} else {
			record_each(record, segment.data, segment.size)
				read_record(rig, record);
		}
	}
}

static void drain(struct rig *rig)
{
	drain_run(rig->drain, DRAIN_AS_ROOM_ALLOWS);
}

static void assert_books_balance(struct rig *rig)
{
	/* Twice, since the first stop may find no room even for a LOST record. */
	for (int i = 0; i < 2; i++) {
		stop(rig);
		read_all(rig);
	}
	assert_number(stat_of(rig->capture, STAT_SAMPLES), ==, rig->samples_read);
	assert_number(stat_of(rig->capture, STAT_LOST_RECORDS), ==, rig->hits - rig->samples_read);
	assert_number(rig->lost_read, ==, rig->hits - rig->samples_read);
	assert_number(is_complete(rig->capture), ==, rig->hits == rig->samples_read);
}

UnitTest(drain, records_survive_the_end_of_the_ring_and_of_its_positions)
{
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		struct rig *rig = rig_new(starts[i], NULL);

		while (rig->hits < 3000) {
			hits(rig, random_below(14));
			drain(rig);
			read_all(rig);
		}
		assert_books_balance(rig);
		assert_number(rig->samples_read, ==, rig->hits);
		rig_free(rig);
	}
}

UnitTest(drain, a_full_backlog_keeps_the_oldest_and_stop_still_empties_the_ring)
{
	struct rig *rig = rig_new(starts[2], NULL);

	while (rig->hits < 1000) {
		hits(rig, 10);
		drain(rig);
	}
	assert_number(drain_left_behind(rig->drain, BACKLOG_SAMPLES), >, RING_BYTES / 2);
	assert_books_balance(rig);
	assert_number(rig->lost_read, ==, rig->dropped);
	assert_number(rig->dropped, >, 500);
	rig_free(rig);
}

UnitTest(drain, what_repeated_stops_cannot_keep_is_counted_as_lost)
{
	struct rig *rig = rig_new(starts[1], NULL);

	for (int i = 0; i < 50; i++) {
		hits(rig, 13);
		stop(rig);
	}
	assert_number(rig->dropped, ==, 0);
	assert_books_balance(rig);
	assert_number(rig->lost_read, >, 0);
	rig_free(rig);
}

UnitTest(drain, each_drop_is_counted_once_however_the_kernel_tells_of_it)
{
	static void (*const steps[])(struct rig *) = { drain, drain, drain, drain, read_counter, stop };

	for (int round = 0; round < 30; round++) {
		struct rig *rig = rig_new(random_of(starts), NULL);

		for (int i = 0; i < 100; i++) {
			hits(rig, random_below(50));
			random_of(steps)(rig);
			if (!random_below(1 + round))
				read_all(rig);
		}
		assert_books_balance(rig);
		assert_number(rig->dropped, >, 0);
		rig_free(rig);
	}
}

UnitTest(drain, trace_survives_wraps_and_a_reader_that_stalls)
{
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		struct rig *rig = rig_new(starts[i], &tracer_pt);

		while (rig->aux_written < MIB) {
			trace(rig, random_below(room_in(&rig->aux) + 1));
			drain(rig);
			if (!random_below(30))
				read_all(rig);
		}
		read_all(rig);
		stop(rig);
		read_all(rig);
		assert_number(rig->aux_read, ==, rig->aux_written);
		assert_number(stat_of(rig->capture, STAT_AUX_BYTES), ==, rig->aux_written);
		rig_free(rig);
	}
}

static void fill_the_aux_ring(bool flagged)
{
	struct rig *rig = rig_new(starts[1], &tracer_pt);

	trace(rig, RING_BYTES - 1);
	if (flagged)
		flag_trace(rig, PERF_AUX_FLAG_TRUNCATED);
	drain(rig);
	drain(rig);
	read_all(rig);
	assert_number(stat_of(rig->capture, STAT_AUX_TRUNCATED), ==, 1);
	assert_number(stat_of(rig->capture, STAT_AUX_RESTARTS), ==, 1);
	assert_number(rig->truncations_read, ==, 1);
	assert_number(rig->truncated_at, ==, RING_BYTES - 1);
	check(!is_complete(rig->capture), "a hole leaves it complete");
	rig_free(rig);
}

UnitTest(drain, a_full_aux_ring_is_one_hole_and_one_restart_with_or_without_a_record)
{
	fill_the_aux_ring(true);
	fill_the_aux_ring(false);
}

UnitTest(drain, trace_that_the_hardware_ran_over_is_given_up_and_counted)
{
	struct rig *rig = rig_new(starts[1], &tracer_pt);

	trace(rig, RING_BYTES);
	trace(rig, 100);
	drain(rig);
	rig->aux_read = rig->aux_written;
	trace(rig, 200);
	drain(rig);
	read_all(rig);
	assert_number(stat_of(rig->capture, STAT_AUX_BYTES), ==, 200);
	assert_number(rig->aux_read, ==, rig->aux_written);
	check(!is_complete(rig->capture), "overwritten trace leaves it complete");
	rig_free(rig);
}

UnitTest(drain, collisions_are_no_loss_and_partial_trace_is)
{
	struct rig *rig = rig_new(0, &tracer_spe);

	trace(rig, 100);
	flag_trace(rig, PERF_AUX_FLAG_COLLISION);
	drain(rig);
	check(is_complete(rig->capture), "a collision counts as loss");
	flag_trace(rig, PERF_AUX_FLAG_PARTIAL);
	drain(rig);
	check(!is_complete(rig->capture), "partial trace does not count as loss");
	assert_number(stat_of(rig->capture, STAT_AUX_COLLISIONS), ==, 1);
	assert_number(stat_of(rig->capture, STAT_AUX_PARTIAL), ==, 1);
	rig_free(rig);
}

UnitTest(drain, the_unused_end_of_a_bts_ring_is_left_out)
{
	static const uint8_t padding[RING_BYTES % 24];
	struct rig *rig = rig_new(0, &tracer_bts);

	for (int entry = 0; entry < 2000; entry++) {
		trace(rig, 24);
		if (rig->aux.head % RING_BYTES == RING_BYTES - sizeof(padding))
			ring_write(&rig->aux, padding, sizeof(padding));
		if (!random_below(10) || room_in(&rig->aux) < RING_BYTES / 2)
			drain(rig);
		read_all(rig);
	}
	stop(rig);
	read_all(rig);
	assert_number(rig->aux_read, ==, rig->aux_written);
	rig_free(rig);
}
