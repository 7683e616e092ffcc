#include "backend/decode/moves.h"

#include <stdio.h>

#define BATCH_TRANSFERS 512
#define STEPS_AT_ONCE 4096
#define SPAN_MOVES 2048
#define SPAN_OVERHEAD 64
/* Moves wait for the next timing packet. Past this many they keep the time of the last one. */
#define MAX_SPAN_MOVES 65536
#define DIRECT_CALL_BYTES 5
/* A long wait for a timing packet, with this much less work done than before, means that the CPU slept. */
#define SLEEP_NS 100000
#define SLEEP_SLOWDOWN 64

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

/* Gives the moves that wait for a time one each, at the present pace but no later than `limit_ns`. */
static inline void share_time(struct mover *mover, uint64_t limit_ns)
{
	struct span *span = mover->open;
	uint64_t tick_ns = mover->tick_ns;
	double pace = mover->pace, most = (double)min_u64(limit_ns - tick_ns, INT64_MAX / 2);
	int64_t instructions = 0;

	mover->untimed_instructions = 0;
	if (!span || !span->moves.count)
		return;
	for (struct move *move = span->moves.items + mover->timed, *end = span->moves.items + span->moves.count;
	     move < end; move++) {
		double elapsed = (double)(instructions += move->instructions) * pace;

		move->time_ns = tick_ns + (uint64_t)(int64_t)(elapsed < most ? elapsed : most);
	}
	mover->timed = span->moves.count;
}

/*
 * The last move is the first after a timing packet. Time in which no instruction ran is not shared out, since that
 * would stretch the short calls before a pause over all of it. It falls to the last move.
 */
static inline void tick(struct mover *mover, struct move *move, uint64_t time_ns)
{
	uint64_t elapsed = time_ns - mover->tick_ns;

	if (mover->tick_ns != NO_TIME && move->kind != MOVE_RESUME && mover->untimed_instructions) {
		double pace = (double)elapsed / (double)(int64_t)mover->untimed_instructions;

		if (elapsed < SLEEP_NS || mover->pace <= 0 || pace < mover->pace * SLEEP_SLOWDOWN)
			mover->pace = pace;
	}
	share_time(mover, time_ns);
	mover->tick_ns = move->time_ns = time_ns;
}

static void close_span(struct mover *mover, uint64_t limit_ns)
{
	struct span *span = mover->open;

	share_time(mover, max_u64(limit_ns, mover->tick_ns));
	if (!span)
		return;
	if (span->moves.count)
		mover->tick_ns = vec_last(&span->moves)->time_ns;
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
		span->stamp = input_stamp(mover->input);
		span->comm = mover->comm_callee;
	}
	return span;
}

static const struct known_function *learn_function(struct mover *mover, uint32_t number, uint64_t address)
{
	struct location location;

	while (mover->functions.count <= number)
		if (!vec_push(&mover->functions, (struct known_function){ 0 }))
			return NULL;
	if (input_locate(mover->input, address, &location) < 0)
		return NULL;
	mover->functions.items[number] =
		(struct known_function){ callees_find(mover->callees, &location), location.cold || location.owner };
	return mover->functions.items[number].callee ? &mover->functions.items[number] : NULL;
}

/* The answer is valid until the next call. NULL without memory. */
static inline const struct known_function *function_at(struct mover *mover, uint32_t number, uint64_t address)
{
	static const struct known_function untraced;

	if (number < mover->functions.count && mover->functions.items[number].callee)
		return &mover->functions.items[number];
	return number ? learn_function(mover, number, address) : &untraced;
}

static inline enum move_kind kind_of(const struct transfer *transfer)
{
	static const uint8_t kinds[] = {
		[BRANCH_UNKNOWN] = MOVE_RESUME,
		[BRANCH_CONDITIONAL] = MOVE_CONDITIONAL_JUMP,
		[BRANCH_JUMP] = MOVE_JUMP,
		[BRANCH_INDIRECT_JUMP] = MOVE_INDIRECT_JUMP,
		[BRANCH_CALL] = MOVE_CALL,
		[BRANCH_INDIRECT_CALL] = MOVE_CALL,
		[BRANCH_RETURN] = MOVE_RETURN,
		[BRANCH_SYSCALL] = MOVE_CALL,
		[BRANCH_SYSRET] = MOVE_RETURN,
		[BRANCH_INTERRUPT] = MOVE_CALL,
		[BRANCH_INTERRUPT_RETURN] = MOVE_RETURN,
		[BRANCH_ABORT] = MOVE_INDIRECT_JUMP,
	};
	enum move_kind kind = kinds[transfer->kind];

	if (!transfer->to)
		return kind == MOVE_RETURN ? kind : MOVE_NONE;
	/* A call to the next instruction only fetches its own address. */
	if (transfer->to == transfer->from + DIRECT_CALL_BYTES && transfer->kind == BRANCH_CALL && !transfer->to_entry)
		return MOVE_NONE;
	return ((kind == MOVE_INDIRECT_JUMP) & (transfer->function == transfer->from_function)) ? MOVE_NONE : kind;
}

