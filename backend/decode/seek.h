/*
 * Passes over the stretches of a trace that end before the selected time, without decoding them. Only the next
 * stretch's time says that one is not needed, so the bytes are hidden from the decoder until then.
 */
#pragma once

#include "base.h"

struct input;

struct seek {
	bool active;
	size_t hidden; /* bytes before the input's `used` that its decoder has not seen */
	/* Offsets in the raw file: where to look for the next stretch, and the start of the last early one. */
	uint64_t scanned, early;
};

/* input_more calls these two around its work. The second takes the step that this gave, and gives the one to return. */
void seek_uncover(struct input *input);
int seek_advance(struct input *input, int step);
