/* Building a blob from parts that it shares rather than copies. */
#pragma once

#include "backend/capture/chunk.h"
#include "stream.h"

struct extent {
	uint64_t at;
	struct slice slice;
};

struct blob {
	VEC(struct extent) extents;
	uint64_t size;
	bool failed;
};

struct blob *blob_new(void);
/* Moves a stream's pending output to the blob's end. */
void blob_take(struct blob *blob, struct stream *stream);
/* Adds a copy, and gives where its bytes are, so that offsets in them can be filled in later. */
uint8_t *blob_add(struct blob *blob, const void *bytes, size_t size);
/* Gives the blob, or frees it and gives -errno if `result` or its own building failed. */
int blob_finish(struct blob *blob, int result, struct blob **finished);
