/*
 * The table of decoders, with one row for each tracer. Views and summaries go through it, so they need not know which
 * tracer made a trace.
 */
#pragma once

#include "backend/decode/batch.h"
#include "backend/decode/branch.h"
#include "backend/decode/input.h"

struct spe_record;

/* One instruction that the hardware sampled and timed, as Arm SPE does. */
struct operation {
	uint64_t ip;
	uint64_t latency;                /* in cycles, or 0 */
	const struct spe_record *record; /* valid until the next step */
};

/* A function is NULL if this tracer does not record such rows. Each returns an enum step, or -errno. */
struct decoder {
	const struct tracer *tracer;
	int (*next_branch)(struct input *input, struct branch *branch);
	int (*next_instruction)(struct input *input, uint64_t *ip);
	int (*next_operation)(struct input *input, struct operation *operation);
	int (*next_batch)(struct input *input, struct flow_batch *batch);
	const uint8_t *(*run_sizes)(struct input *input, const struct code_run *run);
	/* The time at which the stretch at `at` of the input's bytes begins, or NO_TIME. */
	uint64_t (*stretch_time)(const struct input *input, size_t at);
	bool knows_calls;  /* its branches say which of them are calls and returns */
	bool spans_pieces; /* decoding continues from one piece (one copy out of the AUX ring) to the next */
};

/* Never returns NULL. For a tracer that we cannot decode, or a NULL tracer, all of the row's functions are NULL. */
const struct decoder *decoder_of(const struct tracer *tracer);

/*
 * Each of these takes one step with the decoder that suits the input's trace, and returns an enum step or -errno. It
 * returns STEP_END if the trace has no rows of that kind. After STEP_ROW, input_stamp gives the row's time and thread.
 * Use only one of the four on any input.
 */
int input_next_branch(struct input *input, struct branch *branch);
/* This one is only for an input whose symbols no other is using. */
int input_next_instruction(struct input *input, uint64_t *ip);
int input_next_operation(struct input *input, struct operation *operation);
/*
 * STEP_ROW means that the batch holds at least one move or run; after any other step it is empty. A batch is of one
 * thread and one state of its mappings, and until the next step input_stamp, input_locate and input_names answer for
 * those. The stamp's time is no earlier than the last one's. After STEP_NOTE, some may have been lost.
 */
int input_next_batch(struct input *input, struct flow_batch *batch);
/*
 * For a run of the last batch: the size of each instruction, though the last may be 0. Valid until the next call.
 * NULL without memory.
 */
const uint8_t *input_run_sizes(struct input *input, const struct code_run *run);
