/*
 * Matches the return of a function or system call with its entry, for `durations` and for a trigger on a slow call.
 *
 * It does not count depth, which one missing record would put out of step for good. A call is known by its thread, its
 * function and its frame, and only one such call can be open at a time. So recursion, longjmp, coroutines and a lost
 * entry or return leave the other calls right. If a return and the next entry are both lost, nothing here can tell:
 * the caller must drop any call that overlaps a loss.
 */
#pragma once

#include "backend/base/map.h"
#include "backend/perfdata/sample.h"

#define MAX_OPEN_CALLS (1 << 18)

/* All zeros is an empty one. */
struct pairing {
	struct map entered_ns;
};

/* `function` is any number that stands for it, and `frame` is 0 for a system call. */
uint64_t pairing_key(uint32_t tid, uint64_t function, uint64_t frame);
/* The stack pointer at the function's entry, from a sample of its entry or its return. False if that has none. */
bool pairing_frame(const struct sample *sample, bool is_return, uint64_t *frame);
/* With MAX_OPEN_CALLS open, it first forgets the older half. False without memory. */
bool pairing_enter(struct pairing *pairing, uint64_t key, uint64_t time_ns);
/* Ends the call, and returns the time of its entry, or NO_TIME if that was not seen. */
uint64_t pairing_return(struct pairing *pairing, uint64_t key);
void pairing_fini(struct pairing *pairing);
