/* Adds one profile to another. Each numbers its own texts, mappings, frames and nodes, so all four are translated. */
#include "backend/summary/profile.h"

typedef VEC(uint32_t) number_list;

struct merging {
	struct profile *profile;
	const struct profile *part;
	number_list mappings, frames, nodes; /* the profile's numbers, by the part's */
};

static void add_number(struct merging *merging, number_list *list, uint64_t number)
{
	merging->profile->failed |= !vec_push(list, (uint32_t)number);
}

/* The text has been escaped already. */
static uint32_t copy_text(struct merging *merging, uint32_t offset)
{
	struct profile *profile = merging->profile;
	const char *text = profile_text(merging->part, offset);
	size_t size = strlen(text);
	struct map_slot *slot = size ? map_insert(&profile->name_of, hash_bytes(text, size, 0)) : NULL;

	if (slot && !slot->number) {
		slot->number = profile->names.size;
		buf_add(&profile->names, text, size + 1);
	}
	profile->failed |= profile->names.failed || (size && !slot);
	return slot ? (uint32_t)slot->number : 0;
}

/* Their keys hold no numbers of the part's own, and lie in the order of the mappings. */
static void copy_mappings(struct merging *merging)
{
	struct profile *profile = merging->profile;

	add_number(merging, &merging->mappings, 0);
	map_each(known, &merging->part->mapping_of) {
		struct profile_mapping mapping = merging->part->mappings.items[known->number - 1];
		struct map_slot *slot = map_insert(&profile->mapping_of, known->key);

		mapping.path = copy_text(merging, mapping.path);
		if (slot && !slot->number && vec_push(&profile->mappings, mapping))
			slot->number = profile->mappings.count;
		profile->failed |= !slot || !slot->number;
		add_number(merging, &merging->mappings, slot ? slot->number : 0);
	}
}

/* Gives 0 if there is no room for another. */
static uint32_t copy_frame(struct merging *merging, struct profile_frame frame)
{
	struct profile *profile = merging->profile;
	uint32_t mapping = merging->mappings.items[frame.mapping];
	struct map_slot *slot;

	if (mapping)
		frame.address += profile->mappings.items[mapping - 1].start -
				 merging->part->mappings.items[frame.mapping - 1].start;
	frame.mapping = mapping;
	frame.outer = merging->frames.items[frame.outer];
	frame.name = copy_text(merging, frame.name);
	frame.symbol = copy_text(merging, frame.symbol);
	frame.dso = copy_text(merging, frame.dso);
	frame.file = copy_text(merging, frame.file);

	uint64_t facts[] = { frame.symbol, frame.dso, frame.kernel, frame.mapping, frame.address, frame.outer };
	uint64_t key = hash_bytes(facts, sizeof(facts), 0);

	if (profile_is_full(profile))
		slot = map_find(&profile->frame_of, key);
	else if ((slot = map_insert(&profile->frame_of, key)) && !slot->number && vec_push(&profile->frames, frame))
		slot->number = profile->frames.count - 1;
	else
		profile->failed |= !slot || !slot->number;
	return slot ? (uint32_t)slot->number : 0;
}

/* A frame comes after the one that it was inlined into, and a node after its parent. */
static void copy_frames_and_nodes(struct merging *merging)
{
	struct profile *profile = merging->profile;
	const struct profile *part = merging->part;

	for (size_t i = 0; i < part->frames.count && !profile->failed; i++)
		add_number(merging, &merging->frames, i ? copy_frame(merging, part->frames.items[i]) : 0);
	for (size_t i = 0; i < part->nodes.count && !profile->failed; i++) {
		const struct profile_node *node = &part->nodes.items[i];
		uint32_t copy = i ? profile_frame_child(profile, merging->nodes.items[node->parent],
							merging->frames.items[node->frame])
				  : 0;

		profile->nodes.items[copy].count += node->count;
		node_add_weight(&profile->nodes.items[copy], node->weight, node->fraction);
		profile->nodes.items[copy].instructions += node->instructions;
		add_number(merging, &merging->nodes, copy);
	}
}

void profile_merge(struct profile *profile, const struct profile *part)
{
	struct merging merging = { .profile = profile, .part = part };
	struct scope *scope = &profile->scope;

	copy_mappings(&merging);
	copy_frames_and_nodes(&merging);
	scope->first_ns = min_u64(scope->first_ns, part->scope.first_ns);
	scope->last_ns = max_u64(scope->last_ns, part->scope.last_ns);
	if (part->measure == MEASURE_WEIGHT)
		profile->measure = MEASURE_WEIGHT;
	scope->errors += part->scope.errors;
	vec_fini(&merging.mappings);
	vec_fini(&merging.frames);
	vec_fini(&merging.nodes);
}
