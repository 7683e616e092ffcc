/* The branch stacks in samples: Intel's and AMD's LBR, and whatever else the kernel reports that way. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/perfdata/sample.h"

/* Reads one entry; index 0 is the newest. Returns whether the hardware had filled that entry. */
bool lbr_entry(const struct sample *sample, size_t index, struct branch *branch);
