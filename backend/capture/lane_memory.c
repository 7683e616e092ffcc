/*
 * A fresh chunk can take 4 ms to fault in on a virtual machine, which is enough to overflow a ring at 1 GB/s. So a
 * low-priority worker faults chunks in ahead. While it cannot keep up, chunks that every reader has passed are reused,
 * even though the backlog is below its limit: data that has been read matters less than data that has not.
 *
 * The fault stops its whole CPU, whatever the worker's priority. So if the daemon has only one CPU, the worker rests
 * after a slow chunk, for as long as there are chunks to reuse, and the drain catches up.
 */
#include "backend/capture/lane_memory.h"

#include "budget.h"
#include "workers.h"

#define SLOW_GROWTH_NS NS_PER_MS
#define REST_PER_GROWTH 12
#define LONGEST_REST_NS (100 * NS_PER_MS)

/* Segments before this position may go. */
static uint64_t droppable(const struct backlog *backlog, bool overrun)
{
	uint64_t end = !overrun                            ? backlog->floor
		       : backlog->lane->capture->overwrite ? backlog->published
							   : backlog->frontier;

	for (const struct track *track = backlog->tracks; track; track = track->next) {
		bool done = track->position < backlog->published &&
			    backlog_segment(backlog, max_u64(track->position, backlog->first))->seq >
				    track->cursor->end_seq;

		if (track->placed && !done && (!overrun || track->cursor->kind == CURSOR_RAW))
			end = min_u64(end, track->position);
	}
	return end;
}

static bool over_limit(const struct backlog *backlog, uint64_t more, uint64_t limit)
{
	return backlog->held + (backlog_end(backlog) - backlog->first) * sizeof(struct segment) + more > limit;
}

/*
 * Reusing a chunk saves its page faults, which cost more than filling it. When a backlog is full, its oldest chunk is
 * usually still on its way to a reader. That one cannot be a spare, but it can come back once the reply is sent.
 */
static void retire_chunk(struct backlog *backlog, struct chunk *chunk, bool reuse)
{
	bool shared = chunk_is_shared(chunk);

	reuse = reuse && chunk->capacity == backlog_chunk_bytes(backlog->limit);
	if (reuse && !shared && !over_limit(backlog, 0, backlog->limit) && vec_push(&backlog->spares, chunk))
		return;
	backlog->held -= chunk->capacity;
	budget_give(chunk->capacity);
	if (reuse && shared)
		chunk_recycle(chunk);
	else
		chunk_put(chunk);
}

/* Drops all the segments of the oldest chunk, if they lie before `end`. */
static bool drop_oldest(struct backlog *backlog, uint64_t end, bool reuse)
{
	struct chunk *chunk =
		backlog->first < backlog_end(backlog) ? backlog_segment(backlog, backlog->first)->chunk : NULL;
	uint64_t last = backlog->first;

	while (last < backlog_end(backlog) && backlog_segment(backlog, last)->chunk == chunk)
		last++;
	if (last == backlog->first || last > end || (chunk && chunk == backlog->current))
		return false;
	backlog->running = backlog_running(backlog, last);
	chunk_get(chunk);
	for (; backlog->first < last; backlog->first++) {
		for (struct track *track = backlog->tracks; track; track = track->next)
			if (track->placed && track->position == backlog->first)
				track_overrun(track, backlog_segment(backlog, backlog->first));
		chunk_put(chunk);
	}
	if (backlog->first - backlog->base > backlog->segments.count / 2) {
		vec_remove(&backlog->segments, 0, backlog->first - backlog->base);
		backlog->base = backlog->first;
	}
	if (chunk)
		retire_chunk(backlog, chunk, reuse);
	return true;
}

void backlog_raise_floor(struct backlog *backlog, uint64_t position)
{
	backlog->floor = max_u64(backlog->floor, position);
	backlog->frontier = max_u64(backlog->frontier, position);
	while (drop_oldest(backlog, droppable(backlog, false), false))
		;
}

/* The budget has been charged. */
static bool add_spare(struct backlog *backlog, size_t size)
{
	struct chunk *chunk = vec_reserve(&backlog->spares, 1) ? chunk_new(size, backlog->held) : NULL;

	if (!chunk) {
		budget_give(size);
		return false;
	}
	backlog->spares.items[backlog->spares.count++] = chunk;
	backlog->held += size;
	return true;
}

static uint64_t read_by_all(const struct backlog *backlog)
{
	uint64_t end = backlog->frontier;

	for (const struct track *track = backlog->tracks; track; track = track->next)
		end = track->placed ? min_u64(end, track->position) : end;
	return end;
}

