/* Which part of a capture a view shows. Every decoded table and summary gets its records through a selection. */
#pragma once

#include "cpuset.h"

struct declared_event;
struct stamp;

/* Process or thread ids, in any order. They are not copied, so they must outlive every view that selects them. */
struct id_list {
	const uint32_t *ids;
	size_t count;
};

/* What a summary adds up. With WEIGHT_USUAL, each summary keeps its own measure. */
enum weight_kind { WEIGHT_USUAL, WEIGHT_PERIOD, WEIGHT_COUNT, WEIGHT_INSTRUCTIONS };

/* With `cpu` set to ALL_CPUS and the rest zero, it selects everything. */
struct selection {
	int cpu;          /* a CPU number, a tid in a recording made with --per-thread, or ALL_CPUS */
	uint64_t from_ns; /* earlier rows are left out; a row without a timestamp is kept */
	/*
	 * Only this event's samples, or those of all events if it is NULL. On a hybrid CPU the same event on the other
	 * kinds of core is selected too, unless `cores_apart` is set.
	 */
	const struct declared_event *event;
	bool cores_apart;
	/*
	 * If either list has an entry, only rows of these processes or of these threads are kept, and a row whose task
	 * is unknown is left out. Reports of lost data are kept whichever task they name, since a loss can hit any
	 * task.
	 */
	struct id_list pids, tids;
	/* These two leave out nothing. They tell the summaries how to show what is selected. */
	bool inlines; /* inlined functions are frames */
	enum weight_kind weight;
};

bool selection_has_time(const struct selection *selection, uint64_t time_ns);
bool selection_has_event(const struct selection *selection, const struct declared_event *event);
bool selection_has_task(const struct selection *selection, uint32_t pid, uint32_t tid);
/* Whether a sample or a row of decoded trace is selected by both its time and its task. */
bool selection_has_row(const struct selection *selection, const struct stamp *stamp);
