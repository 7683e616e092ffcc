/* The rows of pt_flow.h, from libipt's decoders. They are slow, but know every erratum, and judge the tuned decoder. */
#pragma once

#include "backend/decode/batch.h"
#include "backend/decode/input.h"

struct pt_libipt;

/* With `by_instruction` it gives only runs, and otherwise only branches or moves. NULL without memory. */
struct pt_libipt *pt_libipt_new(struct input *input, bool by_instruction);
void pt_libipt_free(struct pt_libipt *flow);
int pt_libipt_branch(struct pt_libipt *flow, struct branch *branch);
int pt_libipt_runs(struct pt_libipt *flow, struct flow_batch *batch);
int pt_libipt_moves(struct pt_libipt *flow, struct flow_batch *batch);
