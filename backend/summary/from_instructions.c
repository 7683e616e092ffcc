/*
 * A profile of each instruction that PT saw run, without its callers. The trace gives the time only now and then, so
 * the time between two timing packets is shared evenly among the instructions between them.
 *
 * All of a block's instructions get the same. So blocks are tallied, and the profile gets their sums at the end. Those
 * are whole numbers, so they do not depend on the order of the CPUs, or on where a block happens to end.
 */
#include "backend/decode/sample_filter.h"
#include "backend/summary/sites.h"

#define BATCH_RUNS 512
#define RUNS_PER_STEP 8192

typedef VEC(uint32_t) index_list;

struct tally {
	uint64_t times;    /* that it ran */
	uint64_t ns;       /* of each of its instructions */
	uint32_t fraction; /* of a nanosecond more */
	uint32_t untimed;  /* how often it has run since the time last changed */
	uint32_t first;    /* where its instructions' nodes begin in `nodes` */
	uint32_t selected; /* how many those are */
};

struct instruction_source {
	struct profile_source source;
	struct trace_walk walk;
	struct flow_batch batch;
	struct code_run runs[BATCH_RUNS];

	struct stamp stamp; /* of the last run */
	bool is_selected;   /* that stamp */
	size_t lane;
	uint32_t edition;
	uint64_t errors;

	VEC(struct tally) tallies;
	index_list nodes;
	index_list of_block, of_node; /* indices of tallies, plus one. The second is for runs that are no whole block */
	index_list untimed;           /* tallies */
	uint64_t untimed_instructions;
};

static void share_time(struct instruction_source *trace, uint64_t ns)
{
	uint64_t count = max_u64(trace->untimed_instructions, 1), each_ns = ns / count;
	uint64_t each_fraction = (uint64_t)((double)(ns % count) / (double)count * (double)(1ULL << FRACTION_BITS));

	vec_each(index, &trace->untimed) {
		struct tally *tally = &trace->tallies.items[*index];
		uint64_t fractions = tally->fraction + each_fraction * tally->untimed;

		tally->ns += each_ns * tally->untimed + (fractions >> FRACTION_BITS);
		tally->fraction = (uint32_t)fractions;
		tally->untimed = 0;
	}
	trace->untimed.count = trace->untimed_instructions = 0;
}

/* Empties the tallies into the profile. */
static void settle(struct instruction_source *trace, struct profile *profile)
{
	share_time(trace, 0);
	vec_each(tally, &trace->tallies) {
		for (uint32_t i = 0; i < tally->selected; i++) {
			struct profile_node *node = &profile->nodes.items[trace->nodes.items[tally->first + i]];

			node_add_weight(node, tally->ns, tally->fraction);
			node->count = node->instructions += tally->times;
			if (tally->ns || tally->fraction)
				profile->measure = MEASURE_WEIGHT;
		}
	}
	trace->tallies.count = trace->nodes.count = trace->of_block.count = trace->of_node.count = 0;
}

/* Adds the nodes of the run's selected instructions to `nodes`. Returns false without memory. */
static bool add_nodes(struct instruction_source *trace, struct profile *profile, const struct code_run *run)
{
	const struct selection *selection = &profile->scope.selection;
	const struct sites sites = sites_of_trace(profile, &trace->walk);
	const uint8_t *sizes = input_run_sizes(trace->walk.input, run);
	struct frame frame = { run->ip, run->ip >> 63, false };

	for (uint32_t i = 0; sizes && i < run->instructions; frame.address += sizes[i++]) {
		int passes = selection_names_symbols(selection)
				     ? frame_passes(&sites.source, selection, sites.pid, &frame)
				     : 1;

		if (passes < 0 || (passes && !vec_push(&trace->nodes, sites_descend(&sites, 0, &frame))))
			return false;
	}
	return sizes;
}

static bool count_run(struct instruction_source *trace, uint32_t index)
{
	struct tally *tally = &trace->tallies.items[index];

	tally->times++;
	return trace->stamp.time_ns == NO_TIME || tally->untimed++ || vec_push(&trace->untimed, index);
}

/* NULL without memory. */
static uint32_t *place_in(index_list *list, uint32_t index)
{
	return vec_reach(list, index) ? &list->items[index] : NULL;
}

