/* The pipe format, which a live perf.data has: everything is a record, and nothing refers ahead. */
#include "backend/export/writer.h"

#define UNKNOWN_SOFTWARE_EVENT 0xffff

static void pipe_begin(struct buf *out)
{
	buf_str(out, PERF_MAGIC);
	buf_u64(out, 16);
}

static void add_name(const struct declared_event *event, uint64_t id, struct buf *out)
{
	size_t start = record_begin(out, RECORD_EVENT_UPDATE);

	buf_u64(out, EVENT_UPDATE_NAME);
	buf_u64(out, id);
	event_name_write(event, out);
	record_end(out, start);
}

static void add_event(const struct declared_event *event, uint64_t id, bool has_format, struct buf *out)
{
	size_t start = record_begin(out, RECORD_ATTR);
	union attr attr = event->attr;

	/*
	 * perf crashes on a tracepoint without a format. As another kind, it keeps its name and loses only its fields.
	 */
	if (event->tracepoint && !has_format) {
		attr.pe.type = PERF_TYPE_SOFTWARE;
		attr.pe.config = UNKNOWN_SOFTWARE_EVENT;
	}
	buf_add(out, &attr, attr.pe.size);
	/*
	 * Twice, since perf 6.3 looks for ids after an attr of the size that it was built with, a word more than ours.
	 */
	buf_u64(out, id);
	buf_u64(out, id);
	record_end(out, start);
	add_name(event, id, out);
}

static void add_features(struct capture *capture, struct buf *out)
{
	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		size_t start = record_begin(out, RECORD_FEATURE);

		buf_u64(out, (uint64_t)feature);
		/* The events have their own records here. */
		if (feature != FEATURE_EVENT_DESC && feature_write(capture, feature, out) &&
		    out->size - start < UINT16_MAX - 8)
			record_end(out, start);
		else
			out->size = start;
	}
}

static void add_tracing_data(struct capture *capture, size_t count, struct buf *out)
{
	SCOPED_BUF(data);
	size_t start;

	if (!tracing_data_write(capture, count, &data))
		return;
	buf_fill(&data, 0, -data.size % 8);
	start = record_begin(out, RECORD_TRACING_DATA);
	buf_u32(out, (uint32_t)data.size);
	record_end(out, start);
	buf_append(out, &data);
}

void pipe_describe(struct capture *capture, struct buf *out)
{
	size_t count = capture_event_count(capture);

	pipe_begin(out);
	for (size_t i = 0; i < count; i++)
		add_name(capture_event(capture, i), i + 1, out);
	add_features(capture, out);
	add_tracing_data(capture, count, out);
}

static void pipe_declare(struct capture *capture, size_t first, size_t count, struct buf *out)
{
	bool formats_sent = false;

	/* perf takes tracepoint formats only once in a stream. */
	for (size_t i = 0; i < first; i++)
		formats_sent |= capture_event(capture, i)->tracepoint != NULL;
	for (size_t i = first; i < first + count; i++)
		add_event(capture_event(capture, i), i + 1, !formats_sent, out);
	if (!first)
		add_features(capture, out);
	if (!formats_sent)
		add_tracing_data(capture, first + count, out);
	for (size_t i = first; i < first + count; i++)
		buf_append(out, &capture_event(capture, i)->trace_info);
}

struct pipe_stream {
	struct stream stream;
	struct cursor *cursor;
	struct body body;
	bool begun;
};

static int pipe_fill(struct stream *stream, size_t wanted)
{
	struct pipe_stream *pipe = CONTAINER_OF(stream, struct pipe_stream, stream);
	struct segment segment;
	int result = cursor_next(pipe->cursor, &segment);

	(void)wanted;
	/* Not before there is a capture: until then a read waits, and poll() is quiet. */
	if (result >= 0 && !pipe->begun) {
		pipe_begin(&stream->text);
		pipe->begun = true;
	}
	if (result <= 0)
		return result;
	if (segment.kind == SEGMENT_EVENTS)
		pipe_declare(pipe->body.capture, segment.offset, segment.count, &stream->text);
	body_add(&pipe->body, &segment, stream);
	return 1;
}

static void pipe_close(struct stream *stream)
{
	struct pipe_stream *pipe = CONTAINER_OF(stream, struct pipe_stream, stream);

	body_fini(&pipe->body);
	cursor_close(pipe->cursor);
	free(pipe);
}

struct stream *export_pipe(struct cursor *cursor)
{
	struct pipe_stream *pipe = cursor ? calloc(1, sizeof(*pipe)) : NULL;

	if (!pipe) {
		cursor_close(cursor);
		return NULL;
	}
	cursor_tell_losses(cursor);
	pipe->cursor = cursor;
	pipe->stream = (struct stream){ .fill = pipe_fill, .close = pipe_close };
	pipe->body.capture = cursor_capture(pipe->cursor);
	return &pipe->stream;
}
