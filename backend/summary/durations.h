/* The summary `durations`: how long the finished calls of each function took. Two sources add calls to it. */
#pragma once

#include "backend/summary/scope.h"

struct duration_row {
	char *name;
	uint64_t calls, total_ns, min_ns, p50_ns, p99_ns, max_ns;
	struct stamp slowest; /* the return of the longest call */
};

struct durations {
	struct scope scope;
	VEC(struct duration_row) rows;
	struct map row_of;  /* from a function's key to its index */
	struct map buckets; /* all the rows' histograms: from a row and a bucket to a count */
	bool failed;
};

/* Adds a call that returned at `end`. The key stands for the function, and the name is copied at its first call. */
void durations_add(struct durations *durations, uint64_t key, const char *name, const struct stamp *end,
		   uint64_t duration_ns);

/* Sources work for a short while at each step, which returns 1, 0 at the end, or -errno. */
struct duration_source {
	int (*step)(struct duration_source *source);
	void (*free)(struct duration_source *source);
};

/* Each returns NULL if the capture has nothing for it, or with `failed` set if memory ran out. */
struct duration_source *durations_from_pairs(struct durations *durations);
struct duration_source *durations_from_calls(struct durations *durations);
