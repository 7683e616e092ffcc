#include "backend/spool/sink.h"

#include "loop.h"

#include <fcntl.h>
#include <unistd.h>

#define STAGING_BYTES MIB

static void set_direct(struct sink *sink, bool direct)
{
	sink->direct = !fcntl(sink->fd, F_SETFL, direct ? O_DIRECT : 0) && direct;
}

void sink_init(struct sink *sink, int fd)
{
	*sink = (struct sink){ .fd = fd, .failed_at = UINT64_MAX };
	set_direct(sink, true);
	sink->has_ring = !strcmp(loops_engine(), "io_uring") && !io_uring_queue_init(SINK_DEPTH, &sink->ring, 0);
}

static void fail(struct sink *sink, int error, uint64_t offset)
{
	sink->error = sink->error ? sink->error : error;
	sink->failed_at = min_u64(sink->failed_at, offset);
}

/* Writes by plain calls whatever is not yet `done`. That also finds out why a write was short. */
static void complete(struct sink *sink, struct sink_write *write, size_t done)
{
	while (done < write->parts[0].iov_len + write->parts[1].iov_len && write->offset + done < sink->failed_at) {
		size_t part = done >= write->parts[0].iov_len, skipped = done - part * write->parts[0].iov_len;
		ssize_t wrote = pwrite(sink->fd, (char *)write->parts[part].iov_base + skipped,
				       write->parts[part].iov_len - skipped, (off_t)(write->offset + done));

		/* A filesystem may accept the flag, and then want larger blocks. */
		if (wrote < 0 && errno == EINVAL && sink->direct)
			set_direct(sink, false);
		else if (wrote <= 0)
			fail(sink, wrote ? errno : ENOSPC, write->offset + done);
		else
			done += (size_t)wrote;
	}
	chunk_put(write->shared);
	*write = (struct sink_write){ .staging = write->staging };
}

static void await(struct sink *sink, const struct sink_write *write)
{
	struct io_uring_cqe *cqe;

	while (write->busy) {
		if (io_uring_submit_and_wait(&sink->ring, 1) >= 0 && !io_uring_peek_cqe(&sink->ring, &cqe)) {
			complete(sink, io_uring_cqe_get_data(cqe), cqe->res < 0 ? 0 : (size_t)cqe->res);
			io_uring_cqe_seen(&sink->ring, cqe);
		}
	}
}

static uint8_t *staging_of(struct sink *sink)
{
	struct sink_write *write = &sink->writes[sink->current];

	if (!write->staging && !(write->staging = chunk_new(STAGING_BYTES, false)))
		fail(sink, ENOMEM, sink->submitted);
	return sink->error || !write->staging ? NULL : write->staging->bytes;
}

/* Starts writing the first `staged` bytes and then the slice, and moves on to the next staging buffer. */
static void submit(struct sink *sink, size_t staged, struct slice slice)
{
	struct sink_write *write = &sink->writes[sink->current];
	struct io_uring_sqe *sqe;

	if (!staging_of(sink) || !(staged + slice.size))
		return;
	write->parts[0] = (struct iovec){ write->staging->bytes, staged };
	write->parts[1] = (struct iovec){ (void *)slice.data, slice.size };
	write->shared = chunk_get(slice.chunk);
	write->offset = sink->submitted;
	sink->submitted += staged + slice.size;
	sqe = sink->has_ring ? io_uring_get_sqe(&sink->ring) : NULL;
	if (sqe) {
		write->busy = true;
		io_uring_prep_writev(sqe, sink->fd, write->parts, 2, write->offset);
		io_uring_sqe_set_data(sqe, write);
		io_uring_submit(&sink->ring);
	} else {
		complete(sink, write, 0);
	}
	sink->current = (sink->current + 1) % SINK_DEPTH;
	await(sink, &sink->writes[sink->current]);
}

static void stage(struct sink *sink, const uint8_t *bytes, size_t size)
{
	for (uint8_t *staging; size && (staging = staging_of(sink));) {
		size_t staged = sink->size - sink->submitted, part = min_u64(size, STAGING_BYTES - staged);

		memcpy(staging + staged, bytes, part);
		sink->size += part;
		bytes += part;
		size -= part;
		if (staged + part == STAGING_BYTES)
			submit(sink, STAGING_BYTES, (struct slice){ 0 });
	}
	sink->size += size;
}

static void add_slice(struct sink *sink, const struct slice *slice)
{
	size_t head = -(uintptr_t)slice->data % SINK_BLOCK, middle;

	if (slice->size < SMALLEST_DIRECT || (sink->size + head) % SINK_BLOCK) {
		stage(sink, slice->data, slice->size);
		return;
	}
	middle = (slice->size - head) / SINK_BLOCK * SINK_BLOCK;
	stage(sink, slice->data, head);
	submit(sink, sink->size - sink->submitted, (struct slice){ slice->chunk, slice->data + head, middle });
	sink->size += middle;
	stage(sink, slice->data + head + middle, slice->size - head - middle);
}

void sink_take(struct sink *sink, struct stream *stream)
{
	if (stream->text.failed)
		fail(sink, ENOMEM, sink->submitted);
	vec_each(slice, &stream->slices)
		add_slice(sink, slice);
	stage(sink, (const uint8_t *)stream->text.data, stream->text.size);
	stream_consume(stream, stream_pending(stream));
	stream->text.size = stream->text_taken = 0;
	stream->text.failed = false;
}

void sink_flush(struct sink *sink, bool tail)
{
	uint8_t *staging = staging_of(sink), *next;
	size_t staged = sink->size - sink->submitted, rest = staged % SINK_BLOCK;

	if (staging && tail) {
		memset(staging + staged, 0, -staged % SINK_BLOCK);
		submit(sink, round_up(staged, SINK_BLOCK), (struct slice){ 0 });
		sink->submitted = sink->size - rest;
		next = staging_of(sink);
		if (next && rest)
			memmove(next, staging + staged - rest, rest);
	}
	/* A thread that ends takes its requests with it, and the next turn may be on another. */
	for (size_t i = 0; i < SINK_DEPTH; i++)
		await(sink, &sink->writes[i]);
}

void sink_fini(struct sink *sink)
{
	sink_flush(sink, true);
	for (size_t i = 0; i < SINK_DEPTH; i++)
		chunk_put(sink->writes[i].staging);
	if (sink->has_ring)
		io_uring_queue_exit(&sink->ring);
	set_direct(sink, false);
}
