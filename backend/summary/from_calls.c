/* A profile of PT's calls, and of the instructions and the time between them. */
#include "backend/summary/profile.h"

struct call_source {
	struct profile_source source;
	struct call_sink sink;
	struct call_tree tree;
	struct calls *calls;
	struct scope *scope;
};

static void count_hole(struct call_sink *sink, const struct span *span)
{
	scope_count_hole(CONTAINER_OF(sink, struct call_source, sink)->scope, span->stamp.time_ns);
}

/* Names are looked up here, once for each function. */
static void copy_tree(struct call_tree *tree, struct profile *profile)
{
	struct map frames = { 0 };

	tree->nodes.items[0].copy = 0;
	for (size_t i = 1; i < tree->nodes.count && !profile->failed; i++) {
		struct call_node *node = &tree->nodes.items[i];
		const struct callee *callee = node->callee;
		struct location location = { .symbol = callee->symbol, .dso = callee->dso, .kernel = callee->kernel };
		struct map_slot *frame = map_insert(&frames, callee->number);
		struct profile_node *copy;

		if (!frame) {
			profile->failed = true;
			break;
		}
		frame->number = frame->number ?: profile_frame(profile, &location);
		node->copy =
			profile_frame_child(profile, tree->nodes.items[node->parent].copy, (uint32_t)frame->number);
		copy = &profile->nodes.items[node->copy];
		copy->count += node->calls;
		copy->weight += node->ns;
		copy->instructions += node->instructions;
		if (node->ns)
			profile->measure = profile->folded_measure = MEASURE_WEIGHT;
	}
	profile->scope.errors += tree->refused;
	map_fini(&frames);
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct call_source *trace = CONTAINER_OF(source, struct call_source, source);
	int result = calls_step(trace->calls);

	if (result)
		return result > 0 ? 1 : result;
	calls_times(trace->calls, &profile->scope.first_ns, &profile->scope.last_ns);
	map_fini(&trace->tree.child_of);
	copy_tree(&trace->tree, profile);
	vec_fini(&trace->tree.nodes);
	return 0;
}

static void source_free(struct profile_source *source)
{
	struct call_source *trace = CONTAINER_OF(source, struct call_source, source);

	calls_free(trace->calls);
	call_tree_fini(&trace->tree);
	free(trace);
}

struct profile_source *profile_from_calls(struct profile *profile)
{
	struct call_source *trace = calloc(1, sizeof(*trace));
	struct scope *scope = &profile->scope;

	if (!trace)
		return NULL;
	profile->subject = scope->decoder->tracer->name;
	profile->count_unit = "calls";
	profile->weight_unit = "nanoseconds";
	profile->measure = MEASURE_INSTRUCTIONS; /* until the trace turns out to have times */
	trace->source = (struct profile_source){ step, source_free };
	trace->sink = (struct call_sink){ .tree = &trace->tree, .note = count_hole };
	trace->scope = scope;
	trace->calls = select_calls(&trace->sink, scope->scene, &scope->selection, CURSOR_RETAINED, NULL);
	if (trace->calls)
		return &trace->source;
	source_free(&trace->source);
	return NULL;
}