/*
 * Copies transfers up to the first that has a new time. Returns how many, or 0 without memory. No CPU can predict the
 * kinds, so masks take the place of branches on them.
 */
static inline size_t copy_moves(struct mover *mover, const struct transfer *transfers, size_t count, struct move *moves)
{
	uint64_t tick_ns = mover->tick_ns, instructions = 0;
	size_t done = 0;

	do {
		const struct transfer *transfer = &transfers[done];
		const struct known_function *function = function_at(mover, transfer->function, transfer->to);
		enum move_kind kind = kind_of(transfer);
		uint64_t address = transfer->to ^ ((transfer->to ^ transfer->from) & -(uint64_t)(kind == MOVE_CALL));

		if (!function)
			return 0;
		moves[done] = (struct move){ function->callee,       address, tick_ns,
					     transfer->instructions, kind,    transfer->to_entry & !function->is_part };
		instructions += transfer->instructions;
	} while (transfers[done++].time_ns <= tick_ns && done < count);
	mover->untimed_instructions += instructions;
	return done;
}

static bool add_moves(struct mover *mover, const struct transfer *transfers, size_t count)
{
	while (count) {
		struct span *span;
		size_t done;

		if ((!mover->open && !open_span(mover)) || !vec_reserve(&mover->open->moves, count))
			return false;
		span = mover->open;
		done = copy_moves(mover, transfers, min_u64(count, MAX_SPAN_MOVES - span->moves.count),
				  span->moves.items + span->moves.count);
		if (!done)
			return false;
		span->moves.count += done;
		transfers += done;
		count -= done;
		if (transfers[-1].time_ns > mover->tick_ns)
			tick(mover, vec_last(&span->moves), transfers[-1].time_ns);
		if (span->moves.count >= SPAN_MOVES &&
		    (mover->timed == span->moves.count || mover->tick_ns == NO_TIME ||
		     span->moves.count == MAX_SPAN_MOVES))
			close_span(mover, mover->tick_ns);
	}
	return true;
}

/* Begins a new span if the batch is of another thread, or the thread has another name. */
static bool follow_thread(struct mover *mover, const struct transfer *first)
{
	uint32_t tid = input_stamp(mover->input).tid;
	const struct thread *thread = tasks_thread(input_tasks(mover->input), tid);
	const char *comm = thread ? thread->comm : "";

	if (mover->comm_callee && tid == mover->tid && !strcmp(comm, mover->comm))
		return true;
	close_span(mover, first->time_ns);
	mover->tid = tid;
	snprintf(mover->comm, sizeof(mover->comm), "%s", comm);
	mover->comm_callee = callees_find(mover->callees, &(struct location){ .symbol = mover->comm });
	if (!mover->comm_callee)
		return false;
	/* Where the kernel is traced, threads change without a pause, so no transfer says where the new one is. */
	return !first->from || add_moves(mover,
					 &(struct transfer){ .to = first->from,
							     .function = first->from_function,
							     .time_ns = mover->tick_ns ?: first->time_ns },
					 1);
}

static bool add_batch(struct mover *mover, const struct transfers *batch)
{
	return follow_thread(mover, batch->items) && add_moves(mover, batch->items, batch->count);
}

static bool add_note(struct mover *mover)
{
	struct source *source = input_source(mover->input);
	bool added;

	close_span(mover, source->time_ns);
	if (!open_span(mover))
		return false;
	buf_append(&mover->open->note, &source->note);
	added = !mover->open->note.failed && !source->note.failed;
	source->note.size = 0;
	close_span(mover, NO_TIME);
	mover->comm_callee = NULL;
	return added;
}

int mover_step(struct mover *mover)
{
	struct transfer items[BATCH_TRANSFERS];
	int step = STEP_BUSY;

	for (size_t work = 0; work < STEPS_AT_ONCE && step > 0; work++) {
		struct transfers batch = { items, COUNT_OF(items), 0 };

		step = input_next_transfers(mover->input, &batch);
		if ((step == STEP_ROW && !add_batch(mover, &batch)) || (step == STEP_NOTE && !add_note(mover)))
			return -ENOMEM;
		work += batch.count;
	}
	if (step > 0)
		return STEP_BUSY;
	/* A live reader gets its rows now, since the next timing packet may be long in coming. */
	close_span(mover, input_stamp(mover->input).time_ns);
	return step;
}

void mover_fini(struct mover *mover)
{
	close_span(mover, NO_TIME);
	spans_fini(&mover->done);
	spans_fini(&mover->spare);
	vec_fini(&mover->functions);
	input_free(mover->input);
	mover->input = NULL;
}
