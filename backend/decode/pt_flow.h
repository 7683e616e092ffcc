/* One CPU's Intel PT trace as the path that it took. Without libipt, each gives one note that says so. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input.h"

/* As struct decoder describes them. */
int pt_next_branch(struct input *input, struct branch *branch);
int pt_next_instruction(struct input *input, uint64_t *ip);
