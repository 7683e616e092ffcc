/* A planned group of events, opened: once for a CPU, or once for each thread of the target. */
#pragma once

#include "backend/config/plan.h"
#include "backend/config/target.h"
#include "backend/rings/mapped_ring.h"

/* Why the last attempt to open a group failed, for those who may find a way round it. */
struct refusal {
	enum { REFUSED_NOTHING, REFUSED_EVENT, REFUSED_RING, REFUSED_FILTER } what;
	int error; /* the kernel's answer, as -errno */
	const struct member *member;
};

struct event_group {
	int refs;
	struct group_plan plan;
	struct mapped_ring *ring; /* where its records go, if it makes any */
	VEC(int) fds;             /* task by task, each with all the members */
	VEC(int) clock_fds;       /* for a timed group, one a task */
	bool enabled, evicted, in_error;
	bool has_begun; /* the kernel has had it enabled */
	struct refusal refusal;
	struct event_group *next_to_close;
};

typedef VEC(struct event_group *) group_list;

/* Takes over the plan's members. */
struct event_group *event_group_new(struct group_plan *plan, struct mapped_ring *ring);
struct event_group *event_group_get(struct event_group *group);
/* Tracepoints take milliseconds each to close, so that is left to a worker. */
void event_group_put(struct event_group *group);
uint64_t event_groups_descriptors(void);
size_t event_group_descriptors_per_task(const struct group_plan *plan);

/* Whom to observe: a thread, everyone (-1), or with `cgroup` that folder's descriptor. */
struct subject {
	int id;
	bool cgroup;
};

/* -ESRCH, with nothing left open for it, if the thread has gone. */
int event_group_open(struct event_group *group, struct subject subject, struct error *err);
void event_group_close(struct event_group *group);
/* The group at which event_groups_attach() stopped, or NULL if it failed for another reason. */
const struct event_group *event_groups_refused(const group_list *groups);
void event_group_switch(struct event_group *group, bool on);
/* For the children that were being born at the last switch, and copied the state before it. */
void event_group_switch_again(const struct event_group *group);
/* Updates each member's counts. Gives the records dropped since the last reading. */
uint64_t event_group_read(struct event_group *group);
struct counts member_total(const struct member *member);
void event_group_zero(struct event_group *group);
/* Whether it is open just as the plan asks. */
bool event_group_fits(const struct event_group *group, const struct group_plan *plan, bool awaiting_exec);

/* Turns the errno of a failed call into what to do about it. Each gives -errno. */
int explain_open(const struct group_plan *plan, const struct member *member, int result, struct error *err);
int explain_filter(const struct member *member, int result, struct error *err);
int explain_ring(const struct mapped_ring *ring, int result, struct error *err);

#define TARGET_EXITED "the target has exited; name another with `target`"

/* Opens the groups for the target, on every thread it has, even if it is making more. */
int event_groups_attach(const group_list *groups, const struct config *config, struct error *err);
