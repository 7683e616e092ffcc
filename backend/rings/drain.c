/*
 * Copies a CPU's data rings to its lane: one copy, then one walk over the copy while it is in the cache.
 *
 * The walk rewrites the kernel's ids to one id for each event. The kernel has one for each CPU and thread, and new ones
 * after hotplug. With ours, a perf.data header stays small, and stays true when events are reopened.
 */
#include "backend/rings/internal.h"

#include "backend/perfdata/gap_note.h"

#define POURING_BYTES (128 * KIB)
#define ANNOUNCE_BYTES MIB

static uint64_t capture_id(const struct recorder *recorder, const struct mapped_ring *ring, const uint8_t *field)
{
	const struct map_slot *slot = map_find(&ring->ids, load_u64(field));

	return slot ? slot->number : recorder->capture->sideband_id;
}

/* One id an event, rather than one for each CPU and thread: the header stays small, and survives a reopening. */
uint64_t record_adopt(const struct recorder *recorder, struct mapped_ring *ring, uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	bool sample = header.type == PERF_RECORD_SAMPLE;
	uint8_t *trailer = record + header.size - sizeof(struct live_trailer);
	uint8_t *id = sample ? record + offsetof(struct live_sample, id) : trailer + offsetof(struct live_trailer, id);
	uint8_t *time =
		sample ? record + offsetof(struct live_sample, time) : trailer + offsetof(struct live_trailer, time);

	store_u64(id, capture_id(recorder, ring, id));
	if (!ring->shape.monotonic)
		store_u64(time, load_u64(time) + (uint64_t)recorder->clock_offset_ns);
	if (header.type == PERF_RECORD_LOST) {
		uint8_t *lost = record + offsetof(struct lost_record, lost);
		uint64_t untold;

		/* At a stop we may already have told readers of these drops. */
		ring->lost_by_records += load_u64(lost);
		untold = ring->lost_by_records - min_u64(ring->lost_by_records, ring->lost_streamed);
		ring->lost_streamed += untold;
		store_u64(lost, untold);
		store_u64(record + offsetof(struct lost_record, id), load_u64(id));
		/* A copy learns of lost sideband from a note, which names the cause. */
		if (ring->shape.kind == RING_SIDEBAND)
			memcpy(trailer + offsetof(struct live_trailer, reserved), &(uint32_t){ ECHO_MARK }, 4);
	}
	return load_u64(time);
}

static struct backlog *backlog_for(struct lane *lane, const struct mapped_ring *ring)
{
	return &lane->backlogs[ring->shape.kind == RING_TRACE ? BACKLOG_TRACE : BACKLOG_SAMPLES];
}

void mapped_ring_settle_lost(struct mapped_ring *ring, struct lane *lane, int64_t ahead, uint64_t time_ns)
{
	uint64_t lost = max_u64(ring->lost_by_records, ring->lost_by_reads);

	if (lost > ring->lost_counted && ring->shape.kind == RING_SIDEBAND)
		lane_note_gap(lane, GAP_LOST_SIDEBAND, false, ahead, lost - ring->lost_counted, time_ns);
	else if (lost > ring->lost_counted)
		backlog_note_lost(backlog_for(lane, ring), ahead, lost - ring->lost_counted, time_ns);
	ring->lost_counted = lost;
}

static void note_thread(struct drain *drain, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	journal_note_seen(&drain->recorder->capture->journal, pid, time_ns);
	journal_note_seen(&drain->recorder->capture->journal, tid, time_ns);
}

/* What must be known of a record as soon as the kernel has written it, even if it cannot be kept yet. */
static void note_record(struct drain *drain, const uint8_t *record, uint64_t time_ns)
{
	struct live_trailer trailer;
	struct live_sample sample;
	struct aux_record aux;

	if (record_header(record).type == PERF_RECORD_SAMPLE) {
		memcpy(&sample, record, sizeof(sample));
		note_thread(drain, sample.pid, sample.tid, time_ns);
		*(sample.pid == drain->recorder->own_pid ? &drain->own_samples : &drain->other_samples) += 1;
		return;
	}
	trailer = record_trailer(record);
	note_thread(drain, trailer.pid, trailer.tid, time_ns);
	if (record_header(record).type == PERF_RECORD_AUX && drain->trace) {
		memcpy(&aux, record, sizeof(aux));
		aux_note_record(drain, &aux, time_ns);
	}
}

