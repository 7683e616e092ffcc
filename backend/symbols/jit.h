/* The names that a JIT compiler lists in /tmp/perf-PID.map. Each reader has its own struct, which starts zeroed. */
#pragma once

#include "backend/capture/capture.h"
#include "backend/symbols/image.h"

struct jit_map {
	struct image *image; /* NULL until the file is found */
	uint64_t next_look_ns;
	char name[32];
};

/*
 * Reads the file again if it has changed. Checks are spaced out, so that they take little of the reader's time. Returns
 * 0 or -errno; the names stay as they were after a failure.
 */
int jit_map_refresh(struct jit_map *map, struct capture *capture, uint32_t pid);
