/* The calls and returns in one CPU's trace, with each thread's stack of open calls. */
#pragma once

#include "backend/decode/decoders.h"

struct open_call {
	uint64_t site, entry; /* the calling instruction, and where it led */
};

struct call_stack {
	VEC(struct open_call) frames; /* outermost first */
};

/* A return repeats the depth and address of its call. One whose call was not seen has depth 0 and its own address. */
struct call {
	bool is_return;
	size_t depth;
	uint64_t address;
	const struct call_stack *stack; /* the thread's, afterwards; valid until the next step */
};

/* All zeros is a new one. */
struct calls {
	struct map stacks; /* by tid */
	struct call_stack *stack;
	uint32_t tid;
	size_t unwinding; /* how many more frames the last return left */
};

/* Gives an enum step, or -errno; the input has the time and thread. After a note all stacks are empty. */
int calls_next(struct calls *calls, struct input *input, struct call *call);
void calls_fini(struct calls *calls);
