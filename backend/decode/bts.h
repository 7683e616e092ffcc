/* Intel's Branch Trace Store: an entry for each taken branch, with no times. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input.h"

/* Reads the next branch. Returns an enum step (see merge.h), or -errno. */
int bts_next_branch(struct input *input, struct branch *branch);
