/* Writing a file in order, past the page cache where the filesystem allows. One thread at a time. */
#pragma once

#include "backend/output/chunk.h"
#include "stream.h"

#include <liburing.h>

#define SINK_BLOCK 4096
/* Below this, copying is cheaper than a part of its own. */
#define SMALLEST_DIRECT (64 * KIB)
#define SINK_DEPTH 4
#define SINK_PARTS 32

/* Runs of whole blocks, each of which lies in the staging buffer or still in the backlog. */
struct sink_write {
	struct iovec parts[SINK_PARTS];
	struct chunk *shared[SINK_PARTS], *staging;
	size_t count, size, staging_used;
	uint64_t offset;
	bool busy;
};

struct sink {
	int fd;
	int error;         /* the first errno; after it nothing is written */
	uint64_t size;     /* added so far */
	uint64_t gathered; /* where the staged bytes go; always whole blocks */
	uint64_t failed_at;
	bool direct, has_ring;
	struct io_uring ring;
	struct sink_write writes[SINK_DEPTH];
	size_t current;
};

/* The sink does not own the descriptor. */
void sink_init(struct sink *sink, int fd);
/* Takes all of a stream's output. Shared bytes that lie at the same place in a block as in the file are not copied. */
void sink_take(struct sink *sink, struct stream *stream);
/* Waits for the writes under way. With `tail` all the rest goes too, padded with zeros that later bytes replace. */
void sink_flush(struct sink *sink, bool tail);
/* Flushes, and leaves the descriptor fit for ordinary writes. */
void sink_fini(struct sink *sink);
