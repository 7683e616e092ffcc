/*
 * Turns one lane's transfers into moves, which name their functions and have a time each. Moves refer to nothing in
 * the decoder, so they can be made ahead on one thread and used on another.
 */
#pragma once

#include "backend/decode/callees.h"
#include "backend/decode/decoders.h"

enum move_kind {
	MOVE_NONE, /* it only accounts for instructions and time */
	MOVE_CALL,
	MOVE_RETURN,
	MOVE_JUMP,
	MOVE_CONDITIONAL_JUMP,
	MOVE_INDIRECT_JUMP,
	MOVE_RESUME, /* the thread's trace begins, or goes on after a pause */
};

struct move {
	const struct callee *callee; /* where it leads, or NULL if it leaves the traced code */
	uint64_t address;            /* of a call, the calling instruction; otherwise the target */
	uint64_t time_ns;
	uint32_t instructions; /* those that ran since the move before */
	uint8_t kind;          /* an enum move_kind */
	bool enters;           /* it leads to the start of a function */
};

/* Moves that one thread made in a row, or else a note. */
struct span {
	struct span *next;
	VEC(struct move) moves;
	struct buf note;           /* # lines about a hole in the trace */
	struct stamp stamp;        /* the time is that of the note */
	const struct callee *comm; /* the thread's name */
};

struct span_list {
	struct span *first, *last;
	size_t weight; /* roughly the memory, in moves */
};

void spans_add(struct span_list *list, struct span *span);
/* Takes the first off the list, or gives NULL. */
struct span *spans_take(struct span_list *list);
void spans_fini(struct span_list *list);

struct known_function {
	const struct callee *callee;
	bool is_part; /* a cold part or a label, so its start is not the callee's */
};

/* Set `input` and `callees`, and zero the rest. */
struct mover {
	struct input *input;
	struct callees *callees;
	struct span_list done;                /* for the caller to take */
	struct span_list spare;               /* used spans that the caller has given back */
	VEC(struct known_function) functions; /* by the decoder's numbers */
	struct span *open;
	size_t timed;                           /* how many of the open span's moves have their final time */
	uint64_t tick_ns, untimed_instructions; /* the last timing packet, and what has run since */
	double pace;                            /* nanoseconds for an instruction, between the last two packets */
	uint32_t tid;
	char comm[16];
	const struct callee *comm_callee;
};

/* Decodes for a short while. Returns STEP_BUSY, STEP_END or -errno; after any of them `done` may have grown. */
int mover_step(struct mover *mover);
/* Frees the input too. */
void mover_fini(struct mover *mover);
