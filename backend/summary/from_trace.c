/* A profile of SPE's sampled operations, or of PT's calls and the time between them. */
#include "backend/summary/profile.h"
#include "backend/summary/trace_walk.h"

#define ROWS_PER_STEP 1024

struct trace_source {
	struct profile_source source;
	struct trace_walk walk;
	/* The nodes of the running thread's name and of its open calls. Emptied at a break in the trace. */
	VEC(uint32_t) path;
	uint32_t tid;
	uint64_t since_ns;
};

static uint32_t thread_node(struct trace_source *trace, struct profile *profile)
{
	const struct thread *thread = tasks_thread(input_tasks(trace->walk.input), input_stamp(trace->walk.input).tid);

	return profile_thread(profile, thread ? thread->comm : NULL);
}

static uint32_t node_at(struct trace_source *trace, struct profile *profile, uint32_t parent, uint64_t address)
{
	struct location location;

	profile->failed |= input_locate(trace->walk.input, address, &location) < 0;
	return profile_child(profile, parent, &location);
}

static void add_operation(struct trace_source *trace, struct profile *profile)
{
	const struct operation *operation = &trace->walk.operation;
	struct stamp stamp = input_stamp(trace->walk.input);
	uint32_t node;

	if (!scope_covers_row(&profile->scope, &stamp))
		return;
	node = node_at(trace, profile, thread_node(trace, profile), operation->ip);
	profile->nodes.items[node].count++;
	profile->nodes.items[node].weight += operation->latency;
}

static void add_call(struct trace_source *trace, struct profile *profile)
{
	const struct call *call = &trace->walk.call;
	struct stamp stamp = input_stamp(trace->walk.input);
	uint64_t now = stamp.time_ns;
	bool covered = scope_covers_row(&profile->scope, &stamp);

	/* Across a thread switch, the time since the last row cannot be charged to any one function. */
	if (trace->tid != stamp.tid)
		trace->path.count = 0;
	if (covered && trace->path.count && trace->since_ns != NO_TIME && now > trace->since_ns) {
		profile->nodes.items[*vec_last(&trace->path)].weight +=
			now - max_u64(trace->since_ns, profile->scope.selection.from_ns);
		profile->by_weight = true;
	}
	trace->tid = stamp.tid;
	trace->since_ns = now;
	trace->path.count = min_u64(trace->path.count, call->stack->frames.count + call->is_return);
	if (!trace->path.count)
		profile->failed |= !vec_push(&trace->path, thread_node(trace, profile));
	while (!profile->failed && trace->path.count <= call->stack->frames.count) {
		uint32_t node = node_at(trace, profile, *vec_last(&trace->path),
					call->stack->frames.items[trace->path.count - 1].entry);

		profile->failed |= !vec_push(&trace->path, node);
	}
	if (covered && !call->is_return && !profile->failed)
		profile->nodes.items[*vec_last(&trace->path)].count++;
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct trace_source *trace = CONTAINER_OF(source, struct trace_source, source);
	int result = STEP_ROW;

	for (int i = 0; i < ROWS_PER_STEP && result == STEP_ROW && !profile->failed; i++) {
		result = trace_walk_next(&trace->walk, &profile->scope);
		if (result == STEP_ROW)
			(profile->scope.decoder->knows_calls ? add_call : add_operation)(trace, profile);
		else if (result == STEP_NOTE)
			trace->path.count = 0;
	}
	return result > 0 ? 1 : result;
}

static void source_free(struct profile_source *source)
{
	struct trace_source *trace = CONTAINER_OF(source, struct trace_source, source);

	trace_walk_fini(&trace->walk);
	vec_fini(&trace->path);
	free(trace);
}

struct profile_source *profile_from_trace(struct profile *profile)
{
	struct trace_source *trace = calloc(1, sizeof(*trace));
	bool calls = profile->scope.decoder->knows_calls;

	if (!trace)
		return NULL;
	profile->subject = profile->scope.decoder->tracer->name;
	profile->count_unit = calls ? "calls" : "samples";
	profile->weight_unit = calls ? "nanoseconds" : "cycles";
	trace->source = (struct profile_source){ step, source_free };
	return &trace->source;
}
