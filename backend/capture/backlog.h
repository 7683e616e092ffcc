/*
 * A backlog: a bounded log of segments, which one producer appends to and any number of readers follow.
 *
 * Each lane has two, with a limit each. One holds the samples. The other holds the tracer's bytes and the records
 * that explain them. So trace that nobody reads never takes the samples' room, nor the other way round.
 */
#pragma once

#include "backend/capture/running.h"
#include "backend/capture/segment.h"

enum backlog_kind {
	BACKLOG_SAMPLES,
	BACKLOG_TRACE,
	BACKLOG_KINDS,
};

struct lane;
struct stats;
struct track;

/* The capture's lock guards it. */
struct backlog {
	struct lane *lane;
	/*
	 * A position counts segments from the backlog's start. The vector begins at `base`, the segments before `first`
	 * have been dropped, and readers can see those before `published`.
	 */
	VEC(struct segment) segments;
	uint64_t base, first, published;
	uint64_t floor;    /* new readers start no earlier */
	uint64_t frontier; /* the furthest that any reader has been */
	struct track *tracks;
	struct running running; /* for the trace: who ran after the segments that have been dropped */
	uint64_t stall_ns;
	/* The chunk being filled. Only the producer touches its bytes past `filled`. */
	struct chunk *current;
	size_t filled;
	VEC(struct chunk *) spares;
	uint64_t limit, overflow, held;
	bool wants_room, wants_growth;
	_Atomic bool pouring; /* set by the producer, without the lock, while much is waiting in its ring */
	/* When the worker began to fault a chunk in, or 0; and how long the last chunk took. */
	uint64_t growing_since_ns, growth_ns;
	uint64_t rested_ns; /* when the rest after the last chunk ends, or 0 if it needed none */
};

#define backlog_each(backlog, lane)                                                                                    \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                                               \
	for (__auto_type backlog = (lane)->backlogs; backlog < (lane)->backlogs + BACKLOG_KINDS; backlog++)

void backlog_fini(struct backlog *backlog);
/* `overflow` is what a forced append may add beyond `limit`. */
void backlog_set_limits(struct backlog *backlog, uint64_t limit, uint64_t overflow);
/* The size of the chunks that a backlog with this limit is made of. */
uint64_t backlog_chunk_bytes(uint64_t limit);

/* The functions below are for the producer, which is one thread at a time. */

/*
 * Gives contiguous room for at least `least` bytes, with its size in *room, or NULL while the backlog is full. With
 * `force` it may use the overflow.
 */
uint8_t *backlog_claim(struct backlog *backlog, size_t least, bool force, size_t *room);
/*
 * Publishes records written at the start of the claimed room, and adds `counts` to the lane's statistics. The caller
 * sets counts->incomplete if any of them is a LOST, LOST_SAMPLES or AUX record.
 */
void backlog_commit(struct backlog *backlog, size_t size, uint64_t time_ns, const struct stats *counts);
/*
 * Publishes a record that we made to report a loss. It may go a little beyond even the overflow, since losses come when
 * the backlog is full. 0, -ENOBUFS or -ENOMEM.
 */
int backlog_append_note(struct backlog *backlog, const struct buf *record);
/* Counts records that the kernel dropped. The gap lies `ahead` bytes past the end of the lane's records. */
void backlog_note_lost(struct backlog *backlog, int64_t ahead, uint64_t count, uint64_t time_ns);
/* Tells readers the time of the oldest record that had to stay in the ring, or NOT_STALLED. */
void backlog_set_stall(struct backlog *backlog, uint64_t stall_ns);

/* The rest is for this folder, and the caller holds the capture's lock. */

static inline const struct segment *backlog_segment(const struct backlog *backlog, uint64_t position)
{
	return &backlog->segments.items[position - backlog->base];
}

/* Where a new reader starts. */
static inline uint64_t backlog_start(const struct backlog *backlog)
{
	return max_u64(backlog->first, backlog->floor);
}

static inline uint64_t backlog_end(const struct backlog *backlog)
{
	return backlog->base + backlog->segments.count;
}

/* Who ran on the CPU, by the records before this position. Only the trace's backlog knows. */
struct running backlog_running(const struct backlog *backlog, uint64_t position);
/* Adds a segment over the next `size` bytes of the current chunk. The vector must have room for it. */
struct segment *backlog_push(struct backlog *backlog, enum segment_kind kind, size_t size, uint64_t time_ns);
/* Makes the pushed segments visible, and wakes their readers. */
void backlog_publish(struct backlog *backlog);
/* Takes over the caller's reference to the chunk, and makes it the current one. */
void backlog_adopt(struct backlog *backlog, struct chunk *chunk);
/* Hides the segments before this position from new readers, and frees those that it can. */
void backlog_raise_floor(struct backlog *backlog, uint64_t position);
