/* Shared blocks of memory. A byte, once published in a segment, never changes while anyone holds the chunk. */
#pragma once

#include "base.h"

#define LARGEST_CHUNK (2 * MIB)

struct chunk {
	int refs;
	bool mapped;
	size_t capacity;
	uint8_t *bytes;
};

/* `huge` asks for huge pages: faster to fill, but resident all at once. */
struct chunk *chunk_new(size_t capacity, bool huge);
/* For one that is freed again soon: the heap reuses its pages, where a mapping would fault them in anew. */
struct chunk *chunk_on_heap(size_t capacity);
struct chunk *chunk_copy(const void *bytes, size_t size);
/* Takes its page faults now. NULL is allowed. */
void chunk_touch(struct chunk *chunk);
struct chunk *chunk_get(struct chunk *chunk);
void chunk_put(struct chunk *chunk);
bool chunk_is_shared(const struct chunk *chunk);

enum segment_kind {
	SEGMENT_RECORDS,  /* whole records */
	SEGMENT_AUX,      /* a tracer's bytes */
	SEGMENT_SIDEBAND, /* whole records that concern every CPU */
	SEGMENT_EVENTS,   /* declares `count` events, from the index `offset` */
	SEGMENT_TICK,     /* no later segment has a record older than `time_ns` */
	SEGMENT_OVERRUN,  /* this reader missed `count` records, and `reference` AUX bytes from `offset` */
};

/* One step of a cursor. Whoever is given one owns a reference to its chunk. */
struct segment {
	struct chunk *chunk;
	const uint8_t *data;
	uint32_t size;
	int32_t cpu;
	uint8_t kind;
	/* A piece is what the hardware published at once: no packet crosses its ends. */
	bool opens_piece, closes_piece;
	uint64_t seq;         /* the order of publication, across the capture */
	uint64_t offset;      /* in its lane's stream of that kind */
	uint64_t ring_offset; /* what AUX records call that offset; only in a recording does it differ */
	uint64_t file_offset; /* of a recording's AUX bytes, which are read when a cursor comes to them */
	uint64_t count;       /* of records */
	uint64_t time_ns;     /* of its newest record, or when its AUX bytes were drained */
	uint64_t reference;   /* the hardware's clock when its AUX bytes were drained */
	uint64_t stall_ns;    /* if the lane is behind its ring, the time of the oldest record left there */
};

#define NOT_STALLED UINT64_MAX

void segment_fini(struct segment *segment);
