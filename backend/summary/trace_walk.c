#include "backend/summary/trace_walk.h"

static void end_lane(struct trace_walk *walk)
{
	if (!walk->reading)
		return;
	pt_calls_fini(&walk->calls);
	input_fini(&walk->input);
	walk->reading = false;
}

static int begin_lane(struct trace_walk *walk, struct scope *scope)
{
	if (!walk->begun && !scene_lanes(scope->scene, &walk->lanes))
		return -ENOMEM;
	walk->begun = true;
	if (walk->next_lane == walk->lanes.count)
		return STEP_END;
	memset(&walk->input, 0, sizeof(walk->input));
	walk->calls = (struct pt_calls){ 0 };
	walk->spe = (struct spe_reader){ 0 };
	walk->reading = true;
	return input_init(&walk->input, scope->scene, walk->lanes.items[walk->next_lane++], CURSOR_RETAINED, NULL)
		       ? -ENOMEM
		       : STEP_BUSY;
}

int trace_walk_next(struct trace_walk *walk, struct scope *scope)
{
	struct source *source = &walk->input.source;
	int step;

	if (!walk->reading)
		return begin_lane(walk, scope);
	step = scope->tracer == &tracer_pt ? pt_calls_next(&walk->calls, &walk->input, &walk->call)
					   : spe_next(&walk->spe, &walk->input);
	scope->errors += step == STEP_NOTE && (source->time_ns == NO_TIME || source->time_ns >= scope->from_ns);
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
