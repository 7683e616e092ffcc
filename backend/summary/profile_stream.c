/* Builds a profile from the source that fits the capture, a step at a time, and then writes it. */
#include "backend/summary/profile.h"

#define MAX_WRITE_BYTES MIB

struct profile_stream {
	struct stream stream;
	struct profile profile;
	struct profile_source *source;
	struct profile_writer *writer;
	bool begun;
};

static struct profile_source *source_new(struct profile *profile)
{
	if (profile->scope.selection.event)
		return profile_from_samples(profile);
	if (!profile->scope.decoder->knows_calls)
		return profile_from_operations(profile);
	return profile->format->leaves_only ? profile_from_parts(profile) : profile_from_calls(profile);
}

static int begin(struct profile_stream *summary)
{
	struct profile *profile = &summary->profile;
	int result = scope_settle(&profile->scope);

	if (result)
		return result;
	summary->begun = true;
	if (profile->scope.selection.event || profile->scope.decoder) {
		summary->source = source_new(profile);
		profile->failed |= !summary->source;
	}
	return 1;
}

/* The source has chosen the usual measures, and `weight=` overrides them. */
static void apply_weight(struct profile *profile)
{
	enum weight_kind weight = profile->scope.selection.weight;

	if (weight == WEIGHT_COUNT)
		profile->measure = MEASURE_COUNT;
	else if (weight == WEIGHT_INSTRUCTIONS)
		profile->measure = MEASURE_INSTRUCTIONS;
	if (weight != WEIGHT_USUAL)
		profile->folded_measure = profile->measure;
}

static int begin_writing(struct profile_stream *summary)
{
	struct profile *profile = &summary->profile;

	apply_weight(profile);
	if (profile->format->write) {
		profile->format->write(profile, &summary->stream.text);
		return 0;
	}
	summary->writer = profile->format->new_writer(profile);
	if (!summary->writer)
		return -ENOMEM;
	summary->stream.size = summary->writer->size;
	return 1;
}

static int profile_fill(struct stream *stream, size_t wanted)
{
	struct profile_stream *summary = CONTAINER_OF(stream, struct profile_stream, stream);
	struct profile *profile = &summary->profile;
	int result = 0;

	if (profile->failed)
		return -ENOMEM;
	if (summary->writer)
		return summary->writer->write(summary->writer, min_u64(wanted, MAX_WRITE_BYTES), &stream->text);
	if (!summary->begun)
		result = begin(summary);
	else if (summary->source)
		result = summary->source->step(summary->source, profile);
	if (profile->failed)
		return -ENOMEM;
	return result ?: begin_writing(summary);
}

static void profile_close(struct stream *stream)
{
	struct profile_stream *summary = CONTAINER_OF(stream, struct profile_stream, stream);
	struct profile *profile = &summary->profile;

	if (summary->source)
		summary->source->free(summary->source);
	if (summary->writer)
		summary->writer->free(summary->writer);
	scope_fini(&profile->scope);
	profile_fini(profile);
	free(summary);
}

struct stream *profile_open(struct scene *scene, const struct selection *selection, const struct profile_format *format)
{
	struct profile_stream *summary = malloc(sizeof(*summary));
	struct profile *profile = summary ? &summary->profile : NULL;

	if (!summary)
		return NULL;
	*summary = (struct profile_stream){
		{ .fill = profile_fill, .close = profile_close, .heavy = true },
		.profile = { .format = format, .subject = "nothing", .count_unit = "samples", .weight_unit = "count" }
	};
	scope_init(&profile->scope, scene, selection);
	profile_init(profile);
	return &summary->stream;
}
