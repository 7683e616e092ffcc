/*
 * A profile of each instruction that PT saw run, without its callers. The trace gives the time only now and then, so
 * the time between two timing packets is shared evenly among the instructions between them.
 */
#include "backend/summary/sites.h"

#define ROWS_PER_STEP 8192

struct instruction_source {
	struct profile_source source;
	struct trace_walk walk;
	struct stamp stamp; /* of the last instruction */
	size_t lane;
	uint64_t errors;
	/* The nodes that have run since the time last changed. Each one's `count` says how often. */
	VEC(uint32_t) untimed;
	uint64_t untimed_instructions;
};

static void share_time(struct instruction_source *trace, struct profile *profile, uint64_t ns)
{
	vec_each(index, &trace->untimed) {
		struct profile_node *node = &profile->nodes.items[*index];
		uint64_t share = (uint64_t)((double)min_u64(ns, INT64_MAX) * (double)node->count /
					    (double)trace->untimed_instructions);

		share = node->count == trace->untimed_instructions ? ns : min_u64(share, ns);
		node->weight += share;
		ns -= share;
		trace->untimed_instructions -= node->count;
		node->count = 0;
		if (share)
			profile->measure = MEASURE_WEIGHT;
	}
	trace->untimed.count = trace->untimed_instructions = 0;
}

static void add_instruction(struct instruction_source *trace, struct profile *profile)
{
	struct stamp stamp = input_stamp(trace->walk.input), last = trace->stamp;
	/* Time that passed in a hole, or on the way to another thread, belongs to no instruction. */
	bool continues = trace->lane == trace->walk.next_lane && trace->errors == profile->scope.errors &&
			 stamp.tid == last.tid && last.time_ns != NO_TIME && stamp.time_ns >= last.time_ns;
	uint64_t ip = trace->walk.operation.ip;
	struct sites sites;
	uint32_t node;

	if (stamp.time_ns != last.time_ns || (stamp.time_ns != NO_TIME && !continues))
		share_time(trace, profile, continues ? stamp.time_ns - last.time_ns : 0);
	trace->stamp = stamp;
	trace->lane = trace->walk.next_lane;
	trace->errors = profile->scope.errors;
	/* An instruction that is left out still takes its share of the time. */
	trace->untimed_instructions++;
	if (!input_is_selected(trace->walk.input) || !scope_covers_row(&profile->scope, &stamp))
		return;
	sites = sites_of_trace(profile, &trace->walk);
	node = sites_descend(&sites, 0, &(struct frame){ ip, ip >> 63, false });
	profile->nodes.items[node].instructions++;
	if (!profile->nodes.items[node].count++)
		profile->failed |= !vec_push(&trace->untimed, node);
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct instruction_source *trace = CONTAINER_OF(source, struct instruction_source, source);
	int result = STEP_ROW;

	for (int i = 0; i < ROWS_PER_STEP && result == STEP_ROW && !profile->failed; i++) {
		result = trace_walk_next_instruction(&trace->walk, &profile->scope);
		if (result == STEP_ROW)
			add_instruction(trace, profile);
	}
	if (result == STEP_END)
		vec_each(node, &profile->nodes)
			node->count = node->instructions;
	return result > 0 ? 1 : result;
}

static void source_free(struct profile_source *source)
{
	struct instruction_source *trace = CONTAINER_OF(source, struct instruction_source, source);

	trace_walk_fini(&trace->walk);
	vec_fini(&trace->untimed);
	free(trace);
}

struct profile_source *profile_from_instructions(struct profile *profile)
{
	struct instruction_source *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return NULL;
	profile->subject = profile->scope.decoder->tracer->name;
	profile->count_unit = "instructions";
	profile->weight_unit = "nanoseconds";
	profile->measure = MEASURE_INSTRUCTIONS;
	trace->source = (struct profile_source){ step, source_free };
	return &trace->source;
}
