#include "backend/summary/profile.h"

#define MAX_NODES (1 << 21)
#define MAX_NAME_BYTES (128 * MIB)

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

bool profile_is_full(const struct profile *profile)
{
	return profile->nodes.count >= MAX_NODES || profile->frames.count >= MAX_NODES ||
	       profile->names.size >= MAX_NAME_BYTES;
}

uint32_t profile_frame_at(struct profile *profile, const struct location *location, const struct profile_frame *detail)
{
	uint64_t place[] = { location->kernel, detail->mapping, detail->address, detail->outer };
	uint64_t key = hash_text(location->symbol, hash_text(location->dso, hash_bytes(place, sizeof(place), 0)));
	struct map_slot *slot =
		(profile_is_full(profile) ? map_find(&profile->frame_of, key) : map_insert(&profile->frame_of, key));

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
	bool full = profile_is_full(profile);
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

void profile_init(struct profile *profile)
{
	profile->recent = calloc(1 << RECENT_STEP_BITS, sizeof(*profile->recent));
	profile->failed = !profile->recent;
	buf_char(&profile->names, 0);
	add_frame(profile, &(struct location){ .symbol = "all" }, (struct profile_frame){ 0 });
	profile->failed |= !vec_push(&profile->nodes, (struct profile_node){ 0 });
}

void profile_fini(struct profile *profile)
{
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
}
