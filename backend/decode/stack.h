/* A sample's call stack, whether by frame pointers, DWARF or LBR. */
#pragma once

#include "backend/symbols/symbols.h"

#define MAX_FRAMES 1024

struct frame {
	uint64_t address;
	bool kernel;
	bool after_call; /* a return address, which is never a stack's first frame */
};

/* Innermost first. */
struct stack {
	size_t count;
	struct frame frames[MAX_FRAMES];
};

/* What is needed to make sense of a sample. */
struct stack_source {
	const struct capture *capture;
	struct symbols *symbols;
	const struct tasks *tasks;
};

/* Fills `stack`, beginning with the sampled address. It is empty if the sample holds no stack. Returns 0 or -ENOMEM. */
int stack_walk(struct stack *stack, const struct stack_source *source, const struct perf_event_attr *attr,
	       const struct sample *sample);
/*
 * Names a frame of a stack, as symbols_lookup does, but a return address after its call. The answer is `provisional`
 * also if it depends on the frame before this one.
 */
int frame_locate(const struct stack_source *source, uint32_t pid, const struct frame *frame, struct location *location);
/* Appends the user frames, by DWARF unwinding from the sample's registers and its copy of the stack. */
void stack_unwind(struct stack *stack, const struct stack_source *source, const struct sample *sample);

static inline void stack_push(struct stack *stack, uint64_t address, bool kernel)
{
	if (stack->count < MAX_FRAMES)
		stack->frames[stack->count++] = (struct frame){ address, kernel, false };
}
