/* Streams. A read that has to wait is parked, and holds no thread until data, a signal or the end finishes it. */
#include "fs/session.h"
#include "fs/stream_size.h"

#include "budget.h"
#include "seeker.h"

#include <malloc.h>
#include <poll.h>

#define MAX_VECTORS 512
#define DECODE_AHEAD_BYTES (512 * KIB)
#define DECODE_STEP_BYTES (64 * KIB)
#define SLICE_NS (20 * NS_PER_MS)
/* The kernel splits a read larger than this, and goes on to the next part unless a reply is short. */
#define SPLIT_READ_BYTES (120 * KIB)
/* How far a reader can always go back at no cost: one whole read, which is the most that head or stdio gives back. */
#define REACH_BYTES MIB
#define MOST_REACH_BYTES (256 * MIB)
/* How much of a table is held for the reads to come while its size is measured. */
#define MOST_MEASURED_BYTES (64 * MIB)

/* A read, or a question for the size. */
struct parked {
	fuse_req_t request;
	uint64_t offset;
	size_t size;
	bool nonblocking;
	bool asks_size;
	enum size_effort effort;
};

struct stream_handle {
	struct handle handle;
	struct job job;
	struct job interrupt;     /* apart from `job`, so that a signal is answered however long that takes */
	pthread_mutex_t entering; /* held by a request that leaves the serving to the job */
	pthread_mutex_t serving;  /* held while the seeker is used, but for the time that a decoder runs */
	struct size_state sizing;
	struct stat status; /* for the answer to a question for the size */
	bool raw, frozen;
	struct seeker seeker;
	uint64_t next;        /* where the last read ended */
	size_t expected;      /* the size of a read that was answered in full, and so is likely to come again */
	pthread_mutex_t lock; /* held briefly; guards the rest */
	VEC(struct parked) parked;
	struct fuse_pollhandle *notify;
	bool readable;
	bool first_left; /* the first of `parked` has been taken off */
};

static size_t open_streams;
static uint64_t replies;

size_t streams_open(uint64_t *progress)
{
	*progress = __atomic_load_n(&replies, __ATOMIC_RELAXED);
	return __atomic_load_n(&open_streams, __ATOMIC_RELAXED);
}

static struct stream_handle *stream_of(struct handle *handle)
{
	return CONTAINER_OF(handle, struct stream_handle, handle);
}

/* One reader's share of memory= is an eighth. */
static size_t within_share(size_t bytes)
{
	return max_u64(REACH_BYTES, min_u64(bytes, budget_limit() / 8));
}

static void log_failure(const struct stream_handle *file, int result)
{
	struct error err;

	if (result == -ENOMEM)
		resident_refusal(&err);
	else if (result == SEEKER_GONE)
		error_format(&err, ESPIPE, "a live file can be seeked back by only 1 MiB; read a snapshot's instead");
	else if (result == SEEKER_CHANGED)
		error_format(&err, ESTALE,
			     "a file that it takes names from has changed since it was opened; open it again");
	else if (result == -EFBIG)
		error_format(&err, EFBIG, "a live file this long has no size; read a snapshot's instead");
	else
		return;
	handle_log(&file->handle, &err);
}

/* Makes bytes ready at an offset. -EAGAIN if there is nothing more for now, -EBUSY if its time is up. */
static int fill(struct stream_handle *file, uint64_t offset, size_t wanted)
{
	struct seeker *seeker = &file->seeker;
	uint64_t deadline = now_ns() + SLICE_NS;
	bool heavy = file->job.pool == POOL_HEAVY;

	RANKED(node_rank(&file->handle.node));
	for (unsigned steps = 1; seeker_outlook(seeker, offset) > 0 && seeker_ready(seeker, offset) < wanted; steps++) {
		/*
		 * The first step also measures what no buffer asks for: libraries' memory, and chunks that readers pin.
		 */
		int result = steps == 1 ? resident_admit(0) : 0;

		if (result)
			seeker_fail(seeker, offset, result);
		else
			result = seeker_fill(seeker, offset, wanted);
		if (result == -EAGAIN)
			return result;
		if (result < 0)
			log_failure(file, result);
		if (seeker->sized)
			__atomic_store_n(&file->sizing.size, seeker->size, __ATOMIC_RELAXED);
		if ((heavy || steps % 64 == 0) && now_ns() > deadline)
			return -EBUSY;
	}
	return 0;
}

/* Does a slice of the work that a request needs. Returns as `fill` does. */
static int work_for(struct stream_handle *file, const struct parked *read)
{
	size_t held = read->effort != SIZE_IF_SMALL ? within_share(MOST_MEASURED_BYTES) : REACH_BYTES;

	if (!read->asks_size)
		return fill(file, read->offset, read->size + (read->size >= SPLIT_READ_BYTES));
	if (file->seeker.sized)
		return 0;
	if (seeker_made(&file->seeker) <= held) {
		int result = fill(file, file->seeker.position, held + 1 - file->seeker.position);

		if (result)
			return result;
	}
	return file->frozen && read->effort != SIZE_IF_SMALL ? fill(file, UINT64_MAX, 1) : 0;
}

