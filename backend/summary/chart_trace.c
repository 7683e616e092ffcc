/* A hardware trace in timeline.json: PT's calls as slices, or SPE's operations as samples. */
#include "backend/summary/chart.h"
#include "backend/summary/trace_walk.h"

#include <stdio.h>

#define OPERATIONS_PER_STEP 512

/* A call that was already open when the drawing of its thread began. */
struct outer_call {
	const char *name;
	uint64_t ended_ns;
};

/*
 * A thread is drawn in stretches, which end at a hole or where the selection does. Its innermost calls began in this
 * stretch. Those outside them are known only as they end, and are drawn from the start of the stretch.
 */
struct stretch {
	struct track *track;
	bool open, may_tie;
	uint64_t began_ns;
	VEC(uint64_t) inner;          /* when each open one began */
	VEC(struct outer_call) outer; /* those that have ended, innermost first */
};

struct trace_part {
	struct chart_part part;
	struct chart *chart;
	struct trace_walk walk;
	struct call_sink sink;
	struct calls *calls;
	struct map stretches;
	/*
	 * DevTools matches starts with ends in the file's order, on one stack for all threads. So only this stretch may
	 * leave a start unmatched for a while. The others write each start together with its end.
	 */
	const struct stretch *in_order;
	bool thread_0_is_taken;
};

static uint64_t time_of(struct chart *chart, uint64_t time_ns)
{
	return time_ns == NO_TIME ? chart->untimed_ns += 1000 : time_ns;
}

static struct stretch *stretch_of(struct trace_part *trace, const struct call_stack *stack)
{
	const struct stamp *stamp = &stack->stamp;
	/* No process has an id as high as these. */
	uint64_t key =
		is_one_thread(stamp) ? thread_key(stamp) : (uint64_t)(INT32_MAX - stack->lane) << 32 | stamp->tid;
	struct stretch *stretch = map_pointer(&trace->stretches, key);
	bool aside = !is_one_thread(stamp) && trace->thread_0_is_taken;
	char title[24];

	if (stretch)
		return stretch->track ? stretch : NULL;
	stretch = map_add_zeroed(&trace->stretches, key, sizeof(*stretch));
	trace->chart->out->failed |= !stretch;
	trace->thread_0_is_taken |= !is_one_thread(stamp);
	snprintf(title, sizeof(title), "%s on cpu%d", stamp->tid ? "unknown" : "swapper", stamp->cpu);
	return stretch && (stretch->track = chart_track(trace->chart, stamp, aside ? title : NULL)) ? stretch : NULL;
}

static void open_stretch(struct trace_part *trace, struct stretch *stretch, const struct call_stack *stack,
			 uint64_t now_ns)
{
	struct chart *chart = trace->chart;
	uint64_t began_ns = max_u64(stack->began_ns, chart->scope.selection.from_ns);

	if (stack->by_symbol)
		began_ns = max_u64(began_ns, call_stack_selected(stack)->called_ns);
	/* The outer calls must begin before the first inner one. */
	if (stack->began_ns == NO_TIME || began_ns >= now_ns)
		began_ns = now_ns - 1;
	chart_name_thread(chart, chart->tasks, &stack->stamp, stack->comm->symbol);
	stretch->began_ns = track_edge(stretch->track, began_ns);
	trace->in_order = trace->in_order ?: stretch;
	stretch->open = true;
	stretch->may_tie = false;
}

static const char *name_of(const struct callee *callee)
{
	return callee->symbol ?: "[unknown]";
}

/*
 * One call may begin just as another ends. That leaves no doubt about nesting, and a tight loop keeps its true times.
 */
static void begin_call(struct trace_part *trace, struct stretch *stretch, const struct callee *callee, uint64_t now_ns)
{
	stretch->track->edge_ns -= stretch->may_tie;
	stretch->may_tie = false;
	now_ns = track_edge(stretch->track, now_ns);
	trace->chart->out->failed |= !vec_push(&stretch->inner, now_ns);
	if (stretch == trace->in_order)
		track_call_edge(trace->chart->out, stretch->track, false, name_of(callee), now_ns);
}

static void end_call(struct trace_part *trace, struct stretch *stretch, const struct callee *callee, uint64_t now_ns)
{
	struct buf *out = trace->chart->out;

	now_ns = track_edge(stretch->track, now_ns);
	stretch->may_tie = stretch->inner.count;
	if (stretch->inner.count) {
		if (stretch != trace->in_order)
			track_call_edge(out, stretch->track, false, name_of(callee), *vec_last(&stretch->inner));
		stretch->inner.count--;
		track_call_edge(out, stretch->track, true, name_of(callee), now_ns);
	} else {
		out->failed |= !vec_push(&stretch->outer, (struct outer_call){ name_of(callee), now_ns });
	}
}

