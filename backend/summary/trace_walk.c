#include "backend/summary/trace_walk.h"

static void end_lane(struct trace_walk *walk)
{
	if (!walk->input)
		return;
	input_free(walk->input);
	walk->input = NULL;
}

static int begin_lane(struct trace_walk *walk, struct scope *scope)
{
	if (!walk->queue && select_lanes(scope->scene, &scope->selection, &walk->own_queue.lanes))
		return -ENOMEM;
	walk->queue = walk->queue ?: &walk->own_queue;
	walk->turn = ++walk->queue->taken;
	if (walk->turn > walk->queue->lanes.count)
		return STEP_END;
	if (select_trace(&walk->input, scope->scene, &scope->selection, walk->queue->lanes.items[walk->turn - 1],
			 CURSOR_RETAINED, NULL))
		return -ENOMEM;
	return input_share_symbols(walk->input, &walk->symbols) ?: STEP_BUSY;
}

static int after_step(struct trace_walk *walk, struct scope *scope, int step)
{
	if (step == STEP_NOTE) {
		scope_count_hole(scope, input_stamp(walk->input).time_ns);
		input_source(walk->input)->note.size = 0;
	}
	if (step == STEP_END)
		end_lane(walk);
	return step == STEP_END ? STEP_BUSY : step;
}

int trace_walk_next(struct trace_walk *walk, struct scope *scope)
{
	int step;

	if (!walk->input)
		return begin_lane(walk, scope);
	step = after_step(walk, scope, input_next_operation(walk->input, &walk->operation));
	return step == STEP_ROW && !input_is_selected(walk->input) ? STEP_BUSY : step;
}

int trace_walk_next_runs(struct trace_walk *walk, struct scope *scope, struct flow_batch *batch)
{
	if (!walk->input)
		return begin_lane(walk, scope);
	return after_step(walk, scope, input_next_batch(walk->input, batch));
}

void trace_walk_fini(struct trace_walk *walk)
{
	end_lane(walk);
	symbols_free(walk->symbols);
	vec_fini(&walk->own_queue.lanes);
}
