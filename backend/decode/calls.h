/*
 * The calls and returns in the trace of several lanes. The lanes are decoded in parallel (feed.h), and their moves are
 * applied in the order of time, so that each thread's stack (call_stack.h) follows it from CPU to CPU.
 */
#pragma once

#include "backend/decode/call_stack.h"

struct calls;

/*
 * The sink hears of the selected threads, also before the selected time, which only the tree leaves out. Each thread's
 * rows come in order; with `interleaved`, so do all rows, which is slower. The sink must outlive the result, which is
 * NULL without memory.
 */
struct calls *calls_new(struct call_sink *sink, const struct selection *selection, bool interleaved);
/* The callees that the sink was given end with it. */
void calls_free(struct calls *calls);
/* Adds a lane, before the first step. It owns the input even if this fails. 0 or -ENOMEM. */
int calls_add(struct calls *calls, struct input *input);
/* Works for a short while. Returns STEP_BUSY, STEP_END or -errno. At the end, the sink's tree is compact. */
int calls_step(struct calls *calls);
/* The times of the earliest and the latest move that was selected. False if there was none with a time. */
bool calls_times(const struct calls *calls, uint64_t *first_ns, uint64_t *last_ns);
