/* Durations from samples of entries and returns. */
#include "backend/summary/call_pairs.h"
#include "backend/summary/durations.h"

struct paired_calls {
	struct duration_source source;
	struct pair_sink sink;
	struct durations *durations;
	struct call_pairs *pairs;
};

static void add_call(struct pair_sink *sink, const struct paired_call *call)
{
	durations_add(CONTAINER_OF(sink, struct paired_calls, sink)->durations, call->function, call->name, call->end,
		      call->end->time_ns - call->entered_ns);
}

static int step(struct duration_source *source)
{
	return call_pairs_step(CONTAINER_OF(source, struct paired_calls, source)->pairs);
}

static void source_free(struct duration_source *source)
{
	struct paired_calls *paired = CONTAINER_OF(source, struct paired_calls, source);

	call_pairs_free(paired->pairs);
	free(paired);
}

struct duration_source *durations_from_pairs(struct durations *durations)
{
	struct paired_calls *paired = malloc(sizeof(*paired));

	durations->failed |= !paired;
	if (!paired)
		return NULL;
	*paired = (struct paired_calls){ { step, source_free }, { &durations->scope, add_call }, durations, NULL };
	durations->failed |= call_pairs_new(&paired->pairs, &paired->sink) < 0;
	if (paired->pairs)
		return &paired->source;
	free(paired);
	return NULL;
}
