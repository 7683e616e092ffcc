/*
 * The flow of a trace, in three forms: every transfer of control, the runs of code between them, or only the moves
 * between functions. They come in batches, because there are millions of them for each second of decoding.
 */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/callees.h"
#include "backend/decode/input.h"

/*
 * A taken branch. Two more cases have the kind BRANCH_UNKNOWN. With `from` 0, the trace begins or resumes at `to`. With
 * `to` 0, it stops or breaks off after `from`, and the transfer only accounts for the instructions that ran. Any other
 * kind has `to` 0 if it leaves the traced code, as a system call does when the kernel is not traced.
 */
struct transfer {
	uint64_t from, to;
	uint64_t time_ns; /* of the last timing packet before it, or NO_TIME */
	/*
	 * Those that ran since the transfer before. The instruction at `from` is included, unless an interrupt came
	 * before it could run.
	 */
	uint32_t instructions;
	uint32_t from_function, function; /* see function_numbers.h; 0 where the address is 0 */
	uint8_t kind;                     /* an enum branch_kind */
	bool to_entry;                    /* `to` is the first address of a function that has a symbol */
};

enum move_kind {
	MOVE_NONE, /* it only accounts for instructions and time */
	MOVE_CALL,
	MOVE_RETURN,
	MOVE_JUMP,
	MOVE_CONDITIONAL_JUMP, /* or any other way on that is a call only if it leads to the start of a function */
	MOVE_INDIRECT_JUMP,
	MOVE_RESUME, /* the thread's trace begins, or goes on after a pause */
};

/*
 * A transfer that can change which function is running, in the form that a call stack needs. It refers to nothing in
 * the decoder, so it can be made on one thread and used on another.
 */
struct move {
	const struct callee *callee; /* where it leads, or NULL if it leaves the traced code */
	uint64_t address;            /* of a call, the calling instruction; otherwise the target */
	uint64_t time_ns;
	uint32_t instructions; /* those that ran since the move before */
	uint8_t kind;          /* an enum move_kind */
	bool enters;           /* it leads to the start of a function */
};

/* Instructions that ran one after another, with no branch between them. */
struct code_run {
	uint64_t ip;
	uint64_t time_ns; /* as in struct transfer */
	uint32_t instructions;
	uint32_t block; /* a small number, the same for the same code in any process, or 0 */
	bool whole;     /* it has all the instructions of that block */
};

struct known_function {
	const struct callee *callee;
	bool is_part; /* a cold part or a label, so its start is not the callee's */
};

#define MIN_BATCH_ITEMS 8

/* Set `capacity`, and one of `transfers`, `runs`, or `moves` with `input` and `callees`. It is for one input only. */
struct flow_batch {
	struct transfer *transfers;
	struct code_run *runs;
	struct move *moves;
	size_t capacity, count;
	uint32_t edition;  /* the numbers of blocks hold until this changes */
	struct move start; /* a MOVE_RESUME to where the first move comes from. It has no callee if that is nowhere */
	struct input *input;
	struct callees *callees;
	VEC(struct known_function) functions; /* by number */
};

/* These look at the process that is running, and return false without memory. */
bool batch_add(struct flow_batch *batch, const struct transfer *transfer);
/* Only makes the move. */
bool batch_make_move(struct flow_batch *batch, const struct transfer *transfer, struct move *move);
/* Sets `start`, if the batch is still empty. */
bool batch_start_at(struct flow_batch *batch, uint64_t address, uint32_t function);

void batch_fini(struct flow_batch *batch);
