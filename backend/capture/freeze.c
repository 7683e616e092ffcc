/* The unchanging copy of a capture that a snapshot holds. */
#include "backend/capture/internal.h"
#include "budget.h"

static uint64_t retained_bytes(const struct backlog *backlog)
{
	const struct chunk *previous = NULL;
	uint64_t bytes = 0;

	for (uint64_t position = backlog_start(backlog); position < backlog->published; position++) {
		const struct chunk *chunk = backlog_segment(backlog, position)->chunk;

		bytes += chunk && chunk != previous ? chunk->capacity : 0;
		previous = chunk;
	}
	return bytes;
}

static bool copy_backlog(struct backlog *copy, const struct backlog *backlog)
{
	if (!vec_reserve(&copy->segments, backlog->published - backlog_start(backlog)))
		return false;
	for (uint64_t position = backlog_start(backlog); position < backlog->published; position++) {
		copy->segments.items[copy->segments.count++] = *backlog_segment(backlog, position);
		chunk_get(vec_last(&copy->segments)->chunk);
	}
	copy->running = backlog_running(backlog, backlog_start(backlog));
	copy->published = copy->segments.count;
	copy->held = retained_bytes(backlog);
	budget_force(copy->held);
	return true;
}

static bool copy_lane(struct lane *copy, const struct lane *lane)
{
	for (enum backlog_kind kind = 0; kind < BACKLOG_KINDS; kind++)
		if (!copy || !copy_backlog(&copy->backlogs[kind], &lane->backlogs[kind]))
			return false;
	copy->record_bytes = lane->record_bytes;
	copy->aux_bytes = lane->aux_bytes;
	copy->aux_floor = lane->aux_floor;
	copy->aux_clean = lane->aux_clean;
	copy->stats = lane->stats;
	copy->gap_serial = lane->gap_serial;
	memcpy(copy->gap_totals, lane->gap_totals, sizeof(copy->gap_totals));
	vec_each(gap, &lane->gaps)
		if (!vec_push(&copy->gaps, *gap))
			return false;
	return true;
}

static bool copy_capture(struct capture *copy, const struct capture *capture)
{
	bool whole = !journal_copy(&copy->journal, &capture->journal) && copy_lane(copy->common, capture->common);

	if (whole && capture->keeper) {
		copy->keeper = capture->keeper->freeze(capture->keeper);
		whole = copy->keeper;
	}
	copy->seq = capture->seq;
	copy->sealed = true;
	copy->lost_sideband = capture->lost_sideband;
	copy->sideband_id = capture->sideband_id;
	copy->tracer = capture->tracer;
	copy->traced_tid = capture->traced_tid;
	copy->stopped_ns = capture_end_time_locked(capture);
	for (; whole && copy->published_events < capture->published_events; copy->published_events++)
		whole = !capture_add_event(copy, capture->events.items[copy->published_events]);
	for (size_t i = 0; whole && i < capture->lanes.count; i++) {
		struct lane *lane = lane_new(copy, capture->lanes.items[i]->cpu);

		if (lane)
			copy->lanes.items[copy->lanes.count++] = lane;
		whole = copy_lane(lane, capture->lanes.items[i]);
	}
	return whole;
}

struct capture *capture_freeze(struct capture *capture, uint64_t *needed_bytes)
{
	struct capture *copy;
	uint64_t needed;

	GUARD(&capture->lock);
	needed = journal_bytes(&capture->journal);
	vec_each(lane, &capture->lanes)
		backlog_each(backlog, *lane)
			needed += retained_bytes(backlog);
	*needed_bytes += needed;
	copy = *needed_bytes <= budget_room() ? capture_new() : NULL;
	if (copy && copy_capture(copy, capture))
		return copy;
	capture_put(copy);
	return NULL;
}
