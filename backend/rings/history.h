/*
 * In overwrite mode the AUX ring is a flight recorder. Its history is the trace that it now holds, with the holes in
 * it.
 */
#pragma once

#include "backend/capture/capture.h"

#define MAX_HISTORY_HOLES 64

/*
 * Nothing says how often an overwriting ring has wrapped. So a hole keeps a copy of the bytes that came just before it,
 * and is still in the ring for as long as those are.
 */
struct history_hole {
	uint64_t position, time_ns;
	enum gap_cause cause;
	uint8_t before[64];
};

/* The newest holes. Older ones are overwritten. */
struct history_holes {
	struct history_hole items[MAX_HISTORY_HOLES];
	uint64_t count; /* of all there have been */
};

/* A paused ring's contents, and their holes at offsets from the first byte. */
struct history {
	struct aux_piece piece;
	struct gap holes[MAX_HISTORY_HOLES];
	size_t hole_count;
};

struct drain;
struct mapped_ring;

/* Needs the drain's lock. */
void history_note_hole(struct mapped_ring *ring, enum gap_cause cause, uint64_t position, uint64_t time_ns);
/* Describes what the ring holds. The tracer must be paused or off. Returns whether there is an overwriting ring. */
bool history_read(struct drain *drain, struct history *history);
/* Lists the holes of a history whose bytes the lane has just been given. */
void history_list_holes(const struct history *history, struct lane *lane);
/* Copies the history of a tracer that has stopped to the drain's lane, or counts it as lost. */
void history_save(struct drain *drain);
