/* What each new file must repeat in order to stand alone: the tasks, and who was on each traced CPU. */
#pragma once

#include "backend/capture/capture.h"

struct context {
	/* Sideband runs ahead of the samples, so the state lags at the last tick and the newer records are kept whole.
	 */
	struct tasks tasks;
	struct buf recent;
	struct map switches; /* from a CPU to its last record that says who runs */
};

void context_follow(struct context *context, const struct segment *segment, bool traced);
void context_describe(const struct context *context, uint64_t sideband_id, struct buf *out);
void context_fini(struct context *context);
