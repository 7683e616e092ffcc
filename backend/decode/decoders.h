/* What can be had from each tracer's bytes. Views and summaries ask here, and name no tracer. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input.h"

/* An instruction that the hardware picked and timed. */
struct operation {
	uint64_t ip;
	uint64_t latency; /* in cycles, or 0 */
};

/* A function is NULL where the trace holds no such thing. Each gives an enum step, or -errno. */
struct decoder {
	const struct tracer *tracer;
	int (*next_branch)(struct input *input, struct branch *branch);
	int (*next_instruction)(struct input *input, uint64_t *ip);
	int (*next_operation)(struct input *input, struct operation *operation);
	bool knows_calls;  /* its branches say which of them are calls and returns */
	bool spans_pieces; /* its state carries over from one piece of trace into the next */
};

/* Never NULL: a tracer that we cannot decode, or none, gets a row with no functions. */
const struct decoder *decoder_of(const struct tracer *tracer);

/*
 * Each takes a step with whichever decoder the input's trace turns out to need, or gives STEP_END if that has no such
 * rows. The input has the row's time and thread, and the notes. Use only one of them on an input.
 */
int input_next_branch(struct input *input, struct branch *branch);
int input_next_instruction(struct input *input, uint64_t *ip);
int input_next_operation(struct input *input, struct operation *operation);