/* Reads enough of a record in the ring to note it. Gives its size, and its time on the capture's clock. */
static size_t peek_record(const struct drain *drain, const struct mapped_ring *ring, uint64_t position,
			  uint8_t record[128], uint64_t *time_ns)
{
	struct perf_event_header header = record_header(ring_at(&ring->data, position));
	size_t size = header.size, kept = min_u64(size, 128);

	ring_copy(&ring->data, position, record, kept);
	if (header.type == PERF_RECORD_SAMPLE) {
		*time_ns = load_u64(record + offsetof(struct live_sample, time));
	} else {
		header.size = (uint16_t)kept;
		memcpy(record, &header, sizeof(header));
		ring_copy(&ring->data, position + size - sizeof(struct live_trailer),
			  record + kept - sizeof(struct live_trailer), sizeof(struct live_trailer));
		*time_ns = record_trailer(record).time;
	}
	*time_ns += ring->shape.monotonic ? 0 : (uint64_t)drain->recorder->clock_offset_ns;
	return size;
}

void drain_note_waiting(struct drain *drain, struct mapped_ring *ring)
{
	uint64_t head = ring_head(&ring->data), time_ns;
	uint8_t record[128];

	while (ring->noted != head) {
		ring->noted += peek_record(drain, ring, ring->noted, record, &time_ns);
		note_record(drain, record, time_ns);
	}
}

static void count_rare(struct drain *drain, struct mapped_ring *ring, uint8_t *record, size_t at, uint64_t time_ns,
		       struct stats *counts)
{
	uint8_t *body = record + HEADER_BYTES;

	counts->incomplete |= record_may_tell_loss(record);
	switch (record_header(record).type) {
	case PERF_RECORD_LOST:
		mapped_ring_settle_lost(ring, drain->lane, (int64_t)at, time_ns);
		/* The record that said the tracer had stopped may be among them. */
		ring->tracing.stop_reported |= ring->tracer && !ring->shape.overwrite;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		lane_note_gap(drain->lane, GAP_LOST_RECORDS, false, (int64_t)at, load_u64(body), time_ns);
		break;
	case PERF_RECORD_THROTTLE:
		counts->values[STAT_THROTTLES]++;
		break;
	case PERF_RECORD_AUX:
		/* Offsets count from the capture's start, which may be before this ring's. */
		if (!ring->shape.overwrite)
			store_u64(body, load_u64(body) - ring_tail(&ring->aux) + drain->lane->aux_bytes);
		break;
	default:
		break;
	}
}

/* Takes in the whole records among `size` copied bytes, and gives their length. */
static size_t commit_copy(struct drain *drain, struct mapped_ring *ring, uint8_t *bytes, size_t size)
{
	uint64_t position = ring_tail(&ring->data), newest = 0;
	struct stats counts = { 0 };
	size_t at = 0;

	while (size - at >= HEADER_BYTES && record_header(bytes + at).size <= size - at) {
		struct perf_event_header header = record_header(bytes + at);
		uint64_t time_ns = record_adopt(drain->recorder, ring, bytes + at);

		if (position + at == ring->noted) {
			note_record(drain, bytes + at, time_ns);
			ring->noted += header.size;
		}
		if (header.type == PERF_RECORD_SAMPLE)
			counts.values[STAT_SAMPLES]++;
		else
			count_rare(drain, ring, bytes + at, at, time_ns, &counts);
		if (ring == drain->trace)
			restart_see_record(&ring->tracing.restart, bytes + at, position + at);
		counts.values[STAT_RECORDS]++;
		newest = max_u64(newest, time_ns);
		at += header.size;
	}
	backlog_commit(backlog_for(drain->lane, ring), at, newest, &counts);
	restart_tell(&ring->tracing.restart, backlog_for(drain->lane, ring));
	return at;
}

