#include "stream.h"

#include "backend/output/chunk.h"

#define SMALLEST_SHARED (4 * KIB)

static void add_slice(struct stream *stream, struct chunk *chunk, const uint8_t *data, size_t size)
{
	if (chunk && vec_push(&stream->slices, (struct slice){ chunk, data, size })) {
		stream->sliced_bytes += size;
	} else {
		chunk_put(chunk);
		stream->text.failed = true;
	}
}

void stream_share(struct stream *stream, struct chunk *chunk, const uint8_t *data, size_t size)
{
	size_t text = stream->text.size - stream->text_taken;

	if (size < SMALLEST_SHARED) {
		buf_add(&stream->text, data, size);
		return;
	}
	if (text) {
		struct chunk *copy = chunk_copy(stream->text.data + stream->text_taken, text);

		add_slice(stream, copy, copy ? copy->bytes : NULL, text);
		stream->text.size = stream->text_taken = 0;
	}
	add_slice(stream, chunk_get(chunk), data, size);
}

size_t stream_pending(const struct stream *stream)
{
	return stream->sliced_bytes + stream->text.size - stream->text_taken;
}

int stream_fill(struct stream *stream, size_t wanted)
{
	int result;

	if (stream->text_taken) {
		stream->text.size -= stream->text_taken;
		memmove(stream->text.data, stream->text.data + stream->text_taken, stream->text.size);
		stream->text_taken = 0;
	}
	result = stream->text.failed ? 0 : stream->fill(stream, wanted);
	if (!stream->text.failed)
		return result;
	/* An allocation failed, so some bytes of the text are missing. None of it may be delivered. */
	stream->text.size = 0;
	return -ENOMEM;
}

int stream_peek(const struct stream *stream, size_t skip, size_t *size, struct iovec *vectors, int most)
{
	size_t left = *size;
	int count = 0;

	for (size_t i = 0; i <= stream->slices.count && count < most && left; i++) {
		struct iovec next = { NULL, stream->text.size - stream->text_taken };

		if (i < stream->slices.count)
			next = (struct iovec){ (void *)stream->slices.items[i].data, stream->slices.items[i].size };
		else if (next.iov_len)
			next.iov_base = stream->text.data + stream->text_taken;
		if (skip >= next.iov_len) {
			skip -= next.iov_len;
			continue;
		}
		next = (struct iovec){ (char *)next.iov_base + skip, min_u64(next.iov_len - skip, left) };
		skip = 0;
		left -= next.iov_len;
		vectors[count++] = next;
	}
	*size -= left;
	return count;
}

void stream_consume(struct stream *stream, size_t size)
{
	size_t done = 0;

	for (; done < stream->slices.count && size; done++) {
		struct slice *slice = &stream->slices.items[done];
		size_t taken = min_u64(size, slice->size);

		size -= taken;
		stream->sliced_bytes -= taken;
		slice->data += taken;
		slice->size -= taken;
		if (slice->size)
			break;
		chunk_put(slice->chunk);
	}
	if (done)
		vec_remove(&stream->slices, 0, done);
	stream->text_taken += size;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	vec_each(slice, &stream->slices)
		chunk_put(slice->chunk);
	vec_fini(&stream->slices);
	buf_fini(&stream->text);
	if (stream->close)
		stream->close(stream);
}
