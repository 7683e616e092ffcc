#include "backend/spool/spooling.h"

#include "backend/perfdata/gap_note.h"
#include "backend/spool/context.h"
#include "backend/spool/folder.h"
#include "backend/spool/spool_file.h"
#include "error_log.h"

#include <inttypes.h>

#define RETRY_NS NS_PER_S
#define CHECK_NS (NS_PER_S / 10)
#define COMPRESSED_STEP (256 * KIB)

struct spool {
	struct job job;
	struct text_log *notices;
	/* Under the lock of all spools. */
	VEC(struct cursor *) cursors;
	bool finishing;
	uint64_t mark;
	/* The rest is the job's. */
	struct spool_folder folder;
	struct context context;
	struct spool_file file;
	struct spool_debt debt;
	bool open, has_data, lagging;
	uint64_t checked_ns; /* when the folder was last looked at */
	uint64_t least_size; /* however much it has to repeat, a file takes some data of its own */
	uint64_t retry_ns;
	int last_error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static VEC(struct spool *) spools;
static uint64_t last_mark;

static void report(struct spool *spool, int error)
{
	struct error err;

	spool->retry_ns = now_ns() + RETRY_NS;
	error_format(&err, error, "cannot write %s: %s; what is not written counts as an overrun in stats and gaps",
		     spool->folder.settings.name,
		     error == ENOENT ? "its file or the spool= folder was removed" : strerror(error));
	if (error != spool->last_error)
		error_log_add("spool", NULL, &err);
	spool->last_error = error;
}

static void end_file(struct spool *spool, struct capture *capture)
{
	char name[SPOOL_FILE_NAME_BYTES];
	uint64_t lost;
	SCOPED_BUF(line);
	int error;

	if (!spool->open)
		return;
	spool->open = spool->has_data = spool->lagging = false;
	error = -spool_file_end(&spool->file, &lost, &spool->debt);
	spool_folder_name(&spool->folder, spool->folder.number, name);
	spool_folder_settle(&spool->folder, spool->file.header.data.size);
	if (error) {
		capture_note_unwritten(
			capture, &(struct segment){ .cpu = ALL_CPUS, .size = (uint32_t)min_u64(lost, UINT32_MAX) });
		report(spool, error);
	}
	/* A new folder may already be there. */
	if (error == ENOENT)
		spool->retry_ns = 0;
	spool->last_error = error;
	buf_printf(&line, "%" PRIu64 "\tspool\t%s\n", now_ns(), name);
	if (spool->file.header.data.size)
		text_log_add(spool->notices, &line);
}

static void add_records(struct spool *spool, const struct buf *records)
{
	struct segment segment = { .chunk = chunk_copy(records->data, records->size),
				   .cpu = ALL_CPUS,
				   .size = (uint32_t)records->size };

	spool->file.out.text.failed |= records->failed || !segment.chunk;
	segment.data = segment.chunk ? segment.chunk->bytes : NULL;
	segment.size = segment.chunk ? segment.size : 0;
	spool_file_add(&spool->file, &segment);
}

static int create_file(struct spool *spool)
{
	int changed = spool_folder_refresh(&spool->folder);
	struct error err;

	if (changed > 0) {
		error_format(&err, ESTALE, "the spool= folder was replaced, and %s goes on in the new one",
			     spool->folder.settings.name);
		error_log_add("spool", NULL, &err);
	}
	return changed < 0 ? changed : spool_folder_create(&spool->folder);
}

static bool begin_file(struct spool *spool, struct capture *capture)
{
	SCOPED_BUF(context);
	int fd;

	if (now_ns() < spool->retry_ns)
		return false;
	fd = create_file(spool);
	if (fd < 0) {
		report(spool, -fd);
		return false;
	}
	spool_file_begin(&spool->file, fd, capture, spool->folder.settings.zstd);
	context_describe(&spool->context, capture_sideband_id(capture), &context);
	add_records(spool, &context);
	spool_file_pay(&spool->file, &spool->debt);
	spool->least_size = spool->file.sink.size + spool->folder.settings.size_bytes / 4;
	return spool->open = true;
}

static uint64_t room_in_file(const struct spool *spool)
{
	uint64_t limit = spool->folder.settings.size_bytes, reserve = spool->file.feature_bytes + SINK_BLOCK;

	limit = limit ? max_u64(limit - min_u64(limit, reserve), spool->least_size) : UINT64_MAX;
	return limit - min_u64(limit, spool->file.sink.size);
}

/* The first records of a segment: those that fit, and at least one. */
static struct segment cut_front(struct segment *segment, uint64_t room)
{
	struct segment front = *segment;

