/*
 * Finished calls, from samples of their entries and returns. Every record is paired, since a selected call may have
 * begun earlier or on another CPU. The selection then decides by the return.
 */
#pragma once

#include "backend/summary/scope.h"

/* Valid only while the sink is told of it. */
struct paired_call {
	uint64_t function; /* a number that stands for it */
	const char *name;
	uint64_t entered_ns;
	const struct stamp *end;
	const struct tasks *tasks;
};

struct pair_sink {
	struct scope *scope; /* selects the calls, and counts those that are left out */
	void (*add)(struct pair_sink *sink, const struct paired_call *call);
};

struct call_pairs;

/* Returns 0 or -ENOMEM. `*result` is NULL then, and if no event tells of returns. The sink must outlive it. */
int call_pairs_new(struct call_pairs **result, struct pair_sink *sink);
/* Works for a short while. Returns 1, 0 at the end, or -errno. */
int call_pairs_step(struct call_pairs *pairs);
void call_pairs_free(struct call_pairs *pairs);
