#include "backend/summary/profile.h"

#define MAX_NODES (1 << 21)
#define MAX_NAME_BYTES (128 * MIB)
#define MAX_WRITE_BYTES MIB

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static uint32_t add_name(struct profile *profile, const char *text, const char *extra)
{
	bool special = text && strpbrk(text, extra);
	struct map_slot *slot = text && *text ? map_insert(&profile->name_of, hash_text(text, special)) : NULL;

	if (slot && !slot->number) {
		slot->number = profile->names.size;
		buf_escaped(&profile->names, text, strlen(text), extra);
		buf_char(&profile->names, 0);
	}
	profile->failed |= profile->names.failed || (!slot && text && *text);
	return slot ? (uint32_t)slot->number : 0;
}

uint32_t profile_intern(struct profile *profile, const char *text)
{
	return add_name(profile, text, "");
}

void profile_name_location(const struct location *location, struct buf *out)
{
	const char *dso = location->dso ? location->dso : "", *base = strrchr(dso, '/') ? strrchr(dso, '/') + 1 : dso;

	if (location->symbol)
		buf_str(out, location->symbol);
	else
		buf_printf(out, base[0] == '[' ? "%s" : "[%s]", *base ? base : "unknown");
}

static void add_frame(struct profile *profile, const struct location *location, struct profile_frame frame)
{
	SCOPED_BUF(name);

	profile_name_location(location, &name);
	frame.name = add_name(profile, buf_text(&name), ";");
	frame.symbol = profile_intern(profile, location->symbol);
	frame.dso = profile_intern(profile, location->dso ?: "");
	frame.kernel = location->kernel;
	profile->failed |= name.failed || !vec_push(&profile->frames, frame);
}

static bool is_full(const struct profile *profile)
{
	return profile->nodes.count >= MAX_NODES || profile->frames.count >= MAX_NODES ||
	       profile->names.size >= MAX_NAME_BYTES;
}

uint32_t profile_frame_at(struct profile *profile, const struct location *location, const struct profile_frame *detail)
{
	uint64_t place[] = { location->kernel, detail->mapping, detail->address, detail->outer };
	uint64_t key = hash_text(location->symbol, hash_text(location->dso, hash_bytes(place, sizeof(place), 0)));
	struct map_slot *slot =
		(is_full(profile) ? map_find(&profile->frame_of, key) : map_insert(&profile->frame_of, key));

	if (slot && !slot->number) {
		add_frame(profile, location, *detail);
		slot->number = profile->failed ? 0 : profile->frames.count - 1;
	}
	return slot ? (uint32_t)slot->number : 0;
}

uint32_t profile_frame(struct profile *profile, const struct location *location)
{
	return profile_frame_at(profile, location, &(struct profile_frame){ 0 });
}

uint32_t profile_frame_child(struct profile *profile, uint32_t parent, uint32_t frame)
{
	uint64_t key = (uint64_t)parent << 32 | frame;
	bool full = is_full(profile);
	struct map_slot *slot = NULL;

	if (frame)
		slot = full ? map_find(&profile->child_of, key) : map_insert(&profile->child_of, key);
	if (slot && !slot->number &&
	    vec_push(&profile->nodes, (struct profile_node){ .parent = parent, .frame = frame }))
		slot->number = profile->nodes.count - 1;
	if (slot && slot->number && !profile->failed)
		return (uint32_t)slot->number;
	profile->failed |= !full;
	profile->scope.errors += full;
	return parent;
}

uint32_t profile_thread(struct profile *profile, const char *comm)
{
	const struct location name = { .symbol = comm && *comm ? comm : NULL };

	if (profile->format->leaves_only)
		return 0;
	return profile_frame_child(profile, 0, profile_frame(profile, &name));
}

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
	return profile->format->leaves_only ? profile_from_instructions(profile) : profile_from_calls(profile);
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
	buf_fini(&profile->names);
	vec_fini(&profile->frames);
	vec_fini(&profile->nodes);
	vec_fini(&profile->mappings);
	free(profile->recent);
	vec_fini(&profile->site_frames);
	map_fini(&profile->name_of);
	map_fini(&profile->mapping_of);
	map_fini(&profile->site_of);
	map_fini(&profile->frame_of);
	map_fini(&profile->child_of);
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
	profile->recent = calloc(1 << RECENT_STEP_BITS, sizeof(*profile->recent));
	profile->failed = !profile->recent;
	buf_char(&profile->names, 0);
	add_frame(profile, &(struct location){ .symbol = "all" }, (struct profile_frame){ 0 });
	profile->failed |= !vec_push(&profile->nodes, (struct profile_node){ 0 });
	return &summary->stream;
}
