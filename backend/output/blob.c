#include "backend/output/blob.h"

struct extent {
	uint64_t at;
	struct slice slice; /* with no chunk, the bytes are the source's, at `source_offset` */
	uint64_t source_offset;
};

struct blob {
	VEC(struct extent) extents;
	struct blob_source *source;
	uint64_t size;
	bool failed;
};

struct blob *blob_new(void)
{
	return calloc(1, sizeof(struct blob));
}

static void add_extent(struct blob *blob, struct slice slice)
{
	if (slice.chunk && vec_push(&blob->extents, (struct extent){ blob->size, slice, 0 })) {
		blob->size += slice.size;
	} else {
		chunk_put(slice.chunk);
		blob->failed = true;
	}
}

uint8_t *blob_add(struct blob *blob, const void *bytes, size_t size)
{
	struct chunk *copy = chunk_copy(bytes, size);

	add_extent(blob, (struct slice){ copy, copy ? copy->bytes : NULL, size });
	return blob->failed || !copy ? NULL : copy->bytes;
}

void blob_add_buf(struct blob *blob, const struct buf *buf)
{
	blob_add(blob, buf->data, buf->size);
	blob->failed |= buf->failed;
}

void blob_set_source(struct blob *blob, struct blob_source *source)
{
	blob->source = source;
}

void blob_add_sourced(struct blob *blob, uint64_t source_offset, uint64_t size)
{
	blob->failed |= !vec_push(&blob->extents, (struct extent){ blob->size, { .size = size }, source_offset });
	blob->size += size;
}

void blob_take(struct blob *blob, struct stream *stream)
{
	vec_each(slice, &stream->slices)
		add_extent(blob, (struct slice){ chunk_get(slice->chunk), slice->data, slice->size });
	if (stream->text.size > stream->text_taken)
		blob_add(blob, stream->text.data + stream->text_taken, stream->text.size - stream->text_taken);
	blob->failed |= stream->text.failed;
	stream_consume(stream, stream_pending(stream));
}

int blob_finish(struct blob *blob, int result, struct blob **finished)
{
	if (result >= 0 && blob && !blob->failed) {
		*finished = blob;
		return 0;
	}
	blob_free(blob);
	return result < 0 ? result : -ENOMEM;
}

int stream_to_blob(struct stream *stream, struct blob **finished)
{
	struct blob *blob = stream ? blob_new() : NULL;
	int result = blob ? 1 : -ENOMEM;

	while (result > 0)
		result = stream_fill(stream, MIB);
	if (!result)
		blob_take(blob, stream);
	stream_free(stream);
	return blob_finish(blob, result, finished);
}

int text_to_blob(const struct buf *text, struct blob **finished)
{
	struct blob *blob = blob_new();

	if (blob)
		blob_add(blob, text->data, text->size);
	return blob_finish(blob, text->failed ? -ENOMEM : 0, finished);
}

uint64_t blob_size(const struct blob *blob)
{
	return blob->size;
}

uint64_t blob_own_bytes(const struct blob *blob)
{
	uint64_t bytes = blob->extents.capacity * sizeof(struct extent);

	vec_each(extent, &blob->extents)
		bytes += extent->slice.chunk && !chunk_is_shared(extent->slice.chunk) ? extent->slice.size : 0;
	return bytes;
}

/* The last extent that starts at or before the offset. */
static size_t extent_at(const struct blob *blob, uint64_t offset)
{
	size_t started = vec_bisect(&blob->extents, at, <=, offset);

	return started ? started - 1 : 0;
}

int blob_read(const struct blob *blob, uint64_t offset, size_t size, struct buf *out)
{
	uint64_t end = offset + min_u64(size, blob->size - min_u64(offset, blob->size));

	for (size_t i = extent_at(blob, offset); offset < end; i++) {
		const struct extent *extent = &blob->extents.items[i];
		uint64_t skipped = offset - extent->at, length = min_u64(extent->slice.size - skipped, end - offset);
		char *room = buf_room(out, length);
		int result = room ? 0 : -ENOMEM;

		if (room && extent->slice.chunk)
			memcpy(room, extent->slice.data + skipped, length);
		else if (room && length)
			result = blob->source->read(blob->source, extent->source_offset + skipped, room, length);
		if (result)
			return result;
		out->size += length;
		offset += length;
	}
	return 0;
}

void blob_free(struct blob *blob)
{
	if (!blob)
		return;
	vec_each(extent, &blob->extents)
		chunk_put(extent->slice.chunk);
	if (blob->source)
		blob->source->free(blob->source);
	vec_fini(&blob->extents);
	free(blob);
}
