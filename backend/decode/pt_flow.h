/*
 * Decodes one CPU's Intel PT trace into the branches or instructions that ran. The tuned decoder (pt_fast.h)
 * does it unless it declines the trace. In a build without libipt, these functions give a single # line that says so.
 */
#pragma once

#include "backend/decode/batch.h"
#include "backend/decode/branch.h"
#include "backend/decode/input.h"

/* See struct decoder in decoders.h. */
int pt_next_branch(struct input *input, struct branch *branch);
int pt_next_instruction(struct input *input, uint64_t *ip);
int pt_next_batch(struct input *input, struct flow_batch *batch);
const uint8_t *pt_run_sizes(struct input *input, const struct code_run *run);
uint64_t pt_stretch_time(const struct input *input, size_t at);
