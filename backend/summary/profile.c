#include "backend/summary/profile.h"

#define MAX_NODES (1 << 21)
#define MAX_NAME_BYTES (128 * MIB)

static uint32_t add_name(struct profile *profile, const char *name)
{
	uint32_t offset = (uint32_t)profile->names.size;

	buf_escaped(&profile->names, name, strlen(name), ";");
	buf_char(&profile->names, 0);
	return offset;
}

/* Without a symbol, the file's name in brackets, as flame graphs have it. */
static void add_frame(struct profile *profile, const struct location *location)
{
	const char *dso = location->dso ? location->dso : "", *base = strrchr(dso, '/') ? strrchr(dso, '/') + 1 : dso;
	struct profile_frame frame = { .dso = add_name(profile, dso), .kernel = location->kernel };
	SCOPED_BUF(name);

	if (location->symbol)
		buf_str(&name, location->symbol);
	else
		buf_printf(&name, base[0] == '[' ? "%s" : "[%s]", *base ? base : "unknown");
	frame.name = add_name(profile, buf_text(&name));
	profile->failed |= name.failed || profile->names.failed || !vec_push(&profile->frames, frame);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static bool is_full(const struct profile *profile)
{
	return profile->nodes.count >= MAX_NODES || profile->names.size >= MAX_NAME_BYTES;
}

uint32_t profile_frame(struct profile *profile, const struct location *location)
{
	uint64_t key = hash_text(location->symbol, hash_text(location->dso, location->kernel));
	struct map_slot *slot =
		(is_full(profile) ? map_find(&profile->frame_of, key) : map_insert(&profile->frame_of, key));

	if (slot && !slot->number) {
		add_frame(profile, location);
		slot->number = profile->failed ? 0 : profile->frames.count - 1;
	}
	return slot ? (uint32_t)slot->number : 0;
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

uint32_t profile_child(struct profile *profile, uint32_t parent, const struct location *location)
{
	return profile_frame_child(profile, parent, profile_frame(profile, location));
}

uint32_t profile_thread(struct profile *profile, const char *comm)
{
	return profile_child(profile, 0, &(struct location){ .symbol = comm && *comm ? comm : NULL });
}

struct profile_stream {
	struct stream stream;
	struct profile profile;
	struct profile_source *source;
	profile_writer write;
};

static int profile_fill(struct stream *stream, size_t wanted)
{
	struct profile_stream *summary = CONTAINER_OF(stream, struct profile_stream, stream);
	int result = summary->source ? summary->source->step(summary->source, &summary->profile) : 0;

	(void)wanted;
	if (summary->profile.failed)
		return -ENOMEM;
	if (!result)
		summary->write(&summary->profile, &stream->text);
	return result;
}

static void profile_close(struct stream *stream)
{
	struct profile_stream *summary = CONTAINER_OF(stream, struct profile_stream, stream);
	struct profile *profile = &summary->profile;

	if (summary->source)
		summary->source->free(summary->source);
	scope_fini(&profile->scope);
	buf_fini(&profile->names);
	vec_fini(&profile->frames);
	vec_fini(&profile->nodes);
	map_fini(&profile->frame_of);
	map_fini(&profile->child_of);
	free(summary);
}

struct stream *profile_open(struct scene *scene, const struct selection *selection, profile_writer write)
{
	struct profile_stream *summary = malloc(sizeof(*summary));
	struct profile *profile = summary ? &summary->profile : NULL;

	if (!summary)
		return NULL;
	*summary = (struct profile_stream){ { .fill = profile_fill, .close = profile_close, .heavy = true },
					    { .subject = "nothing", .count_unit = "samples", .weight_unit = "count" },
					    .write = write };
	scope_init(&profile->scope, scene, selection);
	add_frame(profile, &(struct location){ .symbol = "all" });
	profile->failed |= !vec_push(&profile->nodes, (struct profile_node){ 0 });
	if (profile->scope.selection.event || profile->scope.decoder) {
		summary->source = profile->scope.selection.event        ? profile_from_samples(profile)
				  : profile->scope.decoder->knows_calls ? profile_from_calls(profile)
									: profile_from_operations(profile);
		profile->failed |= !summary->source;
	}
	return &summary->stream;
}
