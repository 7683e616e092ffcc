/* Durations from PT's calls. A call counts if the trace shows all of it, with a time at both ends. */
#include "backend/recording/event_names.h"
#include "backend/summary/durations.h"

struct traced_calls {
	struct duration_source source;
	struct call_sink sink;
	struct durations *durations;
	struct calls *calls;
	struct map probed; /* the hashes of the names that paired events have already timed */
	bool begun;
};

static uint64_t hash_name(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

static void add_return(struct call_sink *sink, const struct call *call)
{
	struct traced_calls *trace = CONTAINER_OF(sink, struct traced_calls, sink);
	const struct stamp *end = &call->stack->stamp;
	uint64_t called_ns = vec_last(&call->stack->frames)->called_ns;
	const char *name = call->callee->symbol;

	if (!call->is_return || call->unseen || !name || called_ns == NO_TIME || end->time_ns < called_ns ||
	    (trace->probed.count && map_find(&trace->probed, hash_name(name))))
		return;
	if (scope_covers_row(&trace->durations->scope, end))
		durations_add(trace->durations, call->callee->number, name, end, end->time_ns - called_ns);
}

static void count_hole(struct call_sink *sink, const struct span *span)
{
	scope_count_hole(&CONTAINER_OF(sink, struct traced_calls, sink)->durations->scope, span->stamp.time_ns);
}

static int step(struct duration_source *source)
{
	struct traced_calls *trace = CONTAINER_OF(source, struct traced_calls, source);
	int result;

	for (size_t i = 0; !trace->begun && i < trace->durations->rows.count; i++)
		if (!map_insert(&trace->probed, hash_name(trace->durations->rows.items[i].name)))
			return -ENOMEM;
	trace->begun = true;
	result = calls_step(trace->calls);
	return result > 0 ? 1 : result;
}

static void source_free(struct duration_source *source)
{
	struct traced_calls *trace = CONTAINER_OF(source, struct traced_calls, source);

	calls_free(trace->calls);
	map_fini(&trace->probed);
	free(trace);
}

struct duration_source *durations_from_calls(struct durations *durations)
{
	struct scope *scope = &durations->scope;
	const struct declared_event *chosen = scope->selection.event;
	struct traced_calls *trace;

	if (!scope->decoder || !scope->decoder->knows_calls || (chosen && !event_name_is_tracer(chosen->name)))
		return NULL;
	scope->shows_trace = true;
	trace = malloc(sizeof(*trace));
	if (trace) {
		*trace = (struct traced_calls){ .source = { step, source_free },
						.sink = { .row = add_return, .note = count_hole },
						.durations = durations };
		trace->calls = select_calls(&trace->sink, scope->scene, &scope->selection, CURSOR_RETAINED, NULL);
		if (trace->calls)
			return &trace->source;
	}
	free(trace);
	durations->failed = true;
	return NULL;
}
