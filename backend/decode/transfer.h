/*
 * The transfers of control that can change which function is running. They come in batches, because a trace holds
 * millions of them for each second of decoding.
 */
#pragma once

#include "backend/decode/branch.h"

/*
 * A call, a return, an interrupt, an indirect jump, or a direct or conditional jump that leaves its function. Two more
 * cases have the kind BRANCH_UNKNOWN. With `from` 0, the trace begins or resumes at `to`. With `to` 0, it stops or
 * breaks off after `from`, and the transfer only accounts for the instructions that ran. Any other kind has `to` 0 if
 * it leaves the traced code, as a system call does when the kernel is not traced.
 */
struct transfer {
	uint64_t from, to;
	uint64_t time_ns; /* of the last timing packet before it, or NO_TIME */
	/*
	 * Those that ran since the transfer before, all in that one's `function` unless the code fell through the end
	 * of it. The instruction at `from` is included, unless an interrupt came before it could run.
	 */
	uint32_t instructions;
	/*
	 * Numbers for the functions that hold `from` and `to`, or 0 where the address is 0. They are small and dense,
	 * so they can index an array. For the life of an input, a number always stands for the same symbol and dso.
	 */
	uint32_t from_function, function;
	uint8_t kind;  /* an enum branch_kind */
	bool to_entry; /* `to` is the first address of a function that has a symbol */
};

/* The caller sets `items` and `capacity`, which must be at least MIN_TRANSFERS. */
struct transfers {
	struct transfer *items;
	size_t capacity, count;
};

#define MIN_TRANSFERS 8
