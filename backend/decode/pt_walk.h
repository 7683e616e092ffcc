/*
 * Runs libipt's decoders on a trace that is still growing, although they can only work on a fixed buffer.
 *
 * The trace is cut into stretches, each from one PSB packet to the next, and each stretch gets a new decoder. Its
 * buffer also includes the next PSB's header (up to PSBEND), which makes libipt stop at exactly the instruction where
 * the next stretch starts.
 *
 * The last stretch of a live trace is unfinished. It is decoded as far as it goes. When more bytes arrive it is decoded
 * again from its start, and the instructions and events that were already returned are skipped.
 */
#pragma once

#include "backend/decode/pt_image.h"
#include "backend/decode/pt_settings.h"

#include <intel-pt.h>

struct pt_walk {
	struct input *input;
	struct code_image code;
	struct pt_settings settings;
	bool by_instruction;
	struct pt_block_decoder *blocks; /* at most one of these two */
	struct pt_insn_decoder *instructions;
	int status;
	size_t size;     /* of the stretch without the next header; 0 while it is unfinished */
	size_t searched; /* how many bytes have been searched for the next PSB */
	size_t tried;    /* how many bytes of an unfinished stretch have been decoded */
	uint64_t events, given_events, given_instructions;
	bool tracing, may_switch;
	uint64_t tsc;
};

/* One result from libipt: an event, or a block of instructions of which only the last may be a branch. */
struct pt_move {
	bool is_event;
	struct pt_block block;
	struct pt_event event;
};

/* `walk` must be zeroed. With `by_instruction`, each block is one instruction. Returns 0 or -ENOMEM. */
int pt_walk_init(struct pt_walk *walk, struct input *input, bool by_instruction);
void pt_walk_fini(struct pt_walk *walk);
/* Returns an enum step, or -errno. After STEP_NOTE, the next move does not continue from the previous one. */
int pt_walk_next(struct pt_walk *walk, struct pt_move *move);
