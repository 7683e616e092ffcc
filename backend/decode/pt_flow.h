/* One CPU's Intel PT trace as the path that it took. Without libipt, each gives one note that says so. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input.h"

struct pt_flow;

/*
 * Each gives an enum step, or -errno; the input has the row's time and thread, and the notes. *flow starts as NULL,
 * and is used with only one of the two.
 */
int pt_next_branch(struct pt_flow **flow, struct input *input, struct branch *branch);
int pt_next_instruction(struct pt_flow **flow, struct input *input, uint64_t *ip);
void pt_flow_free(struct pt_flow *flow);
