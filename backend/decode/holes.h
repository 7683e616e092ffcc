/*
 * Finds where bytes are missing from one CPU's trace before the decoder reaches them, so that it never decodes across a
 * loss. A live capture lists its losses as gaps; a recording has them as flags in its PERF_RECORD_AUX records.
 */
#pragma once

#include "backend/capture/cursor.h"

struct hole {
	uint64_t ring_offset;
	bool partial; /* PERF_AUX_FLAG_PARTIAL; otherwise the ring was full */
};

/* To begin, zero it and set `cpu`. */
struct holes {
	int cpu;
	VEC(struct hole) ahead; /* holes that the decoder has not reached, by rising offset */
	uint64_t known;         /* every hole before this offset has been listed */
	struct cursor *scout;   /* reads a recording's AUX records ahead of its decoder */
	bool scouted;
};

/* Adds to `ahead` all holes up to the end of the segment, and perhaps later ones. Returns 0 or -errno. */
int holes_find(struct holes *holes, struct capture *capture, const struct segment *segment);
void holes_fini(struct holes *holes);
