#include "backend/decode/mover.h"

#include <stdio.h>

#define BATCH_MOVES 1536
#define WORK_AT_ONCE 4096
#define SPAN_MOVES 2048
#define SPAN_OVERHEAD 64
/* Moves wait for the next timing packet. Past this many they keep the time of the last one. */
#define MAX_UNTIMED_MOVES 65536

void spans_add(struct span_list *list, struct span *span)
{
	span->next = NULL;
	*(list->first ? &list->last->next : &list->first) = span;
	list->last = span;
	list->weight += span->moves.capacity + SPAN_OVERHEAD;
}

struct span *spans_take(struct span_list *list)
{
	struct span *span = list->first;

	if (span) {
		list->first = span->next;
		list->weight -= span->moves.capacity + SPAN_OVERHEAD;
	}
	return span;
}

void spans_fini(struct span_list *list)
{
	for (struct span *span; (span = spans_take(list));) {
		vec_fini(&span->moves);
		buf_fini(&span->note);
		free(span);
	}
}

static void close_span(struct mover *mover, uint64_t limit_ns)
{
	struct span *span = mover->open;

	if (!span || (!span->moves.count && !span->note.size))
		return;
	if (span->moves.count)
		pace_finish(&mover->pace, span->moves.items + mover->timed, span->moves.count - mover->timed, limit_ns);
	spans_add(&mover->done, span);
	mover->open = NULL;
}

static bool open_span(struct mover *mover)
{
	struct span *span = spans_take(&mover->spare) ?: calloc(1, sizeof(*span));

	mover->open = span;
	mover->timed = 0;
	if (span) {
		span->moves.count = span->note.size = 0;
		span->stamp = input_stamp(mover->batch.input);
		span->comm = mover->comm_callee;
	}
	return span;
}

/* Points the batch past the end of the open span, so that the decoder writes there. */
static bool place_batch(struct mover *mover)
{
	if ((!mover->open && !open_span(mover)) || !vec_reserve(&mover->open->moves, BATCH_MOVES + 1))
		return false;
	mover->batch.moves = mover->open->moves.items + mover->open->moves.count;
	mover->batch.capacity = BATCH_MOVES;
	return true;
}

/* Closes the span before the batch, which then begins the next, after `gap` free places. */
static bool begin_span(struct mover *mover, uint64_t limit_ns, size_t gap)
{
	struct flow_batch *batch = &mover->batch;
	const struct move *moves = batch->moves;

	close_span(mover, limit_ns);
	if (!place_batch(mover))
		return false;
	memmove(batch->moves + gap, moves, batch->count * sizeof(*moves));
	batch->count += gap;
	return true;
}

static void take_moves(struct mover *mover, size_t count)
{
	mover->open->moves.count += count;
	mover->batch.moves += count;
	mover->batch.count -= count;
}

/* A span ends where possible with a move that has its final time. No time depends on where a batch happens to end. */
static bool take_batch(struct mover *mover)
{
	struct flow_batch *batch = &mover->batch;
	size_t room = MAX_UNTIMED_MOVES - (mover->open->moves.count - mover->timed), timed;

	if (batch->count > room && (!room || batch->moves[room - 1].time_ns <= mover->pace.tick_ns)) {
		take_moves(mover, room);
		if (!begin_span(mover, NO_TIME, 0))
			return false;
	}
	timed = pace_count_timed(&mover->pace, batch->moves, batch->count);
	if (timed) {
		struct span *span = mover->open;

		take_moves(mover, timed);
		pace_share(&mover->pace, span->moves.items + mover->timed, span->moves.count - mover->timed);
		mover->timed = span->moves.count;
		if (span->moves.count >= SPAN_MOVES && !begin_span(mover, NO_TIME, 0))
			return false;
	}
	mover->open->moves.count += batch->count;
	if (mover->pace.tick_ns == NO_TIME && mover->open->moves.count >= SPAN_MOVES)
		close_span(mover, NO_TIME);
	return true;
}

/* Begins a new span if the CPU has switched threads, or the thread has another name. */
static bool follow_thread(struct mover *mover)
{
	struct flow_batch *batch = &mover->batch;
	uint32_t tid = input_stamp(mover->batch.input).tid;
	const struct thread *thread = tasks_thread(input_tasks(mover->batch.input), tid);
	const char *comm = thread ? thread->comm : "";
	uint64_t switched_ns = input_take_switch_time(batch->input);

	if (switched_ns != NO_TIME || !mover->comm_callee || tid != mover->tid || strcmp(comm, mover->comm) != 0) {
		/* Where the kernel is traced, threads change without a pause, so no move says where the new one is. */
		bool resumes = batch->start.callee;
		uint64_t first_ns = batch->moves->time_ns;

		mover->tid = tid;
		snprintf(mover->comm, sizeof(mover->comm), "%s", comm);
		mover->comm_callee = callees_find(batch->callees, &(struct location){ .symbol = mover->comm });
		if (!mover->comm_callee || !begin_span(mover, min_u64(switched_ns ?: first_ns, first_ns), resumes))
			return false;
		batch->start.time_ns = mover->pace.tick_ns ? min_u64(mover->pace.tick_ns, first_ns) : first_ns;
		if (resumes)
			*batch->moves = batch->start;
	}
	if (!mover->open->moves.count) {
		mover->open->stamp = input_stamp(batch->input);
		mover->open->comm = mover->comm_callee;
	}
	return true;
}

static bool add_note(struct mover *mover)
{
	struct source *source = input_source(mover->batch.input);
	bool added;

	close_span(mover, source->time_ns);
	if (!mover->open && !open_span(mover))
		return false;
	mover->open->stamp = input_stamp(mover->batch.input);
	buf_append(&mover->open->note, &source->note);
	added = !mover->open->note.failed && !source->note.failed;
	source->note.size = 0;
	close_span(mover, NO_TIME);
	mover->comm_callee = NULL;
	return added;
}

int mover_step(struct mover *mover)
{
	struct flow_batch *batch = &mover->batch;
	int step = STEP_BUSY;

	for (size_t work = 0; work + mover->done.weight < WORK_AT_ONCE && step > 0; work += 1 + batch->count) {
		step = place_batch(mover) ? input_next_batch(batch->input, batch) : -ENOMEM;
		if ((step == STEP_ROW && !(follow_thread(mover) && take_batch(mover))) ||
		    (step == STEP_NOTE && !add_note(mover)))
			return -ENOMEM;
	}
	if (step > 0)
		return STEP_BUSY;
	/* A live reader gets its rows now, since the next timing packet may be long in coming. */
	close_span(mover, input_stamp(mover->batch.input).time_ns);
	return step;
}

void mover_fini(struct mover *mover)
{
	if (mover->open)
		spans_add(&mover->done, mover->open);
	mover->open = NULL;
	spans_fini(&mover->done);
	spans_fini(&mover->spare);
	batch_fini(&mover->batch);
	input_free(mover->batch.input);
	mover->batch.input = NULL;
}
