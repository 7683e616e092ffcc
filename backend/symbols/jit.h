/* The names that a JIT compiler lists in /tmp/perf-PID.map. Each reader has its own copy, which starts zeroed. */
#pragma once

#include "backend/capture/capture.h"
#include "backend/symbols/symbol_table.h"

struct jit_map {
	struct symbol_table table;
	uint64_t key, next_look_ns;
	char name[32]; /* "" until the file is found */
};

/* Reads the file again if it has changed. Checks are spaced out, so that they take little of the reader's time. */
void jit_map_refresh(struct jit_map *map, const struct capture *capture, uint32_t pid);
