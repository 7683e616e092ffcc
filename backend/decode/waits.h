/*
 * How long each thread stayed off the CPUs after each sample of `off-cpu`.
 *
 * A wait's length is known only at its end, and its stack can be named only with the mappings of its start. So the
 * lengths are found in a pass of their own, before the samples are read. That pass covers every CPU and time, whatever
 * the view selects, since a thread may wake anywhere.
 */
#pragma once

#include "backend/decode/timeline.h"

struct waits;

/*
 * Owns the cursor, which must be on ALL_CPUS. Every lane must have been drained after `drained_ns`. Returns NULL if the
 * cursor is NULL or memory runs out.
 */
struct waits *waits_new(struct cursor *cursor, const struct declared_event *event, uint64_t drained_ns);
void waits_free(struct waits *waits);
/* Does a bounded part of the pass. Returns 1 after progress, 0 once it is complete, or -errno. */
int waits_step(struct waits *waits);

enum wait_outcome {
	WAIT_TIMED,
	WAIT_UNFINISHED, /* the thread had not run again by the end, or it is a CPU's idle task */
	WAIT_UNSURE,     /* records are missing, in which it may have run */
};

/* For the sample with this stamp, after the pass. */
enum wait_outcome waits_find(const struct waits *waits, const struct stamp *stamp, uint64_t *length_ns);