	if (segment->kind == SEGMENT_RECORDS && segment->size > room) {
		front.size = front.count = 0;
		do {
			front.count += !record_may_tell_loss(segment->data + front.size);
			front.size += record_header(segment->data + front.size).size;
		} while (front.size < segment->size &&
			 front.size + record_header(segment->data + front.size).size <= room);
	}
	segment->count -= front.count;
	segment->data += front.size;
	segment->size -= front.size;
	segment->offset += front.size;
	chunk_get(front.chunk);
	return front;
}

static void note_lag(struct spool *spool, const struct segment *segment)
{
	bool stalled =
		(segment->kind == SEGMENT_RECORDS || segment->kind == SEGMENT_AUX) && segment->stall_ns != NOT_STALLED;
	struct error err;

	if (spool->lagging || !(stalled || segment->kind == SEGMENT_OVERRUN))
		return;
	spool->lagging = true;
	error_format(&err, ENOBUFS, "the disk has fallen a whole backlog behind %s; stats and gaps count any loss",
		     spool->folder.settings.name);
	error_log_add("spool", NULL, &err);
}

static void write_data(struct spool *spool, struct capture *capture, struct segment *segment)
{
	while (segment->size) {
		uint64_t next = segment->kind == SEGMENT_RECORDS ? record_header(segment->data).size : segment->size;
		bool between_pieces = segment->kind != SEGMENT_AUX || segment->opens_piece;
		struct segment front;

		if (spool->open &&
		    (spool->file.sink.error || (between_pieces && spool->has_data && room_in_file(spool) < next)))
			end_file(spool, capture);
		if (!spool->open && !begin_file(spool, capture)) {
			capture_note_unwritten(capture, segment);
			spool_debt_add(&spool->debt, segment);
			return;
		}
		front = cut_front(segment,
				  min_u64(room_in_file(spool), spool->file.compressor ? COMPRESSED_STEP : UINT64_MAX));
		context_follow(&spool->context, &front, capture_tracer(capture));
		spool_file_add(&spool->file, &front);
		spool->has_data = true;
	}
}

static void owe(struct spool *spool, struct segment *segment)
{
	spool_debt_add(&spool->debt, segment);
	segment_fini(segment);
}

static void write_segment(struct spool *spool, struct capture *capture, struct segment *segment)
{
	note_lag(spool, segment);
	if (segment->kind == SEGMENT_RECORDS || segment->kind == SEGMENT_AUX) {
		write_data(spool, capture, segment);
		segment_fini(segment);
		return;
	}
	/* A file lists its events at its start. */
	if (segment->kind == SEGMENT_EVENTS)
		end_file(spool, capture);
	if (segment->kind == SEGMENT_OVERRUN && !spool->open)
		begin_file(spool, capture);
	context_follow(&spool->context, segment, false);
	if (spool->open)
		spool_file_add(&spool->file, segment);
	else
		owe(spool, segment);
}

/* Whether writes to the open file fail, or no longer arrive where the user looks for them. */
static bool is_in_trouble(struct spool *spool)
{
	bool due = now_ns() - spool->checked_ns >= CHECK_NS;

	if (due)
		spool->checked_ns = now_ns();
	return spool->file.sink.error ||
	       (due && (spool_file_is_gone(&spool->file) || spool_folder_is_stale(&spool->folder)));
}

/* Ends a run. If losses are still untold, they get a file of their own, without waiting for the next try. */
static void end_run(struct spool *spool, struct capture *capture)
{
	end_file(spool, capture);
	if (!spool_debt_is_owed(&spool->debt))
		return;
	spool->retry_ns = 0;
	if (begin_file(spool, capture))
		end_file(spool, capture);
}

/* True when the cursor has ended for good. */
static bool write_available(struct spool *spool, struct cursor *cursor)
{
	struct segment segment;
	bool ticked = false;
	int result;

	do {
		while ((result = cursor_next(cursor, &segment)) > 0) {
			ticked |= segment.kind == SEGMENT_TICK;
			write_segment(spool, cursor_capture(cursor), &segment);
		}
		if (result == -EAGAIN && spool->open)
			sink_flush(&spool->file.sink, ticked);
		if (result != -EAGAIN)
			end_run(spool, cursor_capture(cursor));
		else if (spool->open && is_in_trouble(spool))
			end_file(spool, cursor_capture(cursor));
	} while (!result && cursor_go_on(cursor));
	if (result < 0 && result != -EAGAIN)
		report(spool, -result);
	return result != -EAGAIN;
}

static void spool_run(struct job *job)
{
	struct spool *spool = CONTAINER_OF(job, struct spool, job);
	uint64_t mark;

	GUARD(&lock);
	mark = spool->mark;
	for (bool ended = true; ended && spool->cursors.count;) {
		struct cursor *cursor = spool->cursors.items[0];

		pthread_mutex_unlock(&lock);
		ended = write_available(spool, cursor);
		pthread_mutex_lock(&lock);
		if (ended) {
			vec_remove(&spool->cursors, 0, 1);
			cursor_close(cursor);
			context_fini(&spool->context);
		}
	}
	if (spool->finishing && !spool->cursors.count)
		job_release(job);
	else if (spool->mark == mark)
		spool->mark = 0;
	pthread_cond_broadcast(&progress);
}

static void spool_free(struct job *job)
{
	struct spool *spool = CONTAINER_OF(job, struct spool, job);

	spool_folder_close(&spool->folder);
	text_log_put(spool->notices);
	buf_fini(&spool->debt.losses);
	vec_fini(&spool->cursors);
	GUARD(&lock);
	for (size_t i = 0; i < spools.count; i++)
		if (spools.items[i] == spool)
			spools.items[i] = spools.items[--spools.count];
	free(spool);
	pthread_cond_broadcast(&progress);
}

int spool_new(const struct spool_settings *settings, struct text_log *notices, struct spool **made, struct error *err)
{
	struct spool *spool = calloc(1, sizeof(*spool));
	int result;

	if (!spool)
		return error_oom(err);
	spool->job = (struct job){ .run = spool_run, .released = spool_free };
	spool->notices = text_log_get(notices);
	result = spool_folder_open(&spool->folder, settings, err);
	pthread_mutex_lock(&lock);
	if (!result && !(vec_reserve(&spool->cursors, 1) && vec_push(&spools, spool)))
		result = error_oom(err);
	pthread_mutex_unlock(&lock);
	if (result)
		spool_free(&spool->job);
	else
		*made = spool;
	return result;
}

static void warn_of_overwriting(const struct spool *spool)
{
	SCOPED_BUF(line);

	buf_printf(&line,
		   "%" PRIu64 "\twarning\tin overwrite mode, spool %s writes only what is still retained at a stop\n",
		   now_ns(), spool->folder.settings.name);
	text_log_add(spool->notices, &line);
}

void spool_follow(struct spool *spool, struct capture *capture)
{
	struct cursor *cursor;
	struct error err;

	GUARD(&lock);
	if (spool->cursors.count && cursor_capture(*vec_last(&spool->cursors)) == capture)
		return;
	cursor = vec_reserve(&spool->cursors, 1) ? cursor_open(capture, ALL_CPUS, CURSOR_LASTING, &spool->job) : NULL;
	if (cursor) {
		cursor_tell_losses(cursor);
		if (capture_overwrites(capture))
			warn_of_overwriting(spool);
		spool->cursors.items[spool->cursors.count++] = cursor;
		job_post(&spool->job);
	} else {
		error_format(&err, ENOMEM, "out of memory, so this capture is not spooled until the next command");
		error_log_add("spool", NULL, &err);
	}
}

uint64_t spool_mark(struct spool *spool)
{
	GUARD(&lock);
	job_post(&spool->job);
	return spool->mark = ++last_mark;
}

uint64_t spool_finish(struct spool *spool)
{
	if (!spool)
		return 0;
	GUARD(&lock);
	spool->finishing = true;
	vec_each(cursor, &spool->cursors)
		cursor_end_here(*cursor);
	job_post(&spool->job);
	return spool->mark = ++last_mark;
}

static bool is_awaited(uint64_t mark)
{
	vec_each(spool, &spools)
		if (mark == EVERY_SPOOL || (*spool)->mark == mark)
			return true;
	return false;
}

void spools_await(uint64_t mark, uint64_t deadline_ns)
{
	GUARD(&lock);
	while (mark && is_awaited(mark) && cond_wait_until(&progress, &lock, deadline_ns))
		;
}
