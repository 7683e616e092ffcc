/* The two shapes in which a view hands out its bytes: a stream that is made as it is read, and a blob of known size. */
#pragma once

#include "workers.h"

#include <sys/uio.h>

struct chunk;

struct slice {
	struct chunk *chunk;
	const uint8_t *data;
	size_t size;
};

/*
 * Only one thread may use a stream at a time. Its pending output is the slices (references to shared chunks, which save
 * a copy), followed by the bytes of `text` from `text_taken` on.
 */
struct stream {
	/*
	 * Adds output, ideally `wanted` bytes. Returns 1 after progress, 0 at the end, or -errno. -EAGAIN means that
	 * there is nothing yet: the wake job given when the stream was opened is posted when there is.
	 */
	int (*fill)(struct stream *stream, size_t wanted);
	/* Frees the larger struct in which the stream is embedded. */
	void (*close)(struct stream *stream);
	bool heavy;    /* `fill` decodes, so it should run in POOL_HEAVY */
	uint64_t size; /* of all its output, if `fill` learns that before the end; otherwise 0 */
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
/*
 * Fills at most `most` vectors with up to *size bytes of pending output, from `skip` bytes into it, without consuming
 * it. Sets *size to the number of bytes, and returns the number of vectors.
 */
int stream_peek(const struct stream *stream, size_t skip, size_t *size, struct iovec *vectors, int most);
void stream_consume(struct stream *stream, size_t size);
void stream_free(struct stream *stream);

/* The contents of a file of known size. It never changes, so any number of threads may read it. */
struct blob;

uint64_t blob_size(const struct blob *blob);
/* Appends the bytes at an offset, fewer at the end. 0 or -errno. */
int blob_read(const struct blob *blob, uint64_t offset, size_t size, struct buf *out);
void blob_free(struct blob *blob);
/* Reads a stream to its end into a new blob, and frees the stream. The stream must be one that never has to wait. */
int stream_to_blob(struct stream *stream, struct blob **blob);
int text_to_blob(const struct buf *text, struct blob **blob);
