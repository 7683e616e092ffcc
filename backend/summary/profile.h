/* Stacks added up into a tree, from samples, SPE records or PT calls. The pictures are drawn from this. */
#pragma once

#include "backend/summary/scope.h"
#include "backend/symbols/symbols.h"

/* `name` and `dso` are offsets in the profile's `names`, where the text is escaped as in the tables. */
struct profile_frame {
	uint32_t name, dso;
	bool kernel;
};

/* Node 0 is the root, and its children are threads' names. A child always comes after its parent. */
struct profile_node {
	uint32_t parent, frame;
	uint64_t count, weight; /* without its children: samples and periods, or calls and nanoseconds */
	uint64_t instructions;  /* likewise, in a trace of calls */
};

struct profile {
	struct scope scope;
	const char *subject;    /* the event, or the tracer */
	const char *count_unit; /* what `count` is of */
	const char *weight_unit;
	bool by_weight; /* pictures use `weight` rather than `count` */
	struct buf names;
	VEC(struct profile_frame) frames;
	VEC(struct profile_node) nodes;
	struct map frame_of, child_of;
	bool failed;
};

static inline const char *profile_name(const struct profile *profile, const struct profile_node *node)
{
	return profile->names.data + profile->frames.items[node->frame].name;
}

static inline uint64_t profile_value(const struct profile *profile, const struct profile_node *node)
{
	return profile->by_weight ? node->weight : node->count;
}

/* Finds or adds the parent's child for this location. If the tree has reached its size limit, returns the parent. */
uint32_t profile_child(struct profile *profile, uint32_t parent, const struct location *location);
/* The same in two steps, for a caller that keeps frames. The frame is 0 if there is no room for another. */
uint32_t profile_frame(struct profile *profile, const struct location *location);
uint32_t profile_frame_child(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_thread(struct profile *profile, const char *comm);

/* Where a profile's stacks come from. `step` does a bounded amount: 1 after progress, 0 at the end, or -errno. */
struct profile_source {
	int (*step)(struct profile_source *source, struct profile *profile);
	void (*free)(struct profile_source *source);
};

/* Each also sets the profile's subject and units. They return NULL without memory. */
struct profile_source *profile_from_samples(struct profile *profile);
struct profile_source *profile_from_operations(struct profile *profile);
struct profile_source *profile_from_calls(struct profile *profile);

typedef void (*profile_writer)(const struct profile *profile, struct buf *out);
/* Opens a stream that builds a profile of what the capture holds now, and then gives the text that `write` makes. */
struct stream *profile_open(struct scene *scene, const struct selection *selection, profile_writer write);
