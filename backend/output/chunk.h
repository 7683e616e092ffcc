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
