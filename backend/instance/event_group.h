/* A planned group of events, opened: once for a CPU, or once for each thread of the target. */
#pragma once

#include "backend/config/plan.h"
#include "backend/config/roster.h"
#include "backend/rings/mapped_ring.h"

/* Why the last attempt to open a group failed. The fallbacks use it to decide what to try instead. */
struct refusal {
	enum { REFUSED_NOTHING, REFUSED_EVENT, REFUSED_RING, REFUSED_FILTER } what;
	int error; /* the kernel's answer, as -errno */
	const struct member *member;
};

struct event_group {
	int refs;
	struct group_plan plan;
	struct mapped_ring *ring; /* where its records go, if it makes any */
	VEC(int) fds;             /* for each task in turn, one descriptor for each member */
	VEC(int) clock_fds;       /* for a timed group, one a task */
	size_t hung_up;           /* for the watch: this many of the first tasks are known to have exited */
	bool enabled, evicted, in_error;
	bool has_begun;       /* the kernel has had it enabled */
	uint64_t attached_ns; /* from when the target's children inherit it; 0 if it is not on tasks */
	uint64_t enabled_ns;  /* when we last enabled it */
	struct refusal refusal;
	struct event_group *next_to_close;
};

typedef VEC(struct event_group *) group_list;

/* Takes over the plan's members. */
struct event_group *event_group_new(struct group_plan *plan, struct mapped_ring *ring);
struct event_group *event_group_get(struct event_group *group);
/* Drops a reference. Closing a tracepoint takes milliseconds, so a worker thread does that. */
void event_group_put(struct event_group *group);
uint64_t event_groups_descriptors(void);
size_t event_group_descriptors_per_task(const struct group_plan *plan);

/*
 * The pid argument of perf_event_open: a thread, -1 for all tasks or, with `cgroup`, the descriptor of a cgroup's
 * folder.
 */
struct subject {
	int id;
	bool cgroup;
};

/* -ESRCH, with nothing left open for it, if the thread has gone. */
int event_group_open(struct event_group *group, struct subject subject, struct error *err);
void event_group_close(struct event_group *group);

typedef VEC(int) fd_list;

/*
 * Whenever a uprobe gains or loses a process, the kernel compares every process that maps the file with every event of
 * the probe, so a thousand take half a minute. It skips that while the probe has an event for all tasks. If `tasks` is
 * many, this opens such events, which are off and record nothing. Close them when the group's own are open or closed.
 */
void event_group_widen_probes(const struct event_group *group, size_t tasks, fd_list *fds);
void fd_list_close(fd_list *fds);
/* The group at which event_groups_attach() stopped, or NULL if it failed for another reason. */
const struct event_group *event_groups_refused(const group_list *groups);
void event_group_switch(struct event_group *group, bool on);
/* Only notes the new state, for a group that the kernel switches by itself. */
void event_group_set_enabled(struct event_group *group, bool on);
/* Repeats the last enable or disable, for children that were being cloned during it and copied the earlier state. */
void event_group_switch_again(const struct event_group *group);
/* Updates each member's counts. Returns the number of records that the kernel has dropped since the last call. */
uint64_t event_group_read(struct event_group *group);
struct counts member_total(const struct member *member);
/* How long it has been started. Unlike a task's enabled time, this goes on while the task sleeps. */
uint64_t member_elapsed_ns(const struct member *member);
void event_group_zero(struct event_group *group);
/* Whether the open group already matches the plan, so that it can be kept. */
bool event_group_fits(const struct event_group *group, const struct group_plan *plan, bool awaiting_exec);

/* Each takes the -errno of a failed call, puts the likely cause and cure in `err`, and returns the -errno to report. */
int explain_open(const struct group_plan *plan, const struct member *member, int result, struct error *err);
int explain_filter(const struct member *member, int result, struct error *err);
int explain_ring(const struct mapped_ring *ring, int result, struct error *err);

#define TARGET_EXITED "the target has exited; name another with `target`"

/* Opens the groups for the target, on every thread it has, even if it is making more. Updates the roster. */
int event_groups_attach(const group_list *groups, const struct config *config, struct roster *roster,
			struct error *err);
