/* Building a blob from parts that it shares rather than copies. */
#pragma once

#include "backend/output/chunk.h"
#include "stream.h"

/* Where the bytes that are not in memory come from. */
struct blob_source {
	int (*read)(struct blob_source *source, uint64_t offset, void *bytes, size_t size);
	void (*free)(struct blob_source *source);
};

struct blob *blob_new(void);
/* Moves a stream's pending output to the blob's end. */
void blob_take(struct blob *blob, struct stream *stream);
/* Adds a copy, and gives where its bytes are, so that offsets in them can be filled in later. */
uint8_t *blob_add(struct blob *blob, const void *bytes, size_t size);
/* Adds a copy of a buffer. If the buffer ran out of memory, so does blob_finish. */
void blob_add_buf(struct blob *blob, const struct buf *buf);
/* The blob takes over the source, and frees it with itself. */
void blob_set_source(struct blob *blob, struct blob_source *source);
/* Adds a range that is fetched from the source each time it is read. */
void blob_add_sourced(struct blob *blob, uint64_t source_offset, uint64_t size);
/* Gives the blob, or frees it and gives -errno if `result` or its own building failed. */
int blob_finish(struct blob *blob, int result, struct blob **finished);
