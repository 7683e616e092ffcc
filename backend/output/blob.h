/* Building a blob from parts that it shares rather than copies. */
#pragma once

#include "backend/output/chunk.h"
#include "stream.h"

/* Supplies the parts of a blob that are not held in memory, such as those that stay in a recording's file. */
struct blob_source {
	int (*read)(struct blob_source *source, uint64_t offset, void *bytes, size_t size);
	void (*free)(struct blob_source *source);
};

struct blob *blob_new(void);
/* The memory that it shares with no capture. */
uint64_t blob_own_bytes(const struct blob *blob);
/* Moves a stream's pending output to the blob's end. */
void blob_take(struct blob *blob, struct stream *stream);
/* Appends a copy of the bytes. Returns the copy, so that a header can be completed later, or NULL without memory. */
uint8_t *blob_add(struct blob *blob, const void *bytes, size_t size);
/* Adds a copy of a buffer. If the buffer ran out of memory, so does blob_finish. */
void blob_add_buf(struct blob *blob, const struct buf *buf);
/* The blob takes over the source, and frees it with itself. */
void blob_set_source(struct blob *blob, struct blob_source *source);
/* Adds a range that is fetched from the source each time it is read. */
void blob_add_sourced(struct blob *blob, uint64_t source_offset, uint64_t size);
/*
 * Ends the building. Sets *finished and returns 0, unless `result` is negative or an allocation failed along the way:
 * then it frees the blob and returns -errno.
 */
int blob_finish(struct blob *blob, int result, struct blob **finished);
