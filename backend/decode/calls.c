#include "backend/decode/calls.h"

#include "backend/base/heap.h"
#include "backend/decode/feed.h"

#define MAX_THREADS 1024
#define MOVES_PER_STEP 4096

/* A lane's place. */
struct head {
	size_t lane;
	struct span *span;
	size_t used;
	uint64_t next_ns, last_ns; /* the times of the next move or note, and of the last move */
	uint64_t thread;           /* the key of the stack that made the last move, or 0 after a hole */
};

typedef VEC(struct head *) head_list;

struct calls {
	struct call_sink *sink;
	struct selection selection;
	bool interleaved;
	struct feed *feed;
	VEC(struct head) heads;
	/* A lane that has not ended is in one of these: it has a span, is being decoded, or waits for live trace. */
	head_list heap, decoding, dry;
	struct map stacks;
	uint64_t first_ns, last_ns;
	bool begun;
};

struct calls *calls_new(struct call_sink *sink, const struct selection *selection, bool interleaved)
{
	struct calls *calls = malloc(sizeof(*calls));

	if (!calls)
		return NULL;
	*calls = (struct calls){ sink, *selection, interleaved, .first_ns = UINT64_MAX };
	calls->feed = feed_new(sink->row, &calls->selection);
	if (sink->tree)
		call_tree_add(sink->tree, 0, NULL);
	if (calls->feed && !(sink->tree && sink->tree->failed))
		return calls;
	calls_free(calls);
	return NULL;
}

static void free_stacks(struct calls *calls)
{
	map_each(slot, &calls->stacks) {
		struct call_stack *stack = slot->pointer;

		vec_fini(&stack->frames);
		vec_fini(&stack->earlier);
		free(stack);
	}
	map_fini(&calls->stacks);
}

static void end_stacks(struct calls *calls)
{
	map_each(slot, &calls->stacks)
		call_stack_end(slot->pointer);
	free_stacks(calls);
}

void calls_free(struct calls *calls)
{
	struct span_list spans = { 0 };

	if (!calls)
		return;
	vec_each(head, &calls->heads)
		if (head->span)
			spans_add(&spans, head->span);
	spans_fini(&spans);
	free_stacks(calls);
	feed_free(calls->feed);
	vec_fini(&calls->heads);
	vec_fini(&calls->heap);
	vec_fini(&calls->decoding);
	vec_fini(&calls->dry);
	free(calls);
}

int calls_add(struct calls *calls, struct input *input)
{
	struct head head = { .lane = calls->heads.count };

	return feed_add(calls->feed, input) || !vec_push(&calls->heads, head) ? -ENOMEM : 0;
}

bool calls_times(const struct calls *calls, uint64_t *first_ns, uint64_t *last_ns)
{
	*first_ns = calls->first_ns;
	*last_ns = calls->last_ns;
	return calls->first_ns <= calls->last_ns;
}

static bool is_before(const struct head *a, const struct head *b)
{
	return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->lane < b->lane;
}

static bool heap_add(head_list *heap, struct head *head)
{
	if (!vec_push(heap, head))
		return false;
	heap_added(heap->items, heap->count, is_before);
	return true;
}

static struct head *heap_take(head_list *heap)
{
	struct head *first = heap->items[0];

	heap->items[0] = heap->items[--heap->count];
	heap_first_changed(heap->items, heap->count, is_before);
	return first;
}

/* The idle task, and a task that is not known, are another one on each CPU. Never 0. */
static uint64_t thread_key(const struct head *head)
{
	uint32_t tid = head->span->stamp.tid;

	return tid && tid != NO_PID ? tid : (uint64_t)(head->lane + 1) << 32 | tid;
}

static struct call_stack *stack_of(struct calls *calls, const struct span *span, uint64_t key)
{
	struct call_stack *stack = map_pointer(&calls->stacks, key);

