/* Names for code that a JIT compiler made, from its jitdump file or its /tmp/perf-PID.map. For this folder only. */
#pragma once

#include "backend/symbols/symbols.h"

/* The JITs' files that one reader has loaded. All zeros is an empty one. */
struct jits {
	struct map files;
	uint64_t bytes;
	uint64_t looks; /* how often a file was looked for */
	bool failed;    /* an allocation has failed */
};

/* Sets the location's symbol and dso, if a JIT names the address. `mapping` may be NULL. */
void jits_lookup(struct jits *jits, struct capture *capture, const struct tasks *tasks, uint32_t pid,
		 const struct mapping *mapping, uint64_t address, struct location *location);
void jits_fini(struct jits *jits);