static bool is_resting(const struct backlog *backlog)
{
	uint64_t read;

	if (!backlog->rested_ns || now_ns() >= backlog->rested_ns)
		return false;
	read = min_u64(read_by_all(backlog), backlog_end(backlog));
	return read > backlog->first &&
	       backlog_segment(backlog, read - 1)->chunk != backlog_segment(backlog, backlog->first)->chunk;
}

static bool may_grow_ahead(const struct backlog *backlog)
{
	return backlog->spares.count < SPARES_AHEAD && backlog_chunk_bytes(backlog->limit) == LARGEST_CHUNK &&
	       !over_limit(backlog, LARGEST_CHUNK, backlog->limit) && !is_resting(backlog);
}

static bool growth_is_slow(const struct backlog *backlog)
{
	/* On one CPU the worker is rarely caught at work, so the last chunk has to tell. */
	if (backlog->pouring && backlog->rested_ns)
		return true;
	return backlog->pouring && backlog->growing_since_ns &&
	       max_u64(backlog->growth_ns, now_ns() - backlog->growing_since_ns) > SLOW_GROWTH_NS;
}

/* Unlike the wall clock, this leaves out the time in which other threads ran. */
static uint64_t thread_cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* Faults a chunk in, and gives how long to rest afterwards. */
static uint64_t fault_in(struct chunk *chunk)
{
	uint64_t start_ns = thread_cpu_ns(), spent_ns;

	chunk_touch(chunk);
	spent_ns = thread_cpu_ns() - start_ns;
	if (spent_ns <= SLOW_GROWTH_NS || spare_cpus(1))
		return 0;
	return min_u64(REST_PER_GROWTH * spent_ns, LONGEST_REST_NS);
}

static void grow(struct backlog *backlog)
{
	GUARD(&backlog->lane->capture->lock);
	while (backlog->wants_growth && may_grow_ahead(backlog) && !budget_take(LARGEST_CHUNK)) {
		struct chunk *chunk;
		uint64_t rest_ns;

		backlog->held += LARGEST_CHUNK;
		backlog->growing_since_ns = now_ns();
		pthread_mutex_unlock(&backlog->lane->capture->lock);
		chunk = chunk_new(LARGEST_CHUNK, true);
		rest_ns = fault_in(chunk);
		pthread_mutex_lock(&backlog->lane->capture->lock);
		backlog->growth_ns = now_ns() - backlog->growing_since_ns;
		backlog->growing_since_ns = 0;
		backlog->rested_ns = rest_ns ? now_ns() + rest_ns : 0;
		if (!chunk || !vec_push(&backlog->spares, chunk)) {
			chunk_put(chunk);
			backlog->held -= LARGEST_CHUNK;
			budget_give(LARGEST_CHUNK);
			return;
		}
	}
}

void lane_grow(struct lane *lane)
{
	backlog_each(backlog, lane)
		grow(backlog);
}

void backlog_ask_to_grow(struct backlog *backlog)
{
	if (backlog->pouring && backlog->lane->on_growth && !backlog->growing_since_ns && may_grow_ahead(backlog)) {
		backlog->wants_growth = true;
		job_post(backlog->lane->on_growth);
	}
}

bool backlog_make_room(struct backlog *backlog, size_t size, bool force)
{
	uint64_t limit = backlog->limit + (force ? backlog->overflow : 0), end = droppable(backlog, true);

	/* Waiting for memory would overflow the ring, and what has been read matters less than what has not. */
	if (size == LARGEST_CHUNK && growth_is_slow(backlog) && drop_oldest(backlog, read_by_all(backlog), true))
		return true;
	if (!over_limit(backlog, size, limit) && !budget_take(size))
		return add_spare(backlog, size);
	if (drop_oldest(backlog, end, size == backlog_chunk_bytes(backlog->limit)))
		return true;
	/* With nothing unread there is nothing to wait for. The rings' promise in the budget covers both cases. */
	if (end >= backlog->published || (force && backlog->held + size <= limit)) {
		budget_force(size);
		return add_spare(backlog, size);
	}
	backlog->wants_room = true;
	return false;
}

void backlog_leave_chunk(struct backlog *backlog)
{
	struct chunk *chunk = backlog->current;
	bool in_use = backlog->first < backlog_end(backlog) && vec_last(&backlog->segments)->chunk == chunk;

	backlog->current = NULL;
	backlog->filled = 0;
	if (in_use)
		chunk_put(chunk);
	else if (chunk)
		retire_chunk(backlog, chunk, true);
}

void backlog_use_spare(struct backlog *backlog)
{
	backlog_leave_chunk(backlog);
	backlog->current = backlog->spares.items[--backlog->spares.count];
}

size_t backlog_room(const struct backlog *backlog)
{
	return backlog->current ? backlog->current->capacity - backlog->filled : 0;
}