	if (!stack && calls->stacks.count >= MAX_THREADS + calls->heads.count)
		end_stacks(calls);
	stack = stack ?: map_add_zeroed(&calls->stacks, key, sizeof(*stack));
	if (!stack)
		return NULL;
	stack->sink = calls->sink;
	stack->by_symbol = selection_names_symbols(&calls->selection);
	/* Another name mostly means an exec. After a mere renaming, the returns bring the frames back. */
	if (stack->comm != span->comm)
		call_stack_end(stack);
	stack->comm = span->comm;
	stack->stamp = (struct stamp){ stack->stamp.time_ns, span->stamp.pid, span->stamp.tid, span->stamp.cpu };
	return stack;
}

static void widen_times(struct calls *calls, const struct move *moves, size_t count)
{
	uint64_t from_ns = max_u64(calls->selection.from_ns, NO_TIME + 1);

	if (moves[count - 1].time_ns < from_ns)
		return;
	calls->last_ns = max_u64(calls->last_ns, moves[count - 1].time_ns);
	while (moves->time_ns < from_ns)
		moves++;
	calls->first_ns = min_u64(calls->first_ns, moves->time_ns);
}

/* How many of the moves are no later than the selected time. */
static size_t count_in_time(const struct calls *calls, const struct move *moves, size_t count)
{
	while (calls->selection.to_ns && count && moves[count - 1].time_ns > calls->selection.to_ns)
		count--;
	return count;
}

static int follow(struct calls *calls, struct head *head, const struct move *moves, size_t count)
{
	uint64_t key = thread_key(head), since_ns = head->last_ns;
	bool ran_last = head->thread == key;
	size_t in_time = count_in_time(calls, moves, count);
	struct call_stack *stack;

	head->thread = key;
	head->last_ns = moves[count - 1].time_ns;
	if (!selection_has_task(&calls->selection, head->span->stamp.pid, head->span->stamp.tid) ||
	    (!in_time && since_ns >= calls->selection.to_ns))
		return 0;
	stack = stack_of(calls, head->span, key);
	if (!stack)
		return -ENOMEM;
	if (!selection_has_comm(&calls->selection, head->span->stamp.tid ? stack->comm->symbol : "swapper"))
		return 0;
	/* A pause, as for a system call, is the thread's own time only if it has kept the CPU to itself. */
	if (moves->kind == MOVE_RESUME && (!ran_last || stack->lane != head->lane))
		since_ns = NO_TIME;
	stack->lane = head->lane;
	if (in_time) {
		widen_times(calls, moves, in_time);
		call_stack_follow(stack, moves, in_time, since_ns, calls->selection.from_ns);
		since_ns = moves[in_time - 1].time_ns;
	}
	/* The function that runs when the selected time ends is charged up to then. */
	if (in_time < count && stack->frames.count && since_ns != NO_TIME)
		call_stack_follow(stack, &(struct move){ .time_ns = calls->selection.to_ns }, 1, since_ns,
				  calls->selection.from_ns);
	return stack->failed ? -ENOMEM : 0;
}

/* Any other thread that ran in the hole will be found in another function than it was left in, which cuts it too. */
static void pass_hole(struct calls *calls, struct head *head)
{
	struct call_stack *stack = map_pointer(&calls->stacks, head->thread);

	if (stack && stack->lane == head->lane)
		call_stack_cut(stack);
	head->thread = 0;
	if (calls->sink->note && (!calls->selection.to_ns || head->span->stamp.time_ns <= calls->selection.to_ns))
		calls->sink->note(calls->sink, head->span);
}

/*
 * Where the head's turn ends, at `most` or before. A thread runs on one CPU at a time, so its own moves stay in order
 * even if it goes on past the next lane's time. But after a pause it may have run there meanwhile.
 */
