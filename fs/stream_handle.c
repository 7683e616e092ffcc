/* Streams. A read that has to wait is parked, and holds no thread until data, a signal or the end finishes it. */
#include "fs/handle.h"

#include <malloc.h>
#include <poll.h>

#define MAX_VECTORS 512
#define DECODE_AHEAD_BYTES (256 * KIB)
#define SLICE_NS (20 * NS_PER_MS)
/* The kernel splits a read larger than this, and goes on to the next part unless a reply is short. */
#define SPLIT_READ_BYTES (120 * KIB)

struct parked {
	fuse_req_t request;
	size_t size;
	bool nonblocking;
};

struct stream_handle {
	struct handle handle;
	struct job job;
	struct job interrupt;     /* apart from `job`, so that a signal is answered however long that takes */
	pthread_mutex_t entering; /* held by a request that leaves the serving to the job */
	pthread_mutex_t serving;  /* held while the stream is used, which can be long */
	struct stream *stream;
	size_t expected;      /* the size of a read that was answered in full, and so is likely to come again */
	int end;              /* 1 until the stream has ended; then 0 or -errno */
	pthread_mutex_t lock; /* held briefly; guards the rest */
	VEC(struct parked) parked;
	struct fuse_pollhandle *notify;
	bool readable;
};

static size_t open_streams;
static uint64_t replies;

size_t streams_open(uint64_t *progress)
{
	*progress = __atomic_load_n(&replies, __ATOMIC_RELAXED);
	return __atomic_load_n(&open_streams, __ATOMIC_RELAXED);
}

/* -EAGAIN if there is nothing more for now, -EBUSY if its time is up. */
static int fill(struct stream_handle *file, size_t wanted)
{
	uint64_t deadline = now_ns() + SLICE_NS;

	RANKED(node_rank(&file->handle.node));
	/* Decoding ahead lets the small reads that follow be answered without a change of threads. */
	if (file->stream->heavy && stream_pending(file->stream) < wanted && wanted > 1)
		wanted = max_u64(wanted, DECODE_AHEAD_BYTES);
	for (unsigned steps = 1; file->end > 0 && stream_pending(file->stream) < wanted; steps++) {
		/* The first step also measures what no buffer asks for: libraries' memory, and chunks that readers pin.
		 */
		int result = steps == 1 ? resident_admit(0) : 0;

		result = result ? result : stream_fill(file->stream, wanted - stream_pending(file->stream));

		if (result == -EAGAIN)
			return result;
		file->end = result;
		if (result == -ENOMEM)
			handle_log_no_memory(&file->handle);
		if ((file->stream->heavy || steps % 64 == 0) && now_ns() > deadline)
			return -EBUSY;
	}
	return 0;
}

static void on_interrupt(fuse_req_t request, void *data)
{
	(void)request;
	job_post(data);
}

static void reply_data(struct stream_handle *file, const struct parked *read)
{
	struct iovec vectors[MAX_VECTORS];
	size_t size = read->size;
	int count;

	/*
	 * After a full reply the kernel asks for the next part of a large read. If there is no more data, the reader
	 * would then block without seeing these bytes, so the reply is made short.
	 */
	if (size >= SPLIT_READ_BYTES && stream_pending(file->stream) == size && file->end > 0)
		size--;
	count = stream_peek(file->stream, &size, vectors, MAX_VECTORS);
	/* A reader that was killed never got the bytes, and another may share its descriptor. */
	if (!fuse_reply_iov(read->request, vectors, count))
		stream_consume(file->stream, size);
	file->expected = size + 1 >= read->size ? read->size : 0;
	__atomic_fetch_add(&replies, 1, __ATOMIC_RELAXED);
}

/* Takes a read off the list, which makes it the caller's to answer. Needs `lock`. */
static struct parked unpark(struct stream_handle *file, size_t index)
{
	struct parked read = file->parked.items[index];

	vec_remove(&file->parked, index, 1);
	/* This also waits for a callback that is under way. */
	fuse_req_interrupt_func(read.request, NULL, NULL);
	return read;
}

static void answer_interrupted(struct job *job)
{
	struct stream_handle *file = CONTAINER_OF(job, struct stream_handle, interrupt);

	GUARD(&file->lock);
	for (size_t i = file->parked.count; i--;)
		if (fuse_req_interrupted(file->parked.items[i].request))
			fuse_reply_err(unpark(file, i).request, EINTR);
}

static void serve_reads(struct stream_handle *file)
{
	int result = 0;

	GUARD(&file->lock);
	while (file->parked.count) {
		struct parked read = file->parked.items[0];

		file->readable = false;
		pthread_mutex_unlock(&file->lock);
		result = fill(file, read.size + (read.size >= SPLIT_READ_BYTES));
		pthread_mutex_lock(&file->lock);
		/* A signal may have taken that read away meanwhile. Then the next one gets the data. */
		if (!file->parked.count || (!stream_pending(file->stream) && file->end > 0))
			break;
		read = unpark(file, 0);
		pthread_mutex_unlock(&file->lock);
		if (!stream_pending(file->stream) && file->end < 0)
			fuse_reply_err(read.request, -file->end);
		else
			reply_data(file, &read);
		pthread_mutex_lock(&file->lock);
	}
	/* The first read that is left waits for the decoder even if it is non-blocking, since there is data to come. */
	if (result == -EBUSY && file->parked.count)
		job_post(&file->job);
	for (size_t i = file->parked.count; i-- > (result == -EBUSY);)
		if (file->parked.items[i].nonblocking)
			fuse_reply_err(unpark(file, i).request, EAGAIN);
}