/* A frozen file's reads are whole, as on a disk: tac, dd and mmap take a short one for the end. */
static bool can_answer(const struct stream_handle *file, const struct parked *read, int result)
{
	size_t ready = seeker_ready(&file->seeker, read->offset);

	if (read->asks_size)
		return !result || (result == -EAGAIN && !file->frozen);
	return seeker_outlook(&file->seeker, read->offset) <= 0 || ready >= read->size ||
	       (ready && !(file->frozen && result == -EBUSY));
}

static void on_interrupt(fuse_req_t request, void *data)
{
	(void)request;
	job_post(data);
}

static void reply_data(struct stream_handle *file, const struct parked *read)
{
	struct iovec vectors[MAX_VECTORS];
	size_t size = read->size, ready = seeker_ready(&file->seeker, read->offset);
	int outlook = seeker_outlook(&file->seeker, read->offset), count;

	if (!ready && outlook < 0) {
		if (outlook == SEEKER_GONE)
			log_failure(file, outlook);
		fuse_reply_err(read->request, -outlook);
		return;
	}
	/*
	 * After a full reply the kernel asks for the next part of a large read. If there is no more data, the reader
	 * would then block without seeing these bytes, so the reply is made short.
	 */
	if (!file->frozen && size >= SPLIT_READ_BYTES && ready == size && outlook > 0)
		size--;
	count = seeker_peek(&file->seeker, read->offset, &size, vectors, MAX_VECTORS);
	/* A reader that was killed never got the bytes, and another may share its descriptor. */
	if (!fuse_reply_iov(read->request, vectors, count)) {
		file->next = read->offset + size;
		seeker_pass(&file->seeker, size ? file->next : 0);
	}
	file->expected = size + 1 >= read->size ? read->size : 0;
	__atomic_fetch_add(&replies, 1, __ATOMIC_RELAXED);
}

static void reply_measured(struct stream_handle *file, const struct parked *question, int result)
{
	const struct seeker *seeker = &file->seeker;

	file->expected = 0;
	if (seeker->sized) {
		/* The kernel ignores our answer to a SEEK_END if it has had another, to a stat, since it asked. */
		if (question->effort == SIZE_FOR_SEEK)
			session_extend_file(file->status.st_ino, seeker->size);
		reply_size(question->request, &file->status, seeker->size);
	} else if (question->effort == SIZE_IF_SMALL) {
		reply_size(question->request, &file->status, 0);
	} else if (result == -EAGAIN) {
		reply_size(question->request, &file->status, seeker_made(seeker));
	} else if (seeker->end < 0) {
		fuse_reply_err(question->request, -seeker->end);
	} else {
		log_failure(file, -EFBIG);
		fuse_reply_err(question->request, EFBIG);
	}
}

/* Takes a read off the list, which makes it the caller's to answer. Needs `lock`. */
static struct parked unpark(struct stream_handle *file, size_t index)
{
	struct parked read = file->parked.items[index];

	vec_remove(&file->parked, index, 1);
	file->first_left |= !index;
	/* This also waits for a callback that is under way. */
	fuse_req_interrupt_func(read.request, NULL, NULL);
	return read;
}

static void answer_interrupted(struct job *job)
{
	struct stream_handle *file = CONTAINER_OF(job, struct stream_handle, interrupt);

	GUARD(&file->lock);
	for (size_t i = file->parked.count; i--;) {
		const struct parked *read = &file->parked.items[i];

		if (!fuse_req_interrupted(read->request))
			continue;
		/* No program expects its routine fstat to fail for a signal. */
		if (read->asks_size && read->effort == SIZE_IF_SMALL)
			reply_size(unpark(file, i).request, &file->status, 0);
		else
			fuse_reply_err(unpark(file, i).request, EINTR);
	}
}

/* The first that is parked. A raw stream goes on from where it is, whatever the kernel has counted. Needs `lock`. */
static struct parked first_parked(const struct stream_handle *file)
{
	struct parked read = file->parked.items[0];

	read.offset = file->raw ? file->next : read.offset;
	return read;
}

