/* Which part of a capture a view is about. Every decoded table and summary gets its records through one of these. */
#pragma once

#include "cpuset.h"

struct declared_event;

/* With `cpu` set to ALL_CPUS and the rest zero, it selects everything. */
struct selection {
	int cpu;          /* a CPU, a per-thread recording's thread, or ALL_CPUS */
	uint64_t from_ns; /* what has no time is always selected */
	/* The samples of this event, on every kind of core unless `cores_apart`. NULL selects those of all. */
	const struct declared_event *event;
	bool cores_apart;
};

bool selection_has_time(const struct selection *selection, uint64_t time_ns);
bool selection_has_event(const struct selection *selection, const struct declared_event *event);
