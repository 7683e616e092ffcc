/* The retained trace of each CPU in turn, for the summaries. */
#pragma once

#include "backend/decode/calls.h"
#include "backend/summary/scope.h"

/* All zeros is one that has not begun. */
struct trace_walk {
	lane_list lanes;
	size_t next_lane;
	bool begun;
	struct input *input; /* of the CPU being read, or NULL between CPUs */
	struct calls calls;
	/* The row: one or the other, as the decoder gives. */
	struct call call;
	struct operation operation;
};

/*
 * STEP_ROW for a call, a return or an operation; STEP_NOTE where the path breaks, as at a CPU's end; STEP_BUSY;
 * STEP_END; or -errno. The input has the time and the thread.
 */
int trace_walk_next(struct trace_walk *walk, struct scope *scope);
void trace_walk_fini(struct trace_walk *walk);
