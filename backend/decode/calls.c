#include "backend/decode/calls.h"

#include "backend/decode/input_state.h"

#define MAX_DEPTH 4096
#define MAX_THREADS 1024
#define MAX_CALL_BYTES 8
#define DIRECT_CALL_BYTES 5

static void forget_stacks(struct calls *calls)
{
	map_each(slot, &calls->stacks) {
		vec_fini(&((struct call_stack *)slot->pointer)->frames);
		free(slot->pointer);
	}
	map_fini(&calls->stacks);
	calls->stacks = (struct map){ 0 };
	calls->stack = NULL;
}

void calls_fini(struct calls *calls)
{
	forget_stacks(calls);
}

static bool enter_thread(struct calls *calls, uint32_t tid)
{
	if (calls->stack && calls->tid == tid)
		return true;
	calls->tid = tid;
	calls->stack = map_pointer(&calls->stacks, tid);
	if (calls->stack)
		return true;
	if (calls->stacks.count >= MAX_THREADS)
		forget_stacks(calls);
	calls->stack = map_add_zeroed(&calls->stacks, tid, sizeof(*calls->stack));
	return calls->stack;
}

static int push(struct call_stack *stack, const struct branch *branch, struct call *call)
{
	/* A call to the next instruction only fetches its own address. */
	if (!branch->to || (branch->kind == BRANCH_CALL && branch->to == branch->from + DIRECT_CALL_BYTES))
		return STEP_BUSY;
	if (stack->frames.count == MAX_DEPTH)
		vec_remove(&stack->frames, 0, MAX_DEPTH / 2);
	*call = (struct call){ .depth = stack->frames.count, .address = branch->to, .stack = stack };
	return vec_push(&stack->frames, (struct open_call){ branch->from, branch->to }) ? STEP_ROW : -ENOMEM;
}

static int pop(struct calls *calls, struct call *call)
{
	struct call_stack *stack = calls->stack;
	size_t depth = --stack->frames.count;

	calls->unwinding--;
	*call = (struct call){
		.is_return = true, .depth = depth, .address = stack->frames.items[depth].entry, .stack = stack
	};
	return STEP_ROW;
}

/*
 * After a longjmp or an exception, one return pops several frames. A return whose target matches no open call, such as
 * a retpoline's, pops one frame.
 */
static int leave(struct calls *calls, const struct branch *branch, struct call *call)
{
	const struct call_stack *stack = calls->stack;
	size_t depth = stack->frames.count;

	if (!depth) {
		*call = (struct call){ .is_return = true, .address = branch->from, .stack = stack };
		return STEP_ROW;
	}
	while (depth && branch->to - stack->frames.items[depth - 1].site > MAX_CALL_BYTES)
		depth--;
	calls->unwinding = depth ? stack->frames.count - depth + 1 : 1;
	return pop(calls, call);
}

int calls_next(struct calls *calls, struct input *input, struct call *call)
{
	struct branch branch;
	int step;

	if (calls->unwinding)
		return pop(calls, call);
	if (input->decoder && !input->decoder->knows_calls)
		return STEP_END;
	step = input_next_branch(input, &branch);
	if (step == STEP_NOTE)
		forget_stacks(calls);
	if (step != STEP_ROW)
		return step;
	switch (branch.kind) {
	case BRANCH_CALL:
	case BRANCH_INDIRECT_CALL:
	case BRANCH_SYSCALL:
	case BRANCH_INTERRUPT:
		return enter_thread(calls, input->tid) ? push(calls->stack, &branch, call) : -ENOMEM;
	case BRANCH_RETURN:
	case BRANCH_SYSRET:
	case BRANCH_INTERRUPT_RETURN:
		return enter_thread(calls, input->tid) ? leave(calls, &branch, call) : -ENOMEM;
	default:
		return STEP_BUSY;
	}
}