/* Repeated stops with nobody reading have used up even the overflow. */
static void discard(struct drain *drain, struct mapped_ring *ring, uint64_t head)
{
	uint64_t records = 0, time_ns = 0;
	uint8_t record[128];

	drain_note_waiting(drain, ring);
	for (uint64_t position = ring_tail(&ring->data); position != head;) {
		position += peek_record(drain, ring, position, record, &time_ns);
		if (record_header(record).type == PERF_RECORD_LOST)
			ring->lost_by_records += load_u64(record + offsetof(struct lost_record, lost));
		else
			records++;
	}
	ring->lost_by_records += records;
	ring->lost_by_reads += records;
	ring_release(&ring->data, head);
	mapped_ring_settle_lost(ring, drain->lane, 0, time_ns);
}

/* The readers need the capture's lock, so they are woken only once it is free. */
static void announce(struct drain *drain)
{
	HOLDING_WAKEUPS();
	lane_announce(drain->lane);
}

/* Gives the time of the oldest record that had to stay in the ring, or NOT_STALLED. */
static uint64_t move_records(struct drain *drain, struct mapped_ring *ring, uint64_t head, enum drain_mode mode)
{
	struct backlog *backlog = backlog_for(drain->lane, ring);
	uint8_t record[128];
	uint64_t time_ns;

	for (uint64_t tail; (tail = ring_tail(&ring->data)) != head;) {
		size_t room, size;
		uint8_t *to = backlog_claim(backlog, record_header(ring_at(&ring->data, tail)).size, false, &room);

		/* In one chunk, since the ends that records leave unused in many could exceed the overflow. */
		if (!to && mode == DRAIN_TO_EMPTY && !(to = backlog_claim(backlog, head - tail, true, &room))) {
			discard(drain, ring, head);
			break;
		}
		if (!to) {
			drain_note_waiting(drain, ring);
			peek_record(drain, ring, tail, record, &time_ns);
			return time_ns - 1;
		}
		size = min_u64(head - tail, room);
		ring_copy(&ring->data, tail, to, size);
		ring_release(&ring->data, tail + commit_copy(drain, ring, to, size));
		if (size >= ANNOUNCE_BYTES)
			announce(drain);
	}
	return NOT_STALLED;
}

struct live_trailer drain_trailer(const struct drain *drain)
{
	return (struct live_trailer){ NO_PID,   NO_PID,
				      now_ns(), (uint32_t)drain->cpu,
				      0,        drain->recorder->capture->sideband_id };
}

/* The kernel writes a LOST record only ahead of a later one, and after a stop there is none. */
static void tell_lost(struct drain *drain, struct mapped_ring *ring)
{
	struct live_trailer trailer = drain_trailer(drain);
	SCOPED_BUF(record);

	if (!ring || ring->lost_counted <= ring->lost_streamed)
		return;
	record_add_lost(&record, ring->lost_counted - ring->lost_streamed, &trailer);
	if (!backlog_append_note(backlog_for(drain->lane, ring), &record))
		ring->lost_streamed = ring->lost_counted;
}

static uint64_t head_of(const struct mapped_ring *ring, bool *pending)
{
	uint64_t head = ring ? ring_head(&ring->data) : 0;

	*pending |= ring && head != ring_tail(&ring->data);
	return head;
}

static uint64_t unread(const struct ring *ring)
{
	return ring_head(ring) - ring_tail(ring);
}

/* Moves a ring's records up to `head`. False if some had to stay. */
static bool drain_ring(struct drain *drain, struct mapped_ring *ring, uint64_t head, enum drain_mode mode)
{
	struct backlog *backlog = backlog_for(drain->lane, ring);
	uint64_t stall_ns;

	backlog->pouring = unread(&ring->data) + (ring->shape.overwrite ? 0 : unread(&ring->aux)) >= POURING_BYTES;
	stall_ns = move_records(drain, ring, head, mode);
	backlog_set_stall(backlog, stall_ns);
	return stall_ns == NOT_STALLED;
}

