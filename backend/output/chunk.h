/*
 * Reference-counted blocks of memory that hold records and trace. Bytes that have been published to readers never
 * change while anyone holds the chunk, so readers use them without a lock or a copy.
 */
#pragma once

#include "base.h"

#define LARGEST_CHUNK (2 * MIB)

struct chunk {
	int refs;
	bool mapped;
	size_t capacity;
	uint8_t *bytes;
	bool recycled; /* see chunk_recycle */
};

/* `huge` asks for huge pages: faster to fill, but resident all at once. */
struct chunk *chunk_new(size_t capacity, bool huge);
/* For a short-lived chunk. The heap reuses its pages, whereas a new mapping would fault them all in again. */
struct chunk *chunk_on_heap(size_t capacity);
struct chunk *chunk_copy(const void *bytes, size_t size);
/* Touches every page, so that a later write takes no page faults. NULL is allowed. */
void chunk_touch(struct chunk *chunk);
struct chunk *chunk_get(struct chunk *chunk);
void chunk_put(struct chunk *chunk);
/*
 * Like chunk_put, for a producer that is about to need another chunk of this size. Once the last reader has let go, the
 * memory is kept for chunk_new, which saves unmapping it and faulting it in again. A few MiB are kept at most.
 */
void chunk_recycle(struct chunk *chunk);
/* Frees the memory that was kept. */
void chunk_free_recycled(void);
bool chunk_is_shared(const struct chunk *chunk);
