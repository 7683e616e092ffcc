/* Tells readers which thread is running when a tracer starts after a stop. The drain's lock guards all of this. */
#pragma once

#include "backend/capture/backlog.h"

struct mapped_ring;

struct restart {
	bool awaits_record;
	uint64_t position;    /* of the ring's head at the start */
	uint64_t newest_ns;   /* of the last record seen */
	struct running found; /* not yet told to readers */
};

/* Call this just before the ring's tracer starts. */
void restart_expect(struct mapped_ring *ring);
/* Looks at each record of a tracer's ring, once it has the capture's id and clock. `position` is that in the ring. */
void restart_see_record(struct restart *restart, const uint8_t *record, uint64_t position);
/* Publishes the thread, if one was found. Call it before publishing the trace that those records explain. */
void restart_tell(struct restart *restart, struct backlog *backlog);
