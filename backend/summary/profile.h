/* Stacks added up into a tree, from samples, SPE records or PT calls. The pictures are drawn from this. */
#pragma once

#include "backend/summary/scope.h"
#include "backend/symbols/symbols.h"

/* Names are offsets in `names`, as the tables write them. */
struct profile_frame {
	uint32_t name, dso;
	bool kernel;
};

/* Node 0 is the root, and its children are threads' names. A child always comes after its parent. */
struct profile_node {
	uint32_t parent, frame;
	uint64_t count, weight; /* its own: samples and their periods, or calls and their nanoseconds */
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

/* The node for a frame under a parent. Once the tree is as large as it may be, that is the parent itself. */
uint32_t profile_child(struct profile *profile, uint32_t parent, const struct location *location);
uint32_t profile_thread(struct profile *profile, const char *comm);

/* Where a profile's stacks come from. `step` does a bounded amount: 1 after progress, 0 at the end, or -errno. */
struct profile_source {
	int (*step)(struct profile_source *source, struct profile *profile);
	void (*free)(struct profile_source *source);
};

/* Each names the profile's subject and units. NULL without memory. */
struct profile_source *profile_from_samples(struct profile *profile);
struct profile_source *profile_from_trace(struct profile *profile);

typedef void (*profile_writer)(const struct profile *profile, struct buf *out);
/* A stream that adds up what is retained now, and then gives what `write` makes of it. */
struct stream *profile_open(struct scene *scene, const struct selection *selection, profile_writer write);
