#include "backend/capture/room.h"

#include "budget.h"

#define SLOW_GROWTH_NS NS_PER_MS

/* Segments before this position may go. */
static uint64_t droppable(const struct lane *lane, bool overrun)
{
	uint64_t end = !overrun ? lane->floor : lane->capture->overwrite ? lane->published : lane->frontier;

	for (const struct track *track = lane->tracks; track; track = track->next) {
		bool done = track->position < lane->published &&
			    lane_segment(lane, max_u64(track->position, lane->first))->seq > track->cursor->end_seq;

		if (track->placed && !done && (!overrun || track->cursor->kind == CURSOR_RAW))
			end = min_u64(end, track->position);
	}
	return end;
}

static bool over_limit(const struct lane *lane, uint64_t more, uint64_t limit)
{
	return lane->held + (lane_end(lane) - lane->first) * sizeof(struct segment) + more > limit;
}

/* Reusing a chunk saves its page faults, which cost more than filling it. */
static void retire_chunk(struct lane *lane, struct chunk *chunk, bool reuse)
{
	if (reuse && !chunk_is_shared(chunk) && chunk->capacity == lane_chunk_bytes(lane->limit) &&
	    !over_limit(lane, 0, lane->limit) && vec_push(&lane->spares, chunk))
		return;
	lane->held -= chunk->capacity;
	budget_give(chunk->capacity);
	chunk_put(chunk);
}

/* Drops all the segments of the oldest chunk, if they lie before `end`. */
static bool drop_oldest(struct lane *lane, uint64_t end, bool reuse)
{
	struct chunk *chunk = lane->first < lane_end(lane) ? lane_segment(lane, lane->first)->chunk : NULL;
	uint64_t last = lane->first;

	while (last < lane_end(lane) && lane_segment(lane, last)->chunk == chunk)
		last++;
	if (last == lane->first || last > end || (chunk && chunk == lane->current))
		return false;
	chunk_get(chunk);
	for (; lane->first < last; lane->first++) {
		for (struct track *track = lane->tracks; track; track = track->next)
			if (track->placed && track->position == lane->first)
				track_overrun(track, lane_segment(lane, lane->first));
		chunk_put(chunk);
	}
	if (lane->first - lane->base > lane->segments.count / 2) {
		vec_remove(&lane->segments, 0, lane->first - lane->base);
		lane->base = lane->first;
	}
	if (chunk)
		retire_chunk(lane, chunk, reuse);
	return true;
}

void lane_raise_floor(struct lane *lane, uint64_t position)
{
	lane->floor = max_u64(lane->floor, position);
	lane->frontier = max_u64(lane->frontier, position);
	while (drop_oldest(lane, droppable(lane, false), false))
		;
}

/* The budget has been charged. */
static bool add_spare(struct lane *lane, size_t size)
{
	struct chunk *chunk = vec_reserve(&lane->spares, 1) ? chunk_new(size, lane->held) : NULL;

	if (!chunk) {
		budget_give(size);
		return false;
	}
	lane->spares.items[lane->spares.count++] = chunk;
	lane->held += size;
	return true;
}

static uint64_t read_by_all(const struct lane *lane)
{
	uint64_t end = lane->frontier;

	for (const struct track *track = lane->tracks; track; track = track->next)
		end = track->placed ? min_u64(end, track->position) : end;
	return end;
}

static bool may_grow_ahead(const struct lane *lane)
{
	return lane->spares.count < SPARES_AHEAD && lane_chunk_bytes(lane->limit) == LARGEST_CHUNK &&
	       !over_limit(lane, LARGEST_CHUNK, lane->limit);
}

static bool growth_is_slow(const struct lane *lane)
{
	return lane->pouring && lane->growing_since_ns &&
	       max_u64(lane->growth_ns, now_ns() - lane->growing_since_ns) > SLOW_GROWTH_NS;
}

void lane_grow(struct lane *lane)
{
	GUARD(&lane->capture->lock);
	while (may_grow_ahead(lane) && budget_take(LARGEST_CHUNK)) {
		struct chunk *chunk;

		lane->held += LARGEST_CHUNK;
		lane->growing_since_ns = now_ns();
		pthread_mutex_unlock(&lane->capture->lock);
		chunk = chunk_new(LARGEST_CHUNK, true);
		chunk_touch(chunk);
		pthread_mutex_lock(&lane->capture->lock);
		lane->growth_ns = now_ns() - lane->growing_since_ns;
		lane->growing_since_ns = 0;
		if (!chunk || !vec_push(&lane->spares, chunk)) {
			chunk_put(chunk);
			lane->held -= LARGEST_CHUNK;
			budget_give(LARGEST_CHUNK);
			return;
		}
	}
}

void room_ask_to_grow(struct lane *lane)
{
	if (lane->pouring && lane->on_growth && !lane->growing_since_ns && may_grow_ahead(lane))
		job_post(lane->on_growth);
}

bool room_make(struct lane *lane, size_t size, bool force)
{
	uint64_t limit = lane->limit + (force ? lane->overflow : 0), end = droppable(lane, true);

	/* Waiting for memory would overflow the ring, and what has been read matters less than what has not. */
	if (size == LARGEST_CHUNK && growth_is_slow(lane) && drop_oldest(lane, read_by_all(lane), true))
		return true;
	if (!over_limit(lane, size, limit) && budget_take(size))
		return add_spare(lane, size);
	if (drop_oldest(lane, end, size == lane_chunk_bytes(lane->limit)))
		return true;
	/* With nothing unread there is nothing to wait for. The rings' promise in the budget covers both cases. */
	if (end >= lane->published || (force && lane->held + size <= limit)) {
		budget_force(size);
		return add_spare(lane, size);
	}
	lane->wants_room = true;
	return false;
}

void room_leave_current(struct lane *lane)
{
	struct chunk *chunk = lane->current;
	bool in_use = lane->first < lane_end(lane) && vec_last(&lane->segments)->chunk == chunk;

	lane->current = NULL;
	lane->filled = 0;
	if (in_use)
		chunk_put(chunk);
	else if (chunk)
		retire_chunk(lane, chunk, true);
}

void room_use_spare(struct lane *lane)
{
	room_leave_current(lane);
	lane->current = lane->spares.items[--lane->spares.count];
}

size_t room_in_current(const struct lane *lane)
{
	return lane->current ? lane->current->capacity - lane->filled : 0;
}
