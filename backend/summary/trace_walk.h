/* Decodes the trace that the capture holds now, one CPU after another. The summaries need no order across CPUs. */
#pragma once

#include "backend/decode/calls.h"
#include "backend/summary/scope.h"

/* Zero it to begin. */
struct trace_walk {
	lane_list lanes;
	size_t next_lane;
	bool begun;
	struct input *input; /* of the CPU being read, or NULL between CPUs */
	struct calls calls;
	/* The last row: `call` if the decoder knows calls, and otherwise `operation`. */
	struct call call;
	struct operation operation;
};

/*
 * Returns STEP_ROW for a call, a return or an operation, whose time and thread input_stamp then gives. STEP_NOTE means
 * that the next row does not continue from the last, after a loss or at the end of a CPU's trace. May also return
 * STEP_BUSY, STEP_END or -errno.
 */
int trace_walk_next(struct trace_walk *walk, struct scope *scope);
void trace_walk_fini(struct trace_walk *walk);
