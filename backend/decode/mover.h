/* Decodes one lane into spans of moves, and gives each move a time of its own. */
#pragma once

#include "backend/decode/decoders.h"
#include "backend/decode/pace.h"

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

/* Set the batch's `input` and `callees`, and zero the rest. */
struct mover {
	struct flow_batch batch;
	struct span_list done;  /* for the caller to take */
	struct span_list spare; /* used spans that the caller has given back */
	struct span *open;
	size_t timed; /* how many of the open span's moves have their final time */
	struct pace pace;
	uint32_t tid;
	char comm[COMM_BYTES + 1];
	const struct callee *comm_callee;
};

/* Decodes for a short while. Returns STEP_BUSY, STEP_END or -errno; after any of them `done` may have grown. */
int mover_step(struct mover *mover);
/* Frees the input too. */
void mover_fini(struct mover *mover);
