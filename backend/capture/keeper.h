/*
 * A keeper holds on to what a live capture's sideband refers to, such as the files that its tasks map. A later layer
 * supplies it. The capture makes these calls under its lock and often on a drain loop, so none of them may wait.
 */
#pragma once

#include "backend/capture/capture.h"

struct keeper {
	/* These records have been published. Those without a time of their own count as of `time_ns`. */
	void (*added)(struct keeper *keeper, const void *records, size_t size, uint64_t time_ns);
	/* The journal has shrunk to these records, so what only the others needed can be let go. */
	void (*shrunk)(struct keeper *keeper, const struct buf *records);
	/* Makes the keeper of a snapshot. NULL without memory. */
	struct keeper *(*freeze)(struct keeper *keeper);
	void (*release)(struct keeper *keeper);
};

/* Gives a new capture its keeper, which it releases when it is freed. */
void capture_set_keeper(struct capture *capture, struct keeper *keeper);
/* NULL for a recording. */
struct keeper *capture_keeper(const struct capture *capture);
