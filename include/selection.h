/* Which part of a capture a view shows. Every decoded table and summary gets its records through a selection. */
#pragma once

#include "cpuset.h"

struct capture;
struct conditions;
struct declared_event;
struct stamp;
struct tasks;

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
	uint64_t to_ns;   /* so are later ones, unless this is 0 */
	uint64_t skip_ns; /* earlier trace need not be decoded, although its calls are then missing from the stacks */
	/*
	 * Only this event's samples, or those of all events if it is NULL. On a hybrid CPU the same event on the other
	 * kinds of core is selected too, unless `cores_apart` is set.
	 */
	const struct declared_event *event;
	bool cores_apart;
	/*
	 * A list that has an entry keeps only the rows of those processes, or of those threads, and leaves out a row
	 * whose task is unknown. Reports of lost data are kept whichever task they name, since a loss can hit any
	 * task.
	 */
	struct id_list pids, tids;
	const struct conditions *conditions; /* for CPUs, and names of threads, events and functions; or NULL */
	/* These two leave out nothing. They tell the summaries how to show what is selected. */
	bool inlines; /* inlined functions are frames */
	enum weight_kind weight;
};

bool selection_has_time(const struct selection *selection, uint64_t time_ns);
bool selection_has_event(const struct selection *selection, const struct declared_event *event);
bool selection_has_task(const struct selection *selection, uint32_t pid, uint32_t tid);
/* Whether a sample or a row of decoded trace is selected by its time, its CPU and its ids. */
bool selection_has_row(const struct selection *selection, const struct stamp *stamp);
bool selection_has_cpu(const struct selection *selection, int cpu);
/* A name may be NULL, and then meets no condition on names. */
bool selection_has_comm(const struct selection *selection, const char *comm);
bool selection_has_symbol(const struct selection *selection, const char *symbol);
/* Like selection_has_comm, for the name that the thread has in `tasks`. */
bool selection_has_thread(const struct selection *selection, const struct tasks *tasks, uint32_t tid);
/* Whether it keeps only the stacks that hold certain functions. */
bool selection_names_symbols(const struct selection *selection);
/* Whether it names events at all, and whether the capture's hardware trace is selected. */
bool selection_names_events(const struct selection *selection);
bool selection_has_trace(const struct selection *selection, struct capture *capture);
/* Whether a user who writes `name` means this event. Its modifiers, and the PMU of a kind of core, may be left out. */
bool event_is_called(const struct declared_event *event, const char *name);
