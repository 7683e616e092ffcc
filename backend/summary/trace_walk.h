/* The retained trace of each CPU in turn, for the summaries. */
#pragma once

#include "backend/decode/pt_calls.h"
#include "backend/decode/spe.h"
#include "backend/summary/scope.h"

/* All zeros is one that has not begun. */
struct trace_walk {
	lane_list lanes;
	size_t next_lane;
	bool begun, reading;
	struct input input;
	struct pt_calls calls;
	struct spe_reader spe;
	struct call call; /* for PT, the row */
};

/*
 * STEP_ROW for a call, a return or an SPE record; STEP_NOTE where the path breaks, as at a CPU's end; STEP_BUSY;
 * STEP_END; or -errno. The input has the time and the thread.
 */
int trace_walk_next(struct trace_walk *walk, struct scope *scope);
void trace_walk_locate(struct trace_walk *walk, uint64_t address, struct location *location);
void trace_walk_fini(struct trace_walk *walk);
