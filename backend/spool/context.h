/*
 * Each spooled file must be readable alone, so it begins by repeating what earlier files said: the threads, their
 * mappings, and which thread was running on each traced CPU. A context keeps track of that.
 */
#pragma once

#include "backend/capture/capture.h"

struct context {
	/*
	 * Sideband arrives before the samples of its time. So `tasks` is the state at the last tick, and the records
	 * since then are kept as they are, in `recent`.
	 */
	struct tasks tasks;
	struct buf recent;
	struct map running; /* from a CPU to its struct running */
};

/* Updates the context from a segment that is being written. `traced` says whether the capture has a tracer. */
void context_follow(struct context *context, const struct segment *segment, bool traced);
/* Adds the records with which a new file begins. */
void context_describe(const struct context *context, uint64_t sideband_id, struct buf *out);
void context_fini(struct context *context);
