/* Where one CPU's trace has bytes missing, known before the decoder gets there. */
#pragma once

#include "backend/capture/cursor.h"

struct hole {
	uint64_t ring_offset;
	bool partial; /* else the ring was full */
};

/* All zeros, but for `cpu`, is a new one. */
struct holes {
	int cpu;
	VEC(struct hole) ahead; /* in order */
	uint64_t known;         /* every hole before this offset has been listed */
	struct cursor *scout;   /* reads a recording's AUX records ahead of its decoder */
	bool scouted;
};

/* Lists at least the holes up to the end of the segment. 0 or -errno. */
int holes_find(struct holes *holes, struct capture *capture, const struct segment *segment);
void holes_fini(struct holes *holes);
