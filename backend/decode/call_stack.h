/* One thread's open calls, and the rules by which its moves change them. */
#pragma once

#include "backend/decode/call_tree.h"
#include "backend/decode/mover.h"

struct open_call {
	const struct callee *callee;
	const struct callee *borrowed; /* another function, into whose middle it has jumped */
	uint64_t site;                 /* the calling instruction, or a small number if there is none */
	uint32_t node;                 /* in the tree */
	uint64_t called_ns;            /* NO_TIME if the call was not seen, or the trace has had a hole since */
};

typedef VEC(struct open_call) frame_list;

struct call_stack;

/* A call or a return. A return has the depth and callee of its call, or depth 0 if that call was not seen. */
struct call {
	bool is_return;
	bool unseen;
	size_t depth;
	const struct callee *callee;
	const struct call_stack *stack; /* the frames include this call's, unless it was not seen */
	bool leaves_selection;          /* the returns of the frames outside this one will not be told */
};

/* What a reader wants to learn. Any member may be NULL. */
struct call_sink {
	struct call_tree *tree;
	void (*row)(struct call_sink *sink, const struct call *call);
	/* The trace has lost sight of these frames, or has ended, so they get no returns. */
	void (*cut)(struct call_sink *sink, const struct call_stack *stack);
	void (*note)(struct call_sink *sink, const struct span *span);
};

/* Set `sink`, and zero the rest. */
struct call_stack {
	struct call_sink *sink;
	bool by_symbol;     /* only stacks that hold a selected function give rows */
	struct stamp stamp; /* of the last move */
	const struct callee *comm;
	/*
	 * Outermost first. The first is the base: the function that the thread was found in, or has since returned to.
	 * Its call was not seen, and its callee is NULL while unknown. There is no frame at all after a hole.
	 */
	frame_list frames;
	frame_list earlier; /* the frames from before a hole, until a return leads back into them */
	uint64_t began_ns;  /* when the trace found the thread, at first or after the hole */
	size_t inferred;    /* how many outer frames have been found since then */
	size_t lane;        /* where it last ran */
	bool failed;
};

/*
 * Applies moves in order. The tree is charged for those at `from_ns` or later, with the time from `since_ns` on, or
 * from the first move if that is NO_TIME.
 */
void call_stack_follow(struct call_stack *stack, const struct move *moves, size_t count, uint64_t since_ns,
		       uint64_t from_ns);
/* The outermost frame that is of a selected function, or NULL. */
const struct open_call *call_stack_selected(const struct call_stack *stack);
/* Says that moves may have been lost. */
void call_stack_cut(struct call_stack *stack);
/* Says that the thread has ended, or runs another program. The stack can be used again, and holds no memory. */
void call_stack_end(struct call_stack *stack);
/* Follows a compaction of the tree. */
void call_stack_renumber(struct call_stack *stack, const uint32_t *moved);
