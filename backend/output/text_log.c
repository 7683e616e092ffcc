#include "backend/output/text_log.h"

#include <inttypes.h>

/* Offsets count from the log's first byte ever. */
struct text_log {
	int refs;
	pthread_mutex_t lock;
	const char *header;
	struct buf text;
	size_t limit;
	uint64_t base, floor;
	bool running;
	uint64_t stops, stop_offset;
	struct waiter *waiters;
};

struct log_reader {
	struct stream stream;
	struct text_log *log;
	uint64_t position, stops, end;
	struct waiter waiter;
};

struct text_log *text_log_new(const char *header, size_t limit)
{
	struct text_log *log = malloc(sizeof(*log));

	if (log)
		*log = (struct text_log){ 1, PTHREAD_MUTEX_INITIALIZER, header, .limit = limit, .running = true };
	return log;
}

struct text_log *text_log_get(struct text_log *log)
{
	ref_take(&log->refs);
	return log;
}

void text_log_put(struct text_log *log)
{
	if (!log || !ref_drop(&log->refs))
		return;

	buf_fini(&log->text);
	free(log);
}

static uint64_t end_of(const struct text_log *log)
{
	return log->base + log->text.size;
}

static void add_from(const struct text_log *log, uint64_t from, uint64_t to, struct buf *out)
{
	if (to > from)
		buf_add(out, log->text.data + (from - log->base), to - from);
}

static void text_log_read(struct text_log *log, struct buf *out)
{
	GUARD(&log->lock);
	add_from(log, max_u64(log->floor, log->base), end_of(log), out);
}

uint64_t text_log_bytes(struct text_log *log)
{
	GUARD(&log->lock);
	return end_of(log) - max_u64(log->floor, log->base);
}

struct text_log *text_log_copy(struct text_log *log)
{
	struct text_log *copy = text_log_new(log->header, log->limit);

	if (!copy)
		return NULL;
	copy->running = false;
	text_log_read(log, &copy->text);

	if (!copy->text.failed)
		return copy;
	text_log_put(copy);
	return NULL;
}

void text_log_add(struct text_log *log, const struct buf *lines)
{
	GUARD(&log->lock);

	if (log->text.size > 1 && log->text.size + lines->size > log->limit) {
		const char *cut = rawmemchr(log->text.data + log->text.size / 2, '\n');
		size_t dropped = (size_t)(cut + 1 - log->text.data);

		memmove(log->text.data, cut + 1, log->text.size - dropped);
		log->text.size -= dropped;
		log->base += dropped;
	}
	buf_add(&log->text, lines->data, lines->failed ? 0 : lines->size);

	waiters_wake(&log->waiters);
}

void text_log_clear(struct text_log *log)
{
	GUARD(&log->lock);
	log->floor = end_of(log);
}

void text_log_set_running(struct text_log *log, bool running, bool end_readers)
{
	GUARD(&log->lock);
	log->running = running;
	if (running || !end_readers)
		return;
	log->stops++;
	log->stop_offset = end_of(log);
	waiters_wake(&log->waiters);
}

static int reader_fill(struct stream *stream, size_t wanted)
{
	struct log_reader *reader = CONTAINER_OF(stream, struct log_reader, stream);
	struct text_log *log = reader->log;
	uint64_t to;

	(void)wanted;
	GUARD(&log->lock);
	if (reader->stops != log->stops)
		reader->end = min_u64(reader->end, log->stop_offset);
	if (reader->position < log->base) {
		buf_printf(&stream->text, "# overrun: this reader missed %" PRIu64 " bytes\n",
			   log->base - reader->position);
		reader->position = log->base;
		return 1;
	}
	to = min_u64(reader->end, end_of(log));
	if (reader->position < to) {
		add_from(log, reader->position, to, &stream->text);
		reader->position = to;
		return 1;
	}
	if (reader->position >= reader->end)
		return 0;
	waiter_add(&log->waiters, &reader->waiter);
	return -EAGAIN;
}

static void reader_close(struct stream *stream)
{
	struct log_reader *reader = CONTAINER_OF(stream, struct log_reader, stream);

	pthread_mutex_lock(&reader->log->lock);
	waiter_remove(&reader->log->waiters, &reader->waiter);
	pthread_mutex_unlock(&reader->log->lock);
	text_log_put(reader->log);
	free(reader);
}

struct stream *text_log_open(struct text_log *log, struct job *wake)
{
	struct log_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return NULL;
	GUARD(&log->lock);
	*reader = (struct log_reader){ .stream = { .fill = reader_fill, .close = reader_close },
				       .log = text_log_get(log),
				       .position = max_u64(log->floor, log->base),
				       .stops = log->stops,
				       .end = log->running ? UINT64_MAX : end_of(log),
				       .waiter.job = wake };
	buf_str(&reader->stream.text, log->header);
	return &reader->stream;
}
