/*
 * Decodes the operations or instructions that the capture holds now, one CPU after another. They need no order across
 * CPUs.
 */
#pragma once

#include "backend/summary/scope.h"

/* Walks on several threads may take their CPUs from one of these. */
struct lane_queue {
	lane_list lanes;
	_Atomic size_t taken;
};

/* Zero it to begin. */
struct trace_walk {
	struct lane_queue *queue, own_queue; /* unless the first is set, the walk takes all selected CPUs */
	size_t turn;                         /* it differs for each CPU, and is never 0 */
	struct symbols *symbols;
	struct input *input; /* of the CPU being read, or NULL between CPUs */
	struct operation operation;
};

/* Returns an enum step or -errno. STEP_ROW fills in `operation`, whose time and thread input_stamp then gives. */
int trace_walk_next(struct trace_walk *walk, struct scope *scope);
/* The same for a batch of runs, which may be outside the selection. */
int trace_walk_next_runs(struct trace_walk *walk, struct scope *scope, struct flow_batch *batch);
void trace_walk_fini(struct trace_walk *walk);
