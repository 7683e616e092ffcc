/* The calls that have not returned. A compressed return does not say where it leads, so the decoder has to remember. */
#pragma once

#include "backend/decode/pt_legs.h"

#define RETURN_SLOTS 1024

/* A return leads to `origin` plus the station's offset. */
struct return_slot {
	uint64_t origin;
	uint32_t station; /* or 0 */
};

/* All zeros is an empty stack. */
struct pt_returns {
	size_t count;
	uint64_t salt; /* the state of the mappings, and the mode, for which the stations are good */
	struct return_slot slots[RETURN_SLOTS]; /* the first stays empty, for a return with no call to find */
};

static inline struct return_slot *pt_returns_bottom(struct pt_returns *returns)
{
	return returns->slots + 1;
}

/* May drop calls that the CPU has long forgotten. Returns for how many more there is room. */
size_t pt_returns_make_room(struct pt_returns *returns);
void pt_returns_push(struct pt_returns *returns, uint64_t ip);
/* The CPU pops its stack at every near return, whether or not it can compress it. Gives 0 if it is empty. */
uint64_t pt_returns_pop(struct pt_returns *returns, const struct pt_legs *legs);
/* Keeps only the addresses. */
void pt_returns_forget_stations(struct pt_returns *returns, const struct pt_legs *legs);
