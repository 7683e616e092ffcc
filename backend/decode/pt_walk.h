/*
 * libipt's decoders over a stream. They take one fixed buffer, so each gets the trace from one PSB to the end of the
 * next PSB's header, which makes it stop at the very instruction where the following one starts. A live trace's
 * unfinished stretch is decoded as far as it goes; when more comes it is decoded again, less what was given before.
 */
#pragma once

#include "backend/decode/pt_image.h"

#include <intel-pt.h>

struct pt_walk {
	struct input *input;
	struct code_image code;
	struct pt_config config;
	bool by_instruction;
	struct pt_block_decoder *blocks; /* at most one of these two */
	struct pt_insn_decoder *instructions;
	int status;
	size_t size;     /* of the stretch, less the next header; 0 while it is unfinished */
	size_t searched; /* for the next PSB */
	size_t tried;    /* how many bytes of an unfinished stretch have been decoded */
	uint64_t events, given_events, given_instructions;
	bool tracing, may_switch;
	uint64_t tsc;
};

/* Straight code, of which only the last instruction may branch; or else an event. */
struct pt_move {
	bool is_event;
	struct pt_block block;
	struct pt_event event;
};

/* Needs zeros. With `by_instruction` each block is one instruction. */
int pt_walk_init(struct pt_walk *walk, struct input *input, bool by_instruction);
void pt_walk_fini(struct pt_walk *walk);
/* Gives an enum step, or -errno. After a note the path does not continue from where it was. */
int pt_walk_next(struct pt_walk *walk, struct pt_move *move);