static void serve_reads(struct stream_handle *file)
{
	int result = 0;

	GUARD(&file->lock);
	while (file->parked.count) {
		struct parked read = first_parked(file);

		file->readable = false;
		file->first_left = false;
		pthread_mutex_unlock(&file->lock);
		result = work_for(file, &read);
		pthread_mutex_lock(&file->lock);
		/* A signal may have taken that read away meanwhile. Then the next one gets the data. */
		if (file->first_left)
			continue;
		if (!can_answer(file, &read, result))
			break;
		unpark(file, 0);
		pthread_mutex_unlock(&file->lock);
		if (read.asks_size)
			reply_measured(file, &read, result);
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
	if (polled && fill(file, file->next, 1) == -EBUSY)
		job_post(&file->job);
	GUARD(&file->lock);
	file->readable = seeker_ready(&file->seeker, file->next) || seeker_outlook(&file->seeker, file->next) <= 0;
	if (file->readable)
		poll_wake(&file->notify);
}

static bool has_parked(struct stream_handle *file)
{
	GUARD(&file->lock);
	return file->parked.count;
}

/* Decodes on while the reader takes what there is. Small reads are meanwhile answered by the thread that gets them. */
static void decode_ahead(struct stream_handle *file)
{
	struct seeker *seeker = &file->seeker;
	uint64_t deadline = now_ns() + SLICE_NS;

	ACTING_FOR(&file->handle.user);
	while (file->expected && !has_parked(file) && now_ns() < deadline) {
		size_t ready = seeker_ready(seeker, file->next);

		seeker_pass_ahead(seeker, file->next, DECODE_AHEAD_BYTES);
		if (ready > max_u64(file->expected, DECODE_AHEAD_BYTES) || seeker_outlook(seeker, file->next) <= 0 ||
		    fill(file, file->next, ready + DECODE_STEP_BYTES))
			break;
	}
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
	const struct seeker *seeker = &file->seeker;
	bool enough;

	/* The lock is mostly held for a copy. Closing a decoder can take long, and only a parked read heeds signals. */
	if (file->job.pool != POOL_HEAVY || file->raw || !mutex_lock_within(&file->serving, NS_PER_MS))
		return false;
	enough = !has_parked(file) && seeker_ready(seeker, read->offset) > read->size;
	if (enough)
		reply_data(file, read);
	if (enough && !seeker->filling && seeker_outlook(seeker, file->next) > 0 &&
	    seeker_ready(seeker, file->next) < DECODE_AHEAD_BYTES / 2)
		job_post(&file->job);
	pthread_mutex_unlock(&file->serving);
	return enough;
}

/* Answers with ENOMEM if it fails. */
static bool park(struct stream_handle *file, const struct parked *read)
{
	GUARD(&file->lock);
	if (!vec_push(&file->parked, *read)) {
		fuse_reply_err(read->request, ENOMEM);
		return false;
	}
	fuse_req_interrupt_func(read->request, on_interrupt, &file->interrupt);
	return true;
}

static void stream_read(struct handle *handle, fuse_req_t request, size_t size, uint64_t offset, bool nonblocking)
{
	struct stream_handle *file = stream_of(handle);
	struct parked read = { request, offset, size, .nonblocking = nonblocking };

	__atomic_store_n(&file->sizing.has_read, true, __ATOMIC_RELAXED);
	HOLDING_WAKEUPS(); /* as in serve_raw */
	GUARD(file->job.pool == POOL_HEAVY ? &file->entering : &file->serving);
	if (!answer_from_decoded(file, &read) && park(file, &read))
		serve_soon(file, false);
}

struct size_state *stream_size_state(struct handle *handle)
{
	return &stream_of(handle)->sizing;
}

void stream_measure(struct handle *handle, fuse_req_t request, const struct stat *status, enum size_effort effort)
{
	struct stream_handle *file = stream_of(handle);

	/* It never changes, and is read without a lock once a question has been parked. */
	if (!file->status.st_ino)
		file->status = *status;
	if (park(file, &(struct parked){ request, .asks_size = true, .effort = effort }))
		job_post(&file->job);
}

static unsigned stream_poll(struct handle *handle, struct fuse_pollhandle *notify)
{
	struct stream_handle *file = stream_of(handle);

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
	/* A stat by name does not keep the file open. */
	for (size_t i = file->parked.count; i--;)
		if (file->parked.items[i].asks_size)
			reply_size(unpark(file, i).request, &file->status, 0);
	seeker_fini(&file->seeker);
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
	job_release(&stream_of(handle)->job);
}

static struct stream *reopen(struct seeker *seeker)
{
	struct stream_handle *file = CONTAINER_OF(seeker, struct stream_handle, seeker);

	return node_open_stream(&file->handle.node, &file->job);
}

int stream_handle_open(struct node *node, fuse_req_t request, struct handle **handle, struct error *err)
{
	static const struct handle_ops ops = { .read = stream_read, .poll = stream_poll, .release = stream_release };
	struct stream_handle *file;
	struct stream *stream;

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
					.sizing = { .opener = fuse_req_ctx(request)->pid,
						    .uid = fuse_req_ctx(request)->uid },
					.raw = !node_is_seekable_stream(node),
					.frozen = scene_kind(node->scene) != SCENE_LIVE };
	stream = node_open_stream(node, &file->job);
	if (!stream) {
		free(file);
		return error_oom(err);
	}
	file->seeker = (struct seeker){ stream,
					file->frozen ? reopen : NULL,
					file->raw ? 0 : REACH_BYTES + DECODE_AHEAD_BYTES,
					within_share(MOST_REACH_BYTES),
					.end = 1,
					.lock = stream->heavy ? &file->serving : NULL };
	file->job.pool = stream->heavy ? POOL_HEAVY : POOL_PROMPT;
	file->job.patient = true;
	file->readable = stream_pending(stream);
	__atomic_fetch_add(&open_streams, 1, __ATOMIC_RELAXED);
	handle_init(&file->handle, &ops, node);
	*handle = &file->handle;
	return 0;
}
