/* A profile of SPE's sampled operations. */
#include "backend/summary/sites.h"
#include "backend/summary/trace_walk.h"

#define ROWS_PER_STEP 1024

struct trace_source {
	struct profile_source source;
	struct trace_walk walk;
};

static uint32_t thread_node(struct trace_source *trace, struct profile *profile)
{
	const struct thread *thread = tasks_thread(input_tasks(trace->walk.input), input_stamp(trace->walk.input).tid);

	return profile_thread(profile, thread ? thread->comm : NULL);
}

static void add_operation(struct trace_source *trace, struct profile *profile)
{
	const struct operation *operation = &trace->walk.operation;
	struct stamp stamp = input_stamp(trace->walk.input);
	struct sites sites;
	uint32_t node;

	if (!scope_covers_row(&profile->scope, &stamp))
		return;
	sites = sites_of_trace(profile, &trace->walk);
	node = sites_descend(&sites, thread_node(trace, profile),
			     &(struct frame){ operation->ip, operation->ip >> 63, false });
	profile->nodes.items[node].count++;
	profile->nodes.items[node].weight += operation->latency;
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct trace_source *trace = CONTAINER_OF(source, struct trace_source, source);
	int result = STEP_ROW;

	for (int i = 0; i < ROWS_PER_STEP && result == STEP_ROW && !profile->failed; i++) {
		result = trace_walk_next(&trace->walk, &profile->scope);
		if (result == STEP_ROW)
			add_operation(trace, profile);
	}
	return result > 0 ? 1 : result;
}

static void source_free(struct profile_source *source)
{
	struct trace_source *trace = CONTAINER_OF(source, struct trace_source, source);

	trace_walk_fini(&trace->walk);
	free(trace);
}

struct profile_source *profile_from_operations(struct profile *profile)
{
	struct trace_source *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return NULL;
	profile->subject = profile->scope.decoder->tracer->name;
	profile->count_unit = "samples";
	profile->weight_unit = "cycles";
	trace->source = (struct profile_source){ step, source_free };
	return &trace->source;
}
