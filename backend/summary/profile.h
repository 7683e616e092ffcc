/* Stacks added up into a tree, from samples, SPE records or PT calls. Each summary formats this. */
#pragma once

#include "backend/summary/scope.h"
#include "backend/symbols/symbols.h"

/* A mapping of a file. Processes that map the same part of a file share one, at the first one's addresses. */
struct profile_mapping {
	uint64_t start, end, offset;
	uint32_t path;
	struct build_id build_id;
};

/*
 * A function, or one instruction of it if the format asks for addresses. Texts are offsets in the profile's `names`,
 * where they are escaped as in the tables. Equal texts have equal offsets, and 0 is the empty text.
 */
struct profile_frame {
	uint32_t name; /* for pictures: never empty, and with `;` escaped too */
	uint32_t symbol, dso;
	bool kernel;
	/* The rest is 0 unless the frame is an instruction. */
	uint32_t file, line;
	uint32_t outer;                 /* the frame that this code was inlined into, which is in no node */
	uint32_t mapping;               /* its index plus one */
	uint64_t address, file_address; /* in that mapping, and as addr2line takes it */
};

/* Node 0 is the root, and its children are threads' names. A child always comes after its parent. */
struct profile_node {
	uint32_t parent, frame;
	uint64_t count, weight; /* without its children: samples and periods, or calls and nanoseconds */
	uint64_t instructions;  /* likewise, in a trace of calls */
	uint32_t fraction; /* of the weight, in a profile of instructions, where many take less than a nanosecond */
};

#define FRACTION_BITS 32

static inline void node_add_weight(struct profile_node *node, uint64_t weight, uint32_t fraction)
{
	node->weight += weight + __builtin_add_overflow(node->fraction, fraction, &node->fraction);
}

/* Which of a node's three numbers a summary shows. */
enum measure { MEASURE_COUNT, MEASURE_WEIGHT, MEASURE_INSTRUCTIONS };

struct lane_queue;
struct profile;

/* Writes a summary that is too large to be held whole. */
struct profile_writer {
	/* Adds about so many bytes. Returns whether there are more. */
	bool (*write)(struct profile_writer *writer, size_t wanted, struct buf *out);
	void (*free)(struct profile_writer *writer);
	uint64_t size; /* of all of it */
};

/* What a summary needs to know, and how it is written. */
struct profile_format {
	void (*write)(const struct profile *profile, struct buf *out);
	/* In place of `write`. NULL without memory. */
	struct profile_writer *(*new_writer)(const struct profile *profile);
	bool addresses;   /* frames are instructions, with their source lines */
	bool leaves_only; /* it needs neither callers nor threads */
	bool as_recorded; /* a stack is shown as it was recorded, even if it does not begin at the sampled address */
};

#define RECENT_STEP_BITS 12

/* A step down the tree that was taken before: from this parent, by this address. */
struct profile_step {
	uint64_t site;
	uint32_t parent, node;
};

struct profile {
	struct scope scope;
	const struct profile_format *format;
	const char *subject;    /* the event, or the tracer */
	const char *count_unit; /* what `count` is of */
	const char *weight_unit;
	enum measure measure, folded_measure;
	struct buf names;
	VEC(struct profile_frame) frames;
	VEC(struct profile_node) nodes;
	VEC(struct profile_mapping) mappings;
	struct map name_of, frame_of, child_of, mapping_of;
	/* A cache: for each address met, where its frames begin in `site_frames`. They end with a 0. */
	struct map site_of;
	VEC(uint32_t) site_frames;
	struct profile_step *recent; /* stacks repeat, so these save most of the look-ups */
	bool failed;
};

static inline const char *profile_text(const struct profile *profile, uint32_t offset)
{
	return profile->names.data + offset;
}

static inline const char *profile_name(const struct profile *profile, const struct profile_node *node)
{
	return profile->names.data + profile->frames.items[node->frame].name;
}

static inline uint64_t node_measure(const struct profile_node *node, enum measure measure)
{
	return measure == MEASURE_COUNT ? node->count : measure == MEASURE_WEIGHT ? node->weight : node->instructions;
}

static inline uint64_t profile_value(const struct profile *profile, const struct profile_node *node)
{
	return node_measure(node, profile->measure);
}

/* These two leave `scope` and `format` to the caller. A failure shows in `failed`. */
void profile_init(struct profile *profile);
void profile_fini(struct profile *profile);
/* Whether it has reached its size limit. */
bool profile_is_full(const struct profile *profile);
/* Adds a finished profile of the same format to one that is filled in no other way. */
void profile_merge(struct profile *profile, const struct profile *part);
/* The offset of this text in `names`, where it is added if it is new. NULL is the empty text. */
uint32_t profile_intern(struct profile *profile, const char *text);
/* Finds or adds this location's frame. It is 0 if there is no room for another. */
uint32_t profile_frame(struct profile *profile, const struct location *location);
/* Appends a frame's name. Without a symbol, that is the file's name in brackets, as flame graphs have it. */
void profile_name_location(const struct location *location, struct buf *out);
/* The same for an instruction. `detail` has the members from `file` on. */
uint32_t profile_frame_at(struct profile *profile, const struct location *location, const struct profile_frame *detail);
/* Finds or adds the parent's child for this frame. If the tree has reached its size limit, returns the parent. */
uint32_t profile_frame_child(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_thread(struct profile *profile, const char *comm);

/* Where a profile's stacks come from. `step` does a bounded amount: 1 after progress, 0 at the end, or -errno. */
struct profile_source {
	int (*step)(struct profile_source *source, struct profile *profile);
	void (*free)(struct profile_source *source);
};

/* Each also sets the profile's subject and units. They return NULL without memory. */
struct profile_source *profile_from_samples(struct profile *profile);
struct profile_source *profile_from_calls(struct profile *profile);
struct profile_source *profile_from_operations(struct profile *profile);
struct profile_source *profile_from_parts(struct profile *profile); /* of instructions, on several threads */
/* For one of those parts, which needs no subject or units. */
struct profile_source *profile_from_instructions(struct lane_queue *queue);

/* Opens a stream that builds a profile of what the capture holds now, and then gives it in that format. */
struct stream *profile_open(struct scene *scene, const struct selection *selection,
			    const struct profile_format *format);
