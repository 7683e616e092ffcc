/*
 * The times at which some CPU's samples are missing. A loss is reported only once it is over, and by then its thread
 * may have returned on another CPU, so they are found by a pass of their own before any call is paired.
 */
#pragma once

#include "backend/decode/blind_times.h"
#include "backend/summary/scope.h"

struct blind_spots {
	blind_times list;
	struct timeline *timeline; /* NULL once they have all been found */
	struct map cpus;           /* from a number to its struct watched_cpu */
	gap_list gaps;
	size_t next_gap;
	bool failed;
};

/* Open it after the timeline whose calls it is to judge, so that it sees as far. It needs blind_spots_fini anyway. */
int blind_spots_init(struct blind_spots *spots, const struct scope *scope);
/* Works for a short while. Returns 1, 0 when all are found, or -errno. */
int blind_spots_step(struct blind_spots *spots);
void blind_spots_fini(struct blind_spots *spots);
