/* A segment is a run of bytes, or a notice, in a capture. Backlogs store segments, and cursors hand them out. */
#pragma once

#include "backend/output/chunk.h"

enum segment_kind {
	SEGMENT_RECORDS,  /* whole records */
	SEGMENT_AUX,      /* a tracer's bytes */
	SEGMENT_SIDEBAND, /* whole records that concern every CPU, or that say who is running on `cpu` */
	SEGMENT_EVENTS,   /* declares `count` events, from the index `offset` */
	SEGMENT_TICK,     /* no later segment has a record older than `time_ns` */
	SEGMENT_OVERRUN,  /* this reader missed `count` records, and `reference` AUX bytes from `offset` */
	SEGMENT_LOSSES,   /* whole records that tell of gaps; only after cursor_tell_losses */
};

/* Whoever gets one from cursor_next owns a reference to its chunk, and drops it with segment_fini. */
struct segment {
	struct chunk *chunk;
	const uint8_t *data;
	uint32_t size;
	int32_t cpu;
	uint8_t kind;
	/* A piece is what the hardware published at once: no packet crosses its ends. */
	bool opens_piece, closes_piece;
	bool tells_loss;      /* some of its records may say that data was lost */
	uint64_t seq;         /* the order of publication, across the capture */
	uint64_t offset;      /* in its lane's stream of that kind */
	uint64_t ring_offset; /* what AUX records call that offset; only in a recording does it differ */
	uint64_t file_offset; /* of a recording's AUX bytes, which are read when a cursor comes to them */
	uint64_t count;       /* of records, without LOST, LOST_SAMPLES and AUX */
	uint64_t time_ns;     /* of its newest record, or when its AUX bytes were drained */
	uint64_t reference;   /* the hardware's clock when its AUX bytes were drained */
	uint64_t stall_ns;    /* if the lane is behind its ring, the time of the oldest record left there */
};

#define NOT_STALLED UINT64_MAX

static inline void segment_fini(struct segment *segment)
{
	chunk_put(segment->chunk);
	segment->chunk = NULL;
}
