/* The files *.bin: a tracer's bytes and nothing else. */
#include "backend/export/export.h"
#include "backend/scene/contents.h"
#include "views.h"

struct raw_stream {
	struct stream stream;
	struct cursor *cursor;
	const struct tracer *tracer;
};

static int raw_fill(struct stream *stream, size_t wanted)
{
	struct raw_stream *raw = CONTAINER_OF(stream, struct raw_stream, stream);
	struct segment segment;
	int result = cursor_next(raw->cursor, &segment);

	(void)wanted;
	if (result <= 0)
		return result;
	/* A CPU with two tracers has both files, and only one is in use. */
	if (segment.kind == SEGMENT_AUX && capture_tracer(cursor_capture(raw->cursor)) == raw->tracer)
		stream_share(stream, segment.chunk, segment.data, segment.size);
	segment_fini(&segment);
	return 1;
}

static void raw_close(struct stream *stream)
{
	struct raw_stream *raw = CONTAINER_OF(stream, struct raw_stream, stream);

	cursor_close(raw->cursor);
	free(raw);
}

struct stream *raw_open(struct scene *scene, int cpu, const char *file, struct job *wake)
{
	struct raw_stream *raw = malloc(sizeof(*raw));

	if (!raw)
		return NULL;
	*raw = (struct raw_stream){ { .fill = raw_fill, .close = raw_close },
				    scene_cursor(scene, cpu, CURSOR_RAW, wake),
				    tracer_of_file(file) };
	if (raw->cursor)
		return &raw->stream;
	free(raw);
	return NULL;
}

int raw_blob(struct scene *scene, int cpu, const char *file, struct blob **blob)
{
	struct capture *capture = scene_capture(scene, cpu);
	int result;

	if (!capture_recording(capture))
		result = stream_to_blob(raw_open(scene, cpu, file, NULL), blob);
	else if (capture_tracer(capture) == tracer_of_file(file))
		result = export_recorded_trace(capture_recording(capture), cpu, blob);
	else
		result = text_to_blob(&(struct buf){ 0 }, blob);
	capture_put(capture);
	return result;
}
