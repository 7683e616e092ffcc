/* The conditions that name a folder in where/, such as "comm=postgres,last=2s". */
#pragma once

#include "selection.h"

typedef VEC(const char *) value_list;

struct cpu_range {
	int first, last;
};

/* One end of a time range. A repeated key means "or", so the widest value of each form is kept. */
struct time_bound {
	bool has_time, has_offset;
	uint64_t time_ns;
	uint64_t offset_ns; /* from the oldest data */
};

/* An empty list restricts nothing. The values point into `text`. */
struct conditions {
	VEC(uint32_t) pids, tids;
	VEC(struct cpu_range) cpus;
	value_list comms, events, symbols;
	struct time_bound from, to;
	bool has_last, has_inline, inlines;
	uint64_t last_ns;
	enum weight_kind weight;
	char text[];
};

/* Returns 0, -EINVAL or -ENOMEM. After a failure, `*conditions` is NULL. */
int conditions_parse(const char *name, struct conditions **conditions, struct error *err);
void conditions_free(struct conditions *conditions);
/*
 * Narrows a selection of everything to the conditions, which must outlive it. The times of the data's two ends give
 * `+T` and `last=` their meaning.
 */
void conditions_apply(const struct conditions *conditions, uint64_t oldest_ns, uint64_t newest_ns,
		      struct selection *selection);
