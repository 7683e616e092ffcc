#include "backend/spool/sink.h"

#include "loop.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define STAGING_BYTES MIB
/* Most of what a direct write costs is the same at any size. */
#define WRITE_BYTES (4 * MIB)
/* How often a wait that the kernel refuses for lack of resources is tried again, a millisecond apart. */
#define MAX_WAIT_RETRIES 1000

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
	struct iovec *part = write->parts, *end = part + write->count;

	for (size_t skip = done; done < write->size && write->offset + done < sink->failed_at; done += skip) {
		ssize_t wrote;

		for (; skip >= part->iov_len; part++)
			skip -= part->iov_len;
		*part = (struct iovec){ (char *)part->iov_base + skip, part->iov_len - skip };
		wrote = pwritev(sink->fd, part, (int)(end - part), (off_t)(write->offset + done));
		skip = wrote > 0 ? (size_t)wrote : 0;
		/* A filesystem may accept the flag, and then want larger blocks. */
		if (wrote < 0 && errno == EINVAL && sink->direct)
			set_direct(sink, false);
		else if (wrote <= 0)
			fail(sink, wrote ? -errno : -ENOSPC, write->offset + done);
	}
	for (size_t i = 0; i < write->count; i++)
		chunk_put(write->shared[i]);
	*write = (struct sink_write){ .staging = write->staging };
}

/* Without a working io_uring we cannot learn how the writes under way ended, so they all count as failed. */
static void abandon_ring(struct sink *sink, int error)
{
	io_uring_queue_exit(&sink->ring);
	sink->has_ring = false;
	for (struct sink_write *write = sink->writes; write < sink->writes + SINK_DEPTH; write++) {
		if (write->busy) {
			fail(sink, error, write->offset);
			complete(sink, write, 0);
		}
	}
}

static void await(struct sink *sink, const struct sink_write *write)
{
	struct io_uring_cqe *cqe;

	for (int retries = 0; write->busy;) {
		int result = io_uring_submit_and_wait(&sink->ring, 1);

		if (!io_uring_peek_cqe(&sink->ring, &cqe)) {
			complete(sink, io_uring_cqe_get_data(cqe), cqe->res < 0 ? 0 : (size_t)cqe->res);
			io_uring_cqe_seen(&sink->ring, cqe);
		} else if ((result == -EAGAIN || result == -EBUSY) && retries++ < MAX_WAIT_RETRIES) {
			usleep(1000);
		} else if (result < 0 && result != -EINTR) {
			abandon_ring(sink, result);
		}
	}
}

/* Where the bytes after `gathered` lie. */
static uint8_t *staging_of(struct sink *sink)
{
	struct sink_write *write = &sink->writes[sink->current];

	if (!write->staging && !(write->staging = chunk_new(STAGING_BYTES, false)))
		fail(sink, -ENOMEM, sink->gathered);
	return sink->error || !write->staging ? NULL : write->staging->bytes + write->staging_used;
}

/* Adds whole blocks to the next write. Without a chunk, they are the first of the staged bytes. */
static void gather(struct sink *sink, struct chunk *chunk, const uint8_t *bytes, size_t size)
{
	struct sink_write *write = &sink->writes[sink->current];

	if (sink->error || !size)
		return;
	write->parts[write->count] = (struct iovec){ (void *)bytes, size };
	write->shared[write->count++] = chunk_get(chunk);
	write->staging_used += chunk ? 0 : size;
	write->size += size;
	sink->gathered += size;
}

/* Starts writing what is gathered, and moves on to the next staging buffer. */
static void submit(struct sink *sink)
{
	struct sink_write *write = &sink->writes[sink->current];
	struct io_uring_sqe *sqe;

	if (!write->count)
		return;
	write->offset = sink->gathered - write->size;
	sqe = sink->has_ring ? io_uring_get_sqe(&sink->ring) : NULL;
	if (sqe) {
		write->busy = true;
		io_uring_prep_writev(sqe, sink->fd, write->parts, (unsigned)write->count, write->offset);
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
		size_t room = STAGING_BYTES - sink->writes[sink->current].staging_used;
		size_t staged = sink->size - sink->gathered, part = min_u64(size, room - staged);

		memcpy(staging + staged, bytes, part);
		sink->size += part;
		bytes += part;
		size -= part;
		if (staged + part == room) {
			gather(sink, NULL, staging, room);
			submit(sink);
		}
	}
	sink->size += size;
}

static void add_slice(struct sink *sink, const struct slice *slice)
{
	size_t head = -(uintptr_t)slice->data % SINK_BLOCK, middle;
	const struct sink_write *write;

	if (slice->size < SMALLEST_DIRECT || (sink->size + head) % SINK_BLOCK) {
		stage(sink, slice->data, slice->size);
		return;
	}
	middle = (slice->size - head) / SINK_BLOCK * SINK_BLOCK;
	stage(sink, slice->data, head);
	gather(sink, NULL, staging_of(sink), sink->size - sink->gathered);
	gather(sink, slice->chunk, slice->data + head, middle);
	sink->size += middle;
	write = &sink->writes[sink->current];
	if (write->size >= WRITE_BYTES || write->count + 2 > SINK_PARTS)
		submit(sink);
	stage(sink, slice->data + head + middle, slice->size - head - middle);
}

void sink_take(struct sink *sink, struct stream *stream)
{
	if (stream->text.failed)
		fail(sink, -ENOMEM, sink->gathered);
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
	size_t staged = sink->size - sink->gathered, rest = staged % SINK_BLOCK;

	if (staging && tail) {
		memset(staging + staged, 0, -staged % SINK_BLOCK);
		gather(sink, NULL, staging, round_up(staged, SINK_BLOCK));
		submit(sink);
		sink->gathered = sink->size - rest;
		next = staging_of(sink);
		if (next && rest)
			memmove(next, staging + staged - rest, rest);
	} else if (sink->error) {
		/* What came before the fault is still wanted. */
		submit(sink);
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
