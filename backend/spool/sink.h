/*
 * Writes a file from start to end, with O_DIRECT where the filesystem allows it. One thread at a time uses a sink.
 *
 * It gathers up to 4 MiB into each write, or what has come by the next tick, because most of the cost of a direct write
 * is the same at any size. The file is not allocated ahead: after a crash, the zeros would make a record that was cut
 * short look whole.
 */
#pragma once

#include "backend/output/chunk.h"
#include "stream.h"

#include <liburing.h>

#define SINK_BLOCK 4096
/* A run of bytes shorter than this is copied, which is cheaper than giving it an iovec of its own. */
#define SMALLEST_DIRECT (64 * KIB)
#define SINK_DEPTH 4
#define SINK_PARTS 32

/* One write. Each part is whole blocks, and lies either in the staging buffer or still in the backlog's memory. */
struct sink_write {
	struct iovec parts[SINK_PARTS];
	struct chunk *shared[SINK_PARTS], *staging;
	size_t count, size, staging_used;
	uint64_t offset;
	bool busy;
};

struct sink {
	int fd;
	int error;         /* the first failure, as -errno; nothing is written after it */
	uint64_t size;     /* added so far */
	uint64_t gathered; /* the file offset of the bytes now being staged; a multiple of SINK_BLOCK */
	uint64_t failed_at;
	bool direct, has_ring;
	struct io_uring ring;
	struct sink_write writes[SINK_DEPTH];
	size_t current;
};

/* The sink does not own the descriptor. */
void sink_init(struct sink *sink, int fd);
/* Takes all of a stream's output. Bytes that are aligned in memory as they will be in the file are not copied. */
void sink_take(struct sink *sink, struct stream *stream);
/*
 * Waits for the writes under way. With `tail` it first writes what is still staged, padded to a whole block with zeros
 * that later bytes replace.
 */
void sink_flush(struct sink *sink, bool tail);
/* Flushes, and leaves the descriptor fit for ordinary writes. */
void sink_fini(struct sink *sink);
