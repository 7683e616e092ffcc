/* The branch stacks in samples: Intel's and AMD's LBR, and whatever else the kernel reports that way. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/perfdata/sample.h"

/* Index 0 is the newest. False for an entry that the hardware had not filled. */
bool lbr_entry(const struct sample *sample, size_t index, struct branch *branch);