/* Needs `serving`. */
static void serve(struct stream_handle *file, bool polled)
{
	ACTING_FOR(&file->handle.user);
	serve_reads(file);
	pthread_mutex_lock(&file->lock);
	polled = (polled || file->notify) && !file->parked.count;
	pthread_mutex_unlock(&file->lock);
	if (polled && fill(file, 1) == -EBUSY)
		job_post(&file->job);
	GUARD(&file->lock);
	file->readable = stream_pending(file->stream) || file->end <= 0;
	if (file->readable)
		poll_wake(&file->notify);
}

/* Prepares the next reply while the reader is still processing the last one. */
static void decode_ahead(struct stream_handle *file)
{
	ACTING_FOR(&file->handle.user);
	fill(file, file->expected + 1);
	file->expected = 0;
}

/*
 * Each segment that is taken from a full backlog offers the drain its room. The drain is woken once, after the reply:
 * then it has a whole read's worth to refill, and the chunks are free to be used again.
 */
static void serve_raw(struct stream_handle *file)
{
	HOLDING_WAKEUPS();
	GUARD(&file->serving);
	serve(file, false);
}

static void serve_job(struct job *job)
{
	struct stream_handle *file = CONTAINER_OF(job, struct stream_handle, job);

	if (job->pool != POOL_HEAVY) {
		serve_raw(file);
		return;
	}
	GUARD(&file->serving);
	serve(file, false);
	if (file->expected)
		decode_ahead(file);
}

/* Serves the read on the calling thread if that is quick, which saves a thread switch for each read. */
static void serve_soon(struct stream_handle *file, bool polled)
{
	if (file->job.pool == POOL_HEAVY) {
		job_post(&file->job);
		return;
	}
	serve(file, polled);
}

/* True if what has been decoded already was enough. */
static bool answer_from_decoded(struct stream_handle *file, const struct parked *read)
{
	bool enough;

	if (file->job.pool != POOL_HEAVY || pthread_mutex_trylock(&file->serving))
		return false;
	pthread_mutex_lock(&file->lock);
	enough = !file->parked.count && stream_pending(file->stream) > read->size;
	pthread_mutex_unlock(&file->lock);
	if (enough)
		reply_data(file, read);
	pthread_mutex_unlock(&file->serving);
	return enough;
}

static void stream_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	struct stream_handle *file = CONTAINER_OF(handle, struct stream_handle, handle);
	struct parked read = { request, size, nonblocking };
	bool queued;

	(void)offset;
	HOLDING_WAKEUPS(); /* as in serve_raw */
	GUARD(file->job.pool == POOL_HEAVY ? &file->entering : &file->serving);
	if (answer_from_decoded(file, &read))
		return;
	pthread_mutex_lock(&file->lock);
	queued = vec_push(&file->parked, read);
	if (queued)
		fuse_req_interrupt_func(request, on_interrupt, &file->interrupt);
	pthread_mutex_unlock(&file->lock);
	if (queued)
		serve_soon(file, false);
	else
		fuse_reply_err(request, ENOMEM);
}

static unsigned stream_poll(struct handle *handle, struct fuse_pollhandle *notify)
{
	struct stream_handle *file = CONTAINER_OF(handle, struct stream_handle, handle);

	GUARD(file->job.pool == POOL_HEAVY ? &file->entering : &file->serving);
	pthread_mutex_lock(&file->lock);
	poll_remember(&file->notify, notify);
	pthread_mutex_unlock(&file->lock);
	serve_soon(file, true);
	GUARD(&file->lock);
	return file->readable ? POLLIN | POLLRDNORM : 0;
}

static void stream_handle_free(struct job *job)
{
	struct stream_handle *file = CONTAINER_OF(job, struct stream_handle, job);

	/* The last reply can reach the reader, and its close reach us, before the replying thread has left. */
	pthread_mutex_lock(&file->entering);
	pthread_mutex_unlock(&file->entering);
	pthread_mutex_lock(&file->serving);
	pthread_mutex_unlock(&file->serving);
	job_cancel(&file->interrupt);
	stream_free(file->stream);
	/* A decoder fragments the heap, so give the free pages back to the kernel. */
	if (job->pool == POOL_HEAVY)
		malloc_trim(0);
	if (file->notify)
		fuse_pollhandle_destroy(file->notify);
	vec_fini(&file->parked);
	node_fini(&file->handle.node);
	free(file);
	__atomic_fetch_sub(&open_streams, 1, __ATOMIC_RELAXED);
}

static void stream_release(struct handle *handle)
{
	job_release(&CONTAINER_OF(handle, struct stream_handle, handle)->job);
}

int stream_handle_open(struct node *node, struct handle **handle, struct error *err)
{
	static const struct handle_ops ops = { .read = stream_read, .poll = stream_poll, .release = stream_release };
	struct stream_handle *file;

	if (__atomic_load_n(&open_streams, __ATOMIC_RELAXED) >= MAX_READERS)
		return error_set(err, EMFILE, "at most %d streams may be open at once", MAX_READERS);
	file = malloc(sizeof(*file));
	if (!file)
		return error_oom(err);
	*file = (struct stream_handle){ .job = { .run = serve_job, .released = stream_handle_free },
					.interrupt.run = answer_interrupted,
					.entering = PTHREAD_MUTEX_INITIALIZER,
					.serving = PTHREAD_MUTEX_INITIALIZER,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.end = 1 };
	file->stream = node_open_stream(node, &file->job);
	if (!file->stream) {
		free(file);
		return error_oom(err);
	}
	file->job.pool = file->stream->heavy ? POOL_HEAVY : POOL_PROMPT;
	file->job.patient = true;
	file->readable = stream_pending(file->stream);
	__atomic_fetch_add(&open_streams, 1, __ATOMIC_RELAXED);
	handle_init(&file->handle, &ops, node);
	*handle = &file->handle;
	return 0;
}
