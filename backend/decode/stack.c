#include "backend/decode/stack.h"

static bool has_lbr_stack(const struct perf_event_attr *attr, const struct sample *sample)
{
	return sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Each entry is a call that has not returned, newest first. */
static void add_lbr(struct stack *stack, const struct sample *sample)
{
	stack_push(stack, load_u64(sample->branches + 8), false);
	for (uint64_t i = 0; i < sample->branch_count; i++)
		stack_push(stack, load_u64(sample->branches + i * BRANCH_ENTRY_BYTES), false);
}

static void add_callchain(struct stack *stack, const struct sample *sample, bool kernel_only)
{
	bool kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	/* The kernel's part and the user's each begin with the interrupted address. Return addresses follow. */
	bool after_call = false;

	for (uint64_t i = 0; i < sample->callchain_count; i++) {
		uint64_t entry = load_u64(sample->callchain + 8 * i);

		if (entry < (uint64_t)PERF_CONTEXT_MAX) {
			if ((kernel || !kernel_only) && stack->count < MAX_FRAMES)
				stack->frames[stack->count++] = (struct frame){ entry, kernel, after_call };
		} else if (entry == (uint64_t)PERF_CONTEXT_USER) {
			kernel = false;
		} else if (entry == (uint64_t)PERF_CONTEXT_KERNEL || entry == (uint64_t)PERF_CONTEXT_HV) {
			kernel = true;
		} else {
			/* What follows is a guest's, or a cookie: no address that we could name. */
			return;
		}
		after_call = entry < (uint64_t)PERF_CONTEXT_MAX;
	}
}

int stack_walk(struct stack *stack, const struct stack_source *source, const struct perf_event_attr *attr,
	       const struct sample *sample)
{
	bool lbr = has_lbr_stack(attr, sample);

	stack->count = 0;
	add_callchain(stack, sample, lbr);
	if (lbr)
		add_lbr(stack, sample);
	else if (sample->register_mask && attr->sample_type & PERF_SAMPLE_STACK_USER &&
		 (!stack->count || stack->frames[stack->count - 1].kernel))
		stack_unwind(stack, source, sample);
	return symbols_error(source->symbols);
}
