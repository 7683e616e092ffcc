/*
 * Reads a stream at any offset, in bounded memory. It keeps the bytes that were passed last, goes forward by discarding
 * output, and goes further back by making the stream again. Only one thread may use it at a time, and only one may
 * fill.
 */
#pragma once

#include "stream.h"

/* What seeker_fill gives for an offset that has gone for good, and for a stream that came out differently. */
#define SEEKER_GONE (-ESPIPE)
#define SEEKER_CHANGED (-ESTALE)

struct seeker {
	struct stream *stream; /* NULL if it could not be made again */
	/* Makes the same stream anew, or gives NULL without memory. Unset if the stream cannot be repeated. */
	struct stream *(*reopen)(struct seeker *seeker);
	size_t reach;        /* how many passed bytes to keep */
	size_t most_reach;   /* what that may grow to, for a reader that keeps going back */
	int end;             /* 1 until the stream has ended; then 0 or -errno */
	uint64_t position;   /* of the stream's pending output */
	struct buf passed;   /* a ring, in which a byte lies at its offset modulo `reach` */
	VEC(uint64_t) marks; /* hashes of a few bytes at regular offsets, which a repeated stream must match */
	size_t marks_met;    /* by this stream */
	bool sized;          /* a stream has reached its end, */
	uint64_t size;       /* at this offset */
	/* If set, the callers' lock. It is let go while the stream is filled, and then only passed bytes are ready. */
	pthread_mutex_t *lock;
	bool filling;
};

/* The offset up to which the stream has been made. */
uint64_t seeker_made(const struct seeker *seeker);
/* How many bytes can be had at that offset without filling. */
size_t seeker_ready(const struct seeker *seeker, uint64_t offset);
/* 1 if filling may give more bytes at that offset than are ready; otherwise 0 or -errno, for what follows them. */
int seeker_outlook(const struct seeker *seeker, uint64_t offset);
/* One step towards having `wanted` bytes ready at that offset. Returns as stream_fill does. */
int seeker_fill(struct seeker *seeker, uint64_t offset, size_t wanted);
/* Ends the stream with an error, which a read at that offset meets after the bytes that are ready. */
void seeker_fail(struct seeker *seeker, uint64_t offset, int error);
/* Like stream_peek. `most` is at least 3. */
int seeker_peek(const struct seeker *seeker, uint64_t offset, size_t *size, struct iovec *vectors, int most);
/* Says that the reader has had everything before that offset. */
void seeker_pass(struct seeker *seeker, uint64_t offset);
/*
 * Passes bytes that a reader at that offset has yet to read, so that they stay ready while the stream is filled. They
 * take up at most a third of the reach.
 */
void seeker_pass_ahead(struct seeker *seeker, uint64_t offset, size_t most);
void seeker_fini(struct seeker *seeker);
