/* The times at which records are missing. A call or a wait that overlaps one cannot be timed. */
#pragma once

#include "base.h"

struct blind_time {
	uint64_t from_ns, to_ns;
};

typedef VEC(struct blind_time) blind_times;

/* Sorts and joins them, after the last is added and before the first question. */
void blind_times_settle(blind_times *times);
bool blind_times_overlap(const blind_times *times, uint64_t from_ns, uint64_t to_ns);
