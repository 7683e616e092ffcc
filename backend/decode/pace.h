/*
 * A decoder gives each move the time of the last timing packet, so most calls would take no time at all. This shares
 * the time between two packets out by instructions. A *tick* is the first move after a packet, and keeps its time.
 */
#pragma once

#include "backend/decode/batch.h"

/* All zeros to begin. */
struct pace {
	uint64_t tick_ns; /* the time of the last move that has its final one */
	double ns_per_instruction;
};

/* How many of the moves there are up to the last tick. */
size_t pace_count_timed(const struct pace *pace, const struct move *moves, size_t count);
/* Gives the next moves their times. The last must be a tick. */
void pace_share(struct pace *pace, struct move *moves, size_t count);
/* The same for moves that no tick will follow. They go on at the last pace, but no further than `limit_ns`. */
void pace_finish(struct pace *pace, struct move *moves, size_t count, uint64_t limit_ns);