/* Begins a tally for the nodes from `first` on. */
static bool add_tally(struct instruction_source *trace, uint32_t *place, size_t first, size_t count)
{
	if (!vec_push(&trace->tallies, (struct tally){ .first = (uint32_t)first, .selected = (uint32_t)count }))
		return false;
	*place = (uint32_t)trace->tallies.count;
	return true;
}

static bool add_block(struct instruction_source *trace, struct profile *profile, const struct code_run *run)
{
	uint32_t *place = place_in(&trace->of_block, run->block);
	size_t first = trace->nodes.count;

	if (!place || (!*place &&
		       !(add_nodes(trace, profile, run) && add_tally(trace, place, first, trace->nodes.count - first))))
		return false;
	return count_run(trace, *place - 1);
}

/* An interrupt may cut a block anywhere, so each instruction of such a run has a tally of its own. */
static bool add_one_by_one(struct instruction_source *trace, struct profile *profile, const struct code_run *run)
{
	size_t first = trace->nodes.count, kept = first;

	if (!add_nodes(trace, profile, run))
		return false;
	for (size_t i = first; i < trace->nodes.count; i++) {
		uint32_t node = trace->nodes.items[kept] = trace->nodes.items[i];
		uint32_t *place = place_in(&trace->of_node, node);

		if (!place || (!*place && !add_tally(trace, place, kept++, 1)) || !count_run(trace, *place - 1))
			return false;
	}
	trace->nodes.count = kept;
	return true;
}

/* Time that passed in a hole, or on the way to another thread, belongs to no instruction. */
static void move_on(struct instruction_source *trace, struct profile *profile, struct stamp stamp, bool continues)
{
	uint64_t last_ns = trace->stamp.time_ns;

	if (stamp.time_ns != last_ns || !continues)
		share_time(trace,
			   continues && last_ns != NO_TIME && stamp.time_ns > last_ns ? stamp.time_ns - last_ns : 0);
	trace->stamp = stamp;
	trace->is_selected =
		selection_has_thread(&profile->scope.selection, input_tasks(trace->walk.input), stamp.tid) &&
		scope_covers_row(&profile->scope, &stamp);
}

static bool add_batch(struct instruction_source *trace, struct profile *profile)
{
	struct stamp stamp = input_stamp(trace->walk.input);
	bool same_lane = trace->lane == trace->walk.turn;

	stamp.time_ns = trace->runs->time_ns;
	move_on(trace, profile, stamp,
		same_lane && trace->errors == profile->scope.errors && stamp.tid == trace->stamp.tid);
	if (trace->edition != trace->batch.edition)
		settle(trace, profile);
	for (const struct code_run *run = trace->runs; run < trace->runs + trace->batch.count; run++) {
		if (run->time_ns != stamp.time_ns) {
			stamp.time_ns = run->time_ns;
			move_on(trace, profile, stamp, true);
		}
		/* An instruction that is left out still takes its share of the time. */
		trace->untimed_instructions += run->instructions;
		if (trace->is_selected && !(run->whole ? add_block : add_one_by_one)(trace, profile, run))
			return false;
	}
	trace->lane = trace->walk.turn;
	trace->edition = trace->batch.edition;
	trace->errors = profile->scope.errors;
	return true;
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct instruction_source *trace = CONTAINER_OF(source, struct instruction_source, source);
	int result = STEP_ROW;

	for (size_t runs = 0; runs < RUNS_PER_STEP && result == STEP_ROW && !profile->failed;
	     runs += trace->batch.count) {
		result = trace_walk_next_runs(&trace->walk, &profile->scope, &trace->batch);
		if (result == STEP_ROW && !add_batch(trace, profile))
			return -ENOMEM;
	}
	if (result == STEP_END)
		settle(trace, profile);
	return result > 0 ? 1 : result;
}

static void source_free(struct profile_source *source)
{
	struct instruction_source *trace = CONTAINER_OF(source, struct instruction_source, source);

	trace_walk_fini(&trace->walk);
	vec_fini(&trace->tallies);
	vec_fini(&trace->nodes);
	vec_fini(&trace->of_block);
	vec_fini(&trace->of_node);
	vec_fini(&trace->untimed);
	free(trace);
}

struct profile_source *profile_from_instructions(struct lane_queue *queue)
{
	struct instruction_source *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return NULL;
	trace->batch = (struct flow_batch){ .runs = trace->runs, .capacity = BATCH_RUNS };
	trace->walk.queue = queue;
	trace->source = (struct profile_source){ step, source_free };
	return &trace->source;
}