/* Ends the stack's first `count` frames. The outer calls all begin at once, so they must be written outermost first. */
static void close_stretch(struct trace_part *trace, struct stretch *stretch, const struct call_stack *stack,
			  size_t count, uint64_t now_ns)
{
	while (count--)
		if (stack->frames.items[count].callee)
			end_call(trace, stretch, stack->frames.items[count].callee, now_ns);
	for (; stretch->outer.count; stretch->outer.count--)
		track_slice(trace->chart->out, stretch->track, "call", vec_last(&stretch->outer)->name,
			    stretch->began_ns, vec_last(&stretch->outer)->ended_ns, NULL);
	vec_fini(&stretch->outer);
	vec_fini(&stretch->inner);
	trace->in_order = trace->in_order == stretch ? NULL : trace->in_order;
	stretch->open = false;
}

static void add_call(struct call_sink *sink, const struct call *call)
{
	struct trace_part *trace = CONTAINER_OF(sink, struct trace_part, sink);
	const struct call_stack *stack = call->stack;
	struct chart *chart = trace->chart;
	struct stretch *stretch = scope_covers(&chart->scope, stack->stamp.time_ns) ? stretch_of(trace, stack) : NULL;
	uint64_t now_ns;

	if (!stretch)
		return;
	now_ns = time_of(chart, stack->stamp.time_ns);
	if (!stretch->open)
		open_stretch(trace, stretch, stack, now_ns);
	(call->is_return ? end_call : begin_call)(trace, stretch, call->callee, now_ns);
	if (call->leaves_selection || (call->unseen && stack->by_symbol))
		close_stretch(trace, stretch, stack, stack->frames.count - 1, now_ns);
}

static void cut_calls(struct call_sink *sink, const struct call_stack *stack)
{
	struct trace_part *trace = CONTAINER_OF(sink, struct trace_part, sink);
	struct chart *chart = trace->chart;
	struct stretch *stretch = scope_covers(&chart->scope, stack->stamp.time_ns) ? stretch_of(trace, stack) : NULL;
	uint64_t now_ns;

	if (!stretch || (!stretch->open && !call_stack_selected(stack)))
		return;
	now_ns = time_of(chart, stack->stamp.time_ns);
	/* The thread has stayed in one function all along. */
	if (!stretch->open)
		open_stretch(trace, stretch, stack, now_ns);
	close_stretch(trace, stretch, stack, stack->frames.count, now_ns);
}

static void count_hole(struct call_sink *sink, const struct span *span)
{
	scope_count_hole(&CONTAINER_OF(sink, struct trace_part, sink)->chart->scope, span->stamp.time_ns);
}

static int step_calls(struct chart_part *part)
{
	struct trace_part *trace = CONTAINER_OF(part, struct trace_part, part);
	struct scope *scope = &trace->chart->scope;
	int result;

	trace->calls =
		trace->calls ?: select_calls(&trace->sink, scope->scene, &scope->selection, CURSOR_RETAINED, NULL);
	result = trace->calls ? calls_step(trace->calls) : -ENOMEM;
	return result > 0 ? 1 : result;
}

static void add_operation(struct chart *chart, const struct trace_walk *walk)
{
	struct stamp stamp = input_stamp(walk->input);
	struct location location;

	if (!selection_has_task(&chart->scope.selection, stamp.pid, stamp.tid) ||
	    !scope_covers(&chart->scope, stamp.time_ns))
		return;
	chart_name_thread(chart, input_tasks(walk->input), &stamp, NULL);
	stamp.time_ns = time_of(chart, stamp.time_ns);
	chart->out->failed |= input_locate(walk->input, walk->operation.ip, &location) < 0;
	chart_sample(chart, chart->scope.decoder->tracer->name, &stamp, &location);
	buf_str(chart->out, "}}");
}

static int step_operations(struct chart_part *part)
{
	struct trace_part *trace = CONTAINER_OF(part, struct trace_part, part);
	int step = STEP_ROW;

	for (int i = 0; i < OPERATIONS_PER_STEP && step == STEP_ROW; i++) {
		step = trace_walk_next(&trace->walk, &trace->chart->scope);
		if (step == STEP_ROW)
			add_operation(trace->chart, &trace->walk);
	}
	return step > 0 ? 1 : step;
}

static void part_free(struct chart_part *part)
{
	struct trace_part *trace = CONTAINER_OF(part, struct trace_part, part);

	map_each(slot, &trace->stretches) {
		struct stretch *stretch = slot->pointer;

		vec_fini(&stretch->inner);
		vec_fini(&stretch->outer);
		free(stretch);
	}
	map_fini(&trace->stretches);
	calls_free(trace->calls);
	trace_walk_fini(&trace->walk);
	free(trace);
}

struct chart_part *chart_trace(struct chart *chart)
{
	const struct decoder *decoder = chart->scope.decoder;
	struct trace_part *trace = decoder ? calloc(1, sizeof(*trace)) : NULL;

	chart->out->failed |= decoder && !trace;
	if (!trace)
		return NULL;
	trace->part = (struct chart_part){ decoder->knows_calls ? step_calls : step_operations, part_free };
	trace->sink = (struct call_sink){ .row = add_call, .cut = cut_calls, .note = count_hole };
	trace->chart = chart;
	return &trace->part;
}
