/* The inside of a struct symbols, for the files of this folder. */
#pragma once

#include "backend/symbols/jit.h"
#include "backend/symbols/kernel.h"

struct symbols {
	int refs;
	struct capture *capture;
	struct map images; /* by locate_key; NULL for a file that was not found */
	struct jits jits;
	struct map copies; /* copies of code for the PT decoder: see code.c */
	struct map frames; /* unwinding tables, by their image's key */
	uint64_t copied_bytes;
	struct sources *sources; /* NULL until a view asks for places or source lines */
	struct kernel kernel;
	bool failed; /* an allocation has failed, so some name or unwinding rule is missing */
	struct {
		const struct tasks *tasks;
		const struct space *space;
		uint64_t versions;
		struct location location;
	} last;
};

/* The symbols of the mapping's file, or NULL if that was not found. Valid until the next call. */
const struct image *symbols_image(struct symbols *symbols, const struct mapping *mapping);
void symbols_drop_copies(struct symbols *symbols);
void symbols_drop_frames(struct symbols *symbols);
void symbols_drop_sources(struct symbols *symbols);
