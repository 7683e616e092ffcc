#include "backend/summary/trace_walk.h"

static void end_lane(struct trace_walk *walk)
{
	if (!walk->reading)
		return;
	calls_fini(&walk->calls);
	input_fini(&walk->input);
	walk->reading = false;
}

static int begin_lane(struct trace_walk *walk, struct scope *scope)
{
	if (!walk->begun && select_lanes(scope->scene, &scope->selection, &walk->lanes))
		return -ENOMEM;
	walk->begun = true;
	if (walk->next_lane == walk->lanes.count)
		return STEP_END;
	memset(&walk->input, 0, sizeof(walk->input));
	walk->calls = (struct calls){ 0 };
	walk->reading = true;
	return select_trace(&walk->input, scope->scene, &scope->selection, walk->lanes.items[walk->next_lane++],
			    CURSOR_RETAINED, NULL)
		       ? -ENOMEM
		       : STEP_BUSY;
}

int trace_walk_next(struct trace_walk *walk, struct scope *scope)
{
	struct source *source = &walk->input.source;
	int step;

	if (!walk->reading)
		return begin_lane(walk, scope);
	step = scope->decoder->knows_calls ? calls_next(&walk->calls, &walk->input, &walk->call)
					   : input_next_operation(&walk->input, &walk->operation);
	scope->errors += step == STEP_NOTE && selection_has_time(&scope->selection, source->time_ns);
	source->note.size = 0;
	if (step == STEP_END)
		end_lane(walk);
	return step == STEP_END ? STEP_NOTE : step;
}

void trace_walk_locate(struct trace_walk *walk, uint64_t address, struct location *location)
{
	symbols_lookup(walk->input.names.symbols, &walk->input.timeline.tasks, walk->input.pid, address, location);
}

void trace_walk_fini(struct trace_walk *walk)
{
	end_lane(walk);
	vec_fini(&walk->lanes);
}
