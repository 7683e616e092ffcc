/* A planned group of events, opened: once for a CPU, or once for each thread of the target. */
#pragma once

#include "backend/config/plan.h"
#include "backend/config/target.h"
#include "backend/rings/tap.h"

/* Why the last attempt to open a unit failed, for those who may find a way round it. */
struct refusal {
	enum { REFUSED_NOTHING, REFUSED_EVENT, REFUSED_RING, REFUSED_FILTER } what;
	int error; /* as the kernel gave it */
	const struct member *member;
};

struct unit {
	int refs;
	struct unit_plan plan;
	struct tap *tap;    /* where its records go, if it makes any */
	VEC(int) fds;       /* task by task, each with all the members */
	VEC(int) clock_fds; /* for a timed unit, one a task */
	bool enabled, evicted, in_error;
	bool has_begun; /* the kernel has had it enabled */
	struct refusal refusal;
	struct unit *next_to_close;
};

typedef VEC(struct unit *) unit_list;

/* Takes over the plan's members. */
struct unit *unit_new(struct unit_plan *plan, struct tap *tap);
struct unit *unit_get(struct unit *unit);
/* Tracepoints take milliseconds each to close, so that is left to a worker. */
void unit_put(struct unit *unit);
/* Waits for those, up to a time. */
void units_await_closing(uint64_t deadline_ns);
uint64_t units_descriptors(void);
size_t unit_descriptors_per_task(const struct unit_plan *plan);

/* Whom to observe: a thread, everyone (-1), or with `cgroup` that folder's descriptor. */
struct subject {
	int id;
	bool cgroup;
};

/* -ESRCH, with nothing left open for it, if the thread has gone. */
int unit_open(struct unit *unit, struct subject subject, struct error *err);
void unit_close(struct unit *unit);
/* The unit at which units_attach() stopped, or NULL if it failed for another reason. */
const struct unit *units_refused(const unit_list *units);
void unit_switch(struct unit *unit, bool on);
/* For the children that were being born at the last switch, and copied the state before it. */
void unit_switch_again(const struct unit *unit);
/* Updates each member's counts. Gives the records dropped since the last reading. */
uint64_t unit_read(struct unit *unit);
struct counts member_total(const struct member *member);
void unit_zero(struct unit *unit);
/* Whether it is open just as the plan asks. */
bool unit_fits(const struct unit *unit, const struct unit_plan *plan, bool awaiting_exec);

/* Turns the errno of a failed call into what to do about it. Each gives -errno. */
int explain_open(const struct unit_plan *plan, const struct member *member, int error, struct error *err);
int explain_filter(const struct member *member, int error, struct error *err);
int explain_ring(const struct tap *tap, int error, struct error *err);

#define TARGET_EXITED "the target has exited; name another with `target`"

/* Opens the units for the target, on every thread it has, even if it is making more. */
int units_attach(const unit_list *units, const struct config *config, struct error *err);