/*
 * Heads first, then sideband, then records, then AUX: nothing is published before what explains it. True if the AUX
 * ring was full.
 */
static bool drain_once(struct drain *drain, enum drain_mode mode)
{
	struct mapped_ring *trace = drain->trace;
	bool streams_aux = trace && trace->aux.size && !trace->shape.overwrite;
	uint64_t aux_head = streams_aux ? ring_head(&trace->aux) : 0;
	bool pending = streams_aux && aux_head != ring_tail(&trace->aux);
	bool was_full = streams_aux && aux_is_full(trace, aux_head), explained = true;
	uint64_t trace_head = head_of(trace, &pending), samples_head = head_of(drain->samples, &pending);

	if (pending)
		recorder_drain_sideband(drain->recorder);
	if (trace)
		explained = drain_ring(drain, trace, trace_head, mode);
	if (drain->samples)
		drain_ring(drain, drain->samples, samples_head, mode);
	if (pending)
		announce(drain);
	if (streams_aux)
		aux_drain(drain, aux_head, !explained, mode);
	return was_full;
}

void drain_run(struct drain *drain, enum drain_mode mode)
{
	bool was_full;

	GUARD(&drain->lock);
	if (!drain->lane)
		return;
	was_full = drain_once(drain, mode);
	if (drain->trace && drain->trace->aux.size) {
		if (tracing_check(drain, was_full))
			drain_once(drain, mode);
		tracing_use_room(drain);
	}
	if (mode == DRAIN_TO_EMPTY) {
		tell_lost(drain, drain->trace);
		tell_lost(drain, drain->samples);
	}
}

void drain_note_switched(struct drain *drain, uint64_t id, bool on, uint64_t cpus)
{
	struct throttle_record note = { { .type = on ? PERF_RECORD_UNTHROTTLE : PERF_RECORD_THROTTLE }, 0, id, cpus };
	struct live_trailer trailer = drain_trailer(drain);
	SCOPED_BUF(record);

	GUARD(&drain->lock);
	if (!drain->lane)
		return;
	trailer.id = id;
	note.time = trailer.time;
	record_add(&record, &note, sizeof(note), NULL, &trailer);
	if (backlog_append_note(&drain->lane->backlogs[BACKLOG_SAMPLES], &record))
		lane_note_gap(drain->lane, GAP_LOST_RECORDS, false, 0, 1, trailer.time);
}

void drain_note_lost(struct drain *drain, struct mapped_ring *ring, uint64_t lost)
{
	GUARD(ring->shape.kind == RING_SIDEBAND ? &drain->recorder->sideband_lock : &drain->lock);
	ring->lost_by_reads += lost;
	/* What was dropped came after everything that the ring still holds. */
	mapped_ring_settle_lost(
		ring, drain->lane ? drain->lane : drain->recorder->capture->common,
		ring->shape.kind == RING_SIDEBAND ? 0 : (int64_t)(ring_head(&ring->data) - ring_tail(&ring->data)),
		now_ns());
}

uint64_t drain_left_behind(struct drain *drain, enum backlog_kind kind)
{
	const struct mapped_ring *ring = kind == BACKLOG_TRACE ? drain->trace : drain->samples;

	GUARD(&drain->lock);
	if (!ring || !drain->lane)
		return 0;
	return (drain->lane->backlogs[kind].stall_ns != NOT_STALLED ? unread(&ring->data) : 0) +
	       (ring->cut_count ? unread(&ring->aux) : 0);
}

void drain_publish_positions(struct drain *drain)
{
	const struct mapped_ring *records = drain->samples ? drain->samples : drain->trace;
	struct ring data, aux;

	GUARD(&drain->lock);
	if (!drain->lane)
		return;
	data = records ? records->data : (struct ring){ 0 };
	aux = drain->trace ? drain->trace->aux : (struct ring){ 0 };
	lane_set_ring_stats(drain->lane, (const uint64_t[]){ data.size, ring_head(&data), ring_tail(&data), aux.size,
							     ring_head(&aux), ring_tail(&aux) });
}
