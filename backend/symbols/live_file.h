/* Opens the very file that a live process mapped, even if its path now means another. For this folder only. */
#pragma once

#include "backend/symbols/builds.h"

struct live_file {
	uint64_t since_ns; /* it has had these contents from this time on, which is no later than the mapping */
	uint64_t state;
};

/* A descriptor, or -errno if the file has been changed, replaced or removed and no process still has it. */
int live_file_open(const struct mapping *mapping, struct live_file *found);
/* Whether it is still as it was found. */
bool live_file_is_unchanged(int fd, const struct live_file *found);
/* The debug file for `fd`, on this machine or in the process's root. A descriptor, or -errno. */
int live_debug_file_open(const struct mapping *mapping, int fd);
/* The JIT map in a running process's own /tmp. A descriptor, or -errno. */
int live_jit_map_open(uint32_t pid);
