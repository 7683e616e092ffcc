/* Appending records to a backlog. */
#include "backend/capture/lane_memory.h"
#include "backend/perfdata/gap_note.h"
#include "budget.h"

#define SMALLEST_CHUNK (4 * KIB)
#define NOTES_BYTES (64 * KIB)

void backlog_fini(struct backlog *backlog)
{
	for (uint64_t position = backlog->first; position < backlog_end(backlog); position++)
		chunk_put(backlog_segment(backlog, position)->chunk);
	vec_each(spare, &backlog->spares)
		chunk_put(*spare);
	chunk_put(backlog->current);
	chunk_free_recycled();
	budget_give(backlog->held);
	vec_fini(&backlog->segments);
	vec_fini(&backlog->spares);
}

uint64_t backlog_chunk_bytes(uint64_t limit)
{
	return min_u64(round_up(limit / 16 + !(limit / 16), SMALLEST_CHUNK), LARGEST_CHUNK);
}

void backlog_set_limits(struct backlog *backlog, uint64_t limit, uint64_t overflow)
{
	GUARD(&backlog->lane->capture->lock);
	backlog->limit = limit;
	backlog->overflow = max_u64(backlog->overflow, overflow);
}

uint8_t *backlog_claim(struct backlog *backlog, size_t least, bool force, size_t *room)
{
	GUARD(&backlog->lane->capture->lock);
	if (!vec_reserve(&backlog->segments, 2))
		return NULL;
	if (backlog_room(backlog) < least) {
		backlog_leave_chunk(backlog);
		while (!backlog->spares.count || (*vec_last(&backlog->spares))->capacity < least)
			if (!backlog_make_room(backlog, max_u64(least, backlog_chunk_bytes(backlog->limit)), force))
				return NULL;
		backlog_use_spare(backlog);
	}
	backlog_ask_to_grow(backlog);
	*room = backlog_room(backlog);
	return backlog->current->bytes + backlog->filled;
}

struct running backlog_running(const struct backlog *backlog, uint64_t position)
{
	struct running running = backlog->running;

	if (backlog == &backlog->lane->backlogs[BACKLOG_TRACE])
		for (uint64_t at = backlog->first; at < position; at++)
			running_follow(&running, backlog_segment(backlog, at));
	return running;
}

struct segment *backlog_push(struct backlog *backlog, enum segment_kind kind, size_t size, uint64_t time_ns)
{
	struct lane *lane = backlog->lane;
	uint64_t *offset = kind == SEGMENT_AUX ? &lane->aux_bytes : &lane->record_bytes;
	struct chunk *chunk = backlog->current;

	/* An empty segment names the chunk of the one before, so that each chunk's segments stay together. */
	if (!size)
		chunk = backlog->first < backlog_end(backlog) ? vec_last(&backlog->segments)->chunk : NULL;
	backlog->segments.items[backlog->segments.count++] = (struct segment){
		.chunk = chunk_get(chunk),
		.data = size ? chunk->bytes + backlog->filled : NULL,
		.size = (uint32_t)size,
		.cpu = lane->cpu,
		.kind = kind,
		.offset = *offset,
		.ring_offset = *offset,
		.time_ns = time_ns,
		.stall_ns = backlog->stall_ns,
	};
	backlog->filled += size;
	*offset += size;
	return vec_last(&backlog->segments);
}

static void publish_quietly(struct backlog *backlog)
{
	for (; backlog->published < backlog_end(backlog); backlog->published++)
		backlog->segments.items[backlog->published - backlog->base].seq = ++backlog->lane->capture->seq;
}

void backlog_publish(struct backlog *backlog)
{
	publish_quietly(backlog);
	capture_wake_readers(backlog->lane->capture);
}

void backlog_commit(struct backlog *backlog, size_t size, uint64_t time_ns, const struct stats *counts)
{
	struct segment *segment;

	GUARD(&backlog->lane->capture->lock);
	segment = backlog_push(backlog, SEGMENT_RECORDS, size, time_ns);
	segment->count = counts->values[STAT_RECORDS];
	segment->tells_loss = counts->incomplete;
	if (segment->tells_loss)
		record_each(record, segment->data, size)
			segment->count -= record_may_tell_loss(record);
	backlog->lane->records += segment->count;
	for (int key = STAT_RECORDS; key < STAT_COUNT; key++)
		backlog->lane->stats.values[key] += counts->values[key];
	publish_quietly(backlog);
}

void backlog_adopt(struct backlog *backlog, struct chunk *chunk)
{
	backlog_leave_chunk(backlog);
	backlog->current = chunk;
	backlog->held += chunk->capacity;
	budget_force(chunk->capacity);
}

int backlog_append_note(struct backlog *backlog, const struct buf *record)
{
	GUARD(&backlog->lane->capture->lock);
	if (record->failed || !vec_reserve(&backlog->segments, 1))
		return -ENOMEM;
	if (backlog_room(backlog) < record->size) {
		bool fits = backlog->held < backlog->limit + backlog->overflow + NOTES_BYTES;
		struct chunk *chunk = fits ? chunk_on_heap(record->size) : NULL;

		if (!chunk)
			return fits ? -ENOMEM : -ENOBUFS;
		backlog_adopt(backlog, chunk);
	}
	memcpy(backlog->current->bytes + backlog->filled, record->data, record->size);
	backlog_push(backlog, SEGMENT_RECORDS, record->size, record_trailer(record->data).time)->tells_loss = true;
	backlog_publish(backlog);
	return 0;
}

void backlog_set_stall(struct backlog *backlog, uint64_t stall_ns)
{
	HOLDING_WAKEUPS();
	GUARD(&backlog->lane->capture->lock);
	if (stall_ns == backlog->stall_ns || !vec_reserve(&backlog->segments, 1))
		return;
	backlog->stall_ns = stall_ns;
	backlog_push(backlog, SEGMENT_RECORDS, 0, 0);
	backlog_publish(backlog);
}
