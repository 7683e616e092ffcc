/*
 * What a decoder has learnt of the code: its blocks, and the legs through them. CPUs mostly run the same code, so
 * decoders that share their symbols share this too. What they decode does not depend on who has been first.
 */
#pragma once

#include "backend/decode/pt_returns.h"

/* What one decoder has in hand that refers to the atlas. */
struct pt_bookmarks {
	struct pt_bookmarks *next;
	uint32_t *block;
	struct pt_returns *returns;
};

struct pt_atlas {
	struct code_notes notes;
	struct pt_bookmarks *users;
	struct pt_legs legs;
	struct pt_graph graph;
};

/* Joins the users of the atlas that belongs to these symbols. NULL without memory. */
struct pt_atlas *pt_atlas_join(struct symbols *symbols, struct pt_bookmarks *user);
void pt_atlas_leave(struct pt_atlas *atlas, struct pt_bookmarks *user);
/* Begins a turn, in which code is looked for in that input. It first forgets all if it has grown too large. */
void pt_atlas_open(struct pt_atlas *atlas, struct input *input);
