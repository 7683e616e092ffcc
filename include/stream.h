/* The two shapes in which a view hands out its bytes: a stream that is read once, and a blob that can be seeked. */
#pragma once

#include "workers.h"

#include <sys/uio.h>

struct chunk;

struct slice {
	struct chunk *chunk;
	const uint8_t *data;
	size_t size;
};

/* One thread at a time. Output is the slices, then the text. */
struct stream {
	/* Adds output, ideally `wanted` bytes. 1 after progress, 0 at the end, -EAGAIN to wait for the wake job, or
	 * -errno. */
	int (*fill)(struct stream *stream, size_t wanted);
	/* Frees what holds the stream. */
	void (*close)(struct stream *stream);
	bool heavy; /* filling it decodes, so it belongs on the heavy pool */
	struct buf text;
	size_t text_taken;
	VEC(struct slice) slices;
	size_t sliced_bytes;
};

/* Adds bytes after all earlier output. It takes its own reference, and copies only what is too small to share. */
void stream_share(struct stream *stream, struct chunk *chunk, const uint8_t *data, size_t size);
size_t stream_pending(const struct stream *stream);
/* Calls `fill`, and reports an allocation that failed in it. */
int stream_fill(struct stream *stream, size_t wanted);
/* Points at up to *size bytes of output, and sets *size to how many. Gives the number of vectors. */
int stream_peek(const struct stream *stream, size_t *size, struct iovec *vectors, int most);
void stream_consume(struct stream *stream, size_t size);
void stream_free(struct stream *stream);

/* Never changes, so any number of threads may read it. */
struct blob;

uint64_t blob_size(const struct blob *blob);
/* Appends the bytes at an offset, fewer at the end. 0 or -errno. */
int blob_read(const struct blob *blob, uint64_t offset, size_t size, struct buf *out);
void blob_free(struct blob *blob);
/* All that a stream gives, which must end without waiting. Frees the stream. */
int stream_to_blob(struct stream *stream, struct blob **blob);
int text_to_blob(const struct buf *text, struct blob **blob);
