#include "backend/summary/sites.h"

/* Past this the cache starts afresh. */
#define MAX_SITE_FRAMES (1 << 19)

/* This runs for every sample and instruction, where hashing byte by byte is too slow. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

struct sites sites_of(struct profile *profile, const struct stack_source *source, uint32_t pid, uint64_t reader)
{
	const struct space *own = tasks_space(source->tasks, pid), *kernel = tasks_space(source->tasks, NO_PID);
	uint64_t key = mix(mix(mix(1, reader << 1), own ? own->version : 0), kernel ? kernel->version : 0);

	return (struct sites){ profile, *source, pid, { mix(key, 0), mix(key, 1) } };
}

struct sites sites_of_trace(struct profile *profile, const struct trace_walk *walk)
{
	const struct stack_source source = { profile->scope.capture, input_names(walk->input)->symbols,
					     input_tasks(walk->input) };

	return sites_of(profile, &source, input_stamp(walk->input).pid, walk->turn);
}

/* Sets the frame's mapping and addresses. */
static void place_frame(const struct sites *sites, uint64_t address, struct profile_frame *frame)
{
	struct profile *profile = sites->profile;
	struct code_place place;
	const struct mapping *mapping;
	struct map_slot *slot;

	profile->failed |= symbols_place(sites->source.symbols, sites->source.tasks, sites->pid, address, &place) < 0;
	frame->address = address;
	frame->file_address = place.address;
	mapping = place.mapping;
	if (!mapping)
		return;

	uint64_t parts[] = { mapping->file->key, mapping->offset, mapping->end - mapping->start,
			     place.in_file ? 0 : mapping->start };

	slot = map_insert(&profile->mapping_of, hash_bytes(parts, sizeof(parts), 0));
	if (slot && !slot->number &&
	    vec_push(&profile->mappings,
		     (struct profile_mapping){ mapping->start, mapping->end, mapping->offset,
					       profile_intern(profile, mapping->file->path), place.build_id }))
		slot->number = profile->mappings.count;
	if (!slot || !slot->number) {
		profile->failed = true;
		return;
	}
	frame->mapping = (uint32_t)slot->number;
	frame->address += profile->mappings.items[frame->mapping - 1].start - mapping->start;
}

static void keep(struct profile *profile, uint32_t frame)
{
	profile->failed |= !vec_push(&profile->site_frames, frame);
}

/* An instruction is one frame, which leads to those around it. Otherwise each inlined function is a frame. */
static void add_source(const struct sites *sites, uint64_t address, bool kernel)
{
	struct profile *profile = sites->profile;
	struct profile_frame detail = { 0 };
	struct code_source source;

	if (profile->format->addresses)
		place_frame(sites, address, &detail);
	profile->failed |= symbols_source(sites->source.symbols, sites->source.tasks, sites->pid, address, &source) < 0;
	for (size_t i = source.count; i-- > 0;) {
		struct location location = { source.frames[i].function, source.location.dso, .kernel = kernel };

		if (!profile->format->addresses) {
			keep(profile, profile_frame(profile, &location));
			continue;
		}
		detail.file = profile_intern(profile, source.frames[i].file);
		detail.line = source.frames[i].line;
		detail.outer = profile_frame_at(profile, &location, &detail);
		if (!i || !detail.outer) {
			keep(profile, detail.outer);
			return;
		}
	}
}

/* Appends the address's frames to `site_frames`, outermost first. Returns whether the answer may be kept. */
static bool add_site(const struct sites *sites, const struct frame *frame)
{
	struct profile *profile = sites->profile;
	struct location location;

	profile->failed |= frame_locate(&sites->source, sites->pid, frame, &location) < 0;
	location.kernel = frame->kernel;
	/* The line of a return address is that of the call before it. */
	if (profile->format->addresses || profile->scope.selection.inlines)
		add_source(sites, frame->address - (frame->after_call && location.start < frame->address),
			   frame->kernel);
	else
		keep(profile, profile_frame(profile, &location));
	keep(profile, 0);
	return !location.provisional;
}

/* `recent` is filled in if the step will always lead to the same node. */
static uint32_t descend(const struct sites *sites, uint32_t parent, const struct frame *frame, uint64_t key,
			struct profile_step *recent)
{
	struct profile *profile = sites->profile;
	const struct map_slot *slot = map_find(&profile->site_of, key);
	uint64_t errors = profile->scope.errors;
	uint32_t node = parent;
	size_t at = slot ? slot->number : 0;

	if (!slot) {
		if (profile->site_frames.count >= MAX_SITE_FRAMES) {
			map_fini(&profile->site_of);
			profile->site_of = (struct map){ 0 };
			profile->site_frames.count = 0;
		}
		at = profile->site_frames.count;
		if (add_site(sites, frame))
			profile->failed |= !map_set_number(&profile->site_of, key, at);
	}
	if (profile->failed)
		return parent;
	/* The first frame is 0 if the profile is full, which profile_frame_child counts as an error. */
	do
		node = profile_frame_child(profile, node, profile->site_frames.items[at]);
	while (profile->site_frames.items[at] && profile->site_frames.items[++at]);
	if (slot && errors == profile->scope.errors)
		*recent = (struct profile_step){ key, parent, node };
	return node;
}

uint32_t sites_descend(const struct sites *sites, uint32_t parent, const struct frame *frame)
{
	uint64_t key = sites->keys[frame->after_call] + frame->address;
	struct profile_step *recent =
		&sites->profile->recent[mix(key, (uint64_t)parent << 32) >> (64 - RECENT_STEP_BITS)];

	if (recent->node && recent->site == key && recent->parent == parent)
		return recent->node;
	return descend(sites, parent, frame, key, recent);
}
