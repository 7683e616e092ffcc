#include "backend/decode/merge.h"

#include "backend/decode/input.h"

#define STEPS_PER_FILL 2048

struct merge {
	struct stream stream;
	VEC(struct source *) sources;
};

static void source_free(struct source *source)
{
	buf_fini(&source->note);
	source->close(source);
}

static bool has_line(const struct source *source)
{
	return source->state == STEP_ROW || source->state == STEP_NOTE;
}

/*
 * Picks the source with the earliest row, and sets the time up to which no other source comes before it. A source that
 * is still looking for its next row goes first, since that row may be the earliest.
 */
static struct source *choose(const struct merge *merge, uint64_t *until_ns)
{
	struct source *first = NULL;

	*until_ns = UINT64_MAX;
	vec_each(each, &merge->sources) {
		struct source *source = *each;

		if (source->state == STEP_BUSY) {
			*until_ns = 0;
			return source;
		}
		if (!has_line(source))
			continue;
		if (first)
			*until_ns = min_u64(*until_ns, max_u64(source->time_ns, first->time_ns));
		if (!first || source->time_ns < first->time_ns)
			first = source;
	}
	return first;
}

static void take_line(struct source *source, struct buf *out)
{
	if (source->state == STEP_ROW) {
		if (!source->input || input_is_selected(source->input))
			source->print(source, out);
	} else {
		if (!source->input || !input_is_late(source->input))
			buf_append(out, &source->note);
		source->note.size = 0;
	}
}

/* Gives the number of steps taken. */
static unsigned run(struct source *source, uint64_t until_ns, unsigned most, struct buf *out)
{
	unsigned steps = 0;

	if (source->state == STEP_BUSY) {
		source->state = source->step(source);
		return 1;
	}
	for (; steps < most && source->state > 0 && source->time_ns <= until_ns; steps++) {
		if (has_line(source))
			take_line(source, out);
		source->state = source->step(source);
	}
	return steps;
}

/* Closes the sources that have ended, and retries those that were waiting for data. Returns the first error. */
static int review(struct merge *merge)
{
	for (size_t i = merge->sources.count; i-- > 0;) {
		struct source *source = merge->sources.items[i];

		if (source->state == -EAGAIN)
			source->state = source->step(source);
		if (source->state < 0 && source->state != -EAGAIN)
			return source->state;
		if (source->state == STEP_END) {
			source_free(source);
			vec_remove(&merge->sources, i, 1);
		}
	}
	return 0;
}

static int merge_fill(struct stream *stream, size_t wanted)
{
	struct merge *merge = CONTAINER_OF(stream, struct merge, stream);
	int error = review(merge);
	struct source *source;
	unsigned steps = 0;
	uint64_t until_ns;

	(void)wanted;
	if (error || !merge->sources.count)
		return error;
	while (steps < STEPS_PER_FILL && (source = choose(merge, &until_ns)))
		steps += run(source, until_ns, STEPS_PER_FILL - steps, &stream->text);
	return steps ? 1 : -EAGAIN;
}

static void merge_close(struct stream *stream)
{
	struct merge *merge = CONTAINER_OF(stream, struct merge, stream);

	vec_each(source, &merge->sources)
		source_free(*source);
	vec_fini(&merge->sources);
	free(merge);
}

struct stream *merge_open(const char *header)
{
	struct merge *merge = calloc(1, sizeof(*merge));

	if (!merge)
		return NULL;
	merge->stream = (struct stream){ .fill = merge_fill, .close = merge_close, .heavy = true };
	buf_str(&merge->stream.text, header);
	return &merge->stream;
}

void merge_add(struct stream *stream, struct source *source)
{
	struct merge *merge = CONTAINER_OF(stream, struct merge, stream);

	if (source && vec_push(&merge->sources, source)) {
		source->state = STEP_BUSY;
		return;
	}
	if (source)
		source_free(source);
	stream->text.failed = true;
}