static size_t end_of_turn(const struct calls *calls, const struct head *head, size_t most)
{
	const struct head *rival = calls->heap.items[0];
	const struct move *moves = head->span->moves.items;
	uint64_t until_ns = rival->next_ns + (head->lane < rival->lane);
	size_t end = head->used + 1;

	while (end < most && ((!calls->interleaved && moves[end].kind != MOVE_RESUME) || moves[end].time_ns < until_ns))
		end++;
	return end;
}

/* Uses the earliest lane. Returns the amount of work done, or -ENOMEM. */
static int advance(struct calls *calls)
{
	struct head *head = heap_take(&calls->heap);
	const struct span *span = head->span;
	size_t start = head->used, end = min_u64(span->moves.count, start + MOVES_PER_STEP);

	if (calls->heap.count && start < end)
		end = end_of_turn(calls, head, end);
	if (span->note.size)
		pass_hole(calls, head);
	else if (start < end && follow(calls, head, span->moves.items + start, end - start))
		return -ENOMEM;
	head->used = end;
	if (end < span->moves.count)
		head->next_ns = span->moves.items[end].time_ns;
	if (!(end < span->moves.count ? heap_add(&calls->heap, head) : vec_push(&calls->decoding, head)))
		return -ENOMEM;
	return (int)(end - start) + 1;
}

/* Asks for the next span of the last lane in `decoding`, and files the lane by the answer. */
static int refill(struct calls *calls)
{
	struct head *head = *vec_last(&calls->decoding);
	int step = feed_next(calls->feed, head->lane, &head->span);

	if (step == STEP_BUSY || (step < 0 && step != -EAGAIN))
		return step;
	calls->decoding.count--;
	if (step == -EAGAIN)
		return vec_push(&calls->dry, head) ? 0 : -ENOMEM;
	if (step == STEP_END)
		return 0;
	head->used = 0;
	head->next_ns = head->span->moves.count ? head->span->moves.items[0].time_ns : head->span->stamp.time_ns;
	return heap_add(&calls->heap, head) ? 0 : -ENOMEM;
}

static int tidy_tree(struct calls *calls, bool always)
{
	struct call_tree *tree = calls->sink->tree;
	uint32_t *moved;

	if (!tree || (!always && !call_tree_is_untidy(tree)))
		return tree && tree->failed ? -ENOMEM : 0;
	moved = call_tree_compact(tree);
	if (!moved)
		return -ENOMEM;
	map_each(slot, &calls->stacks)
		call_stack_renumber(slot->pointer, moved);
	free(moved);
	return 0;
}

/* Lines up the lanes that should be asked again: all at first, and later those that had no trace. */
static bool wake_lanes(struct calls *calls)
{
	for (size_t i = calls->begun ? 0 : calls->heads.count; i-- > 0;)
		if (!vec_push(&calls->dry, &calls->heads.items[i]))
			return false;
	calls->begun = true;
	for (; calls->dry.count; calls->dry.count--)
		if (!vec_push(&calls->decoding, *vec_last(&calls->dry)))
			return false;
	return true;
}

int calls_step(struct calls *calls)
{
	int work = 0;

	if (!wake_lanes(calls))
		return -ENOMEM;
	/* A lane that is still being decoded goes first, since its next move may be the earliest. */
	while (work < MOVES_PER_STEP && (calls->decoding.count || calls->heap.count)) {
		bool refills = calls->decoding.count;
		int result = refills ? refill(calls) : advance(calls);

		if (result >= 0 && !refills && tidy_tree(calls, false))
			result = -ENOMEM;
		if (result < 0 || (refills && result))
			return result;
		work += result;
	}
	if (work)
		return STEP_BUSY;
	if (calls->dry.count)
		return -EAGAIN;
	end_stacks(calls);
	if (calls->sink->tree && selection_names_symbols(&calls->selection)) {
		if (tidy_tree(calls, true))
			return -ENOMEM;
		call_tree_select(calls->sink->tree);
	}
	return tidy_tree(calls, true);
}
