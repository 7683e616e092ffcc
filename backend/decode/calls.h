/* The calls and returns in one CPU's trace, with each thread's stack of open calls. */
#pragma once

#include "backend/decode/decoders.h"

struct open_call {
	uint64_t site, entry; /* the calling instruction, and where it led */
};

struct call_stack {
	VEC(struct open_call) frames; /* outermost first */
};

/*
 * A call or a return. A return has the same depth and address as its call. If that call came before the trace began,
 * the return has depth 0 and the address of the return instruction.
 */
struct call {
	bool is_return;
	size_t depth;
	uint64_t address;
	const struct call_stack *stack; /* the thread's stack after this row; valid until the next step */
};

/* The state of one reader. Zero it to begin. */
struct calls {
	struct map stacks; /* by tid */
	struct call_stack *stack;
	uint32_t tid;
	size_t unwinding; /* frames that the last return skipped, each still to be given as a row */
};

/*
 * Finds the next call or return; input_stamp then gives its time and thread. Returns an enum step, or -errno. After
 * STEP_NOTE all stacks are empty, because calls and returns may have been lost.
 */
int calls_next(struct calls *calls, struct input *input, struct call *call);
void calls_fini(struct calls *calls);
