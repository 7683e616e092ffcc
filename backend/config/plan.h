/*
 * Turns a configuration into the attrs to open on each CPU. It makes no system call, so it can be tested for any
 * machine.
 */
#pragma once

#include "backend/perfdata/record.h"
#include "config.h"
#include "machine.h"

#if defined(__x86_64__)
#define UNWIND_REGISTERS 0xff0fff
#define STACK_POINTER_REGISTER 0x80
#elif defined(__aarch64__)
#define UNWIND_REGISTERS 0x1ffffffff
#define STACK_POINTER_REGISTER 0x80000000
#else
#define UNWIND_REGISTERS 0
#define STACK_POINTER_REGISTER 0
#endif

enum role {
	ROLE_EVENTS, /* counted, and perhaps sampled */
	ROLE_TRACER,
	ROLE_SWITCHES, /* context switches, in the tracer's ring */
	ROLE_SIDEBAND,
	ROLE_TRIGGER,
	ROLE_KEEPER, /* keeps each task's events its own: see plan_keeper */
	ROLE_WATCH,  /* its descriptor reports POLLHUP when the target has exited */
};

struct counts {
	uint64_t raw, enabled_ns, running_ns;
};

/* The uid of a member that is opened only for the sake of another. */
#define NO_ENTRY UINT64_MAX

struct member {
	struct event *event; /* NULL for the dummies */
	uint64_t uid;
	size_t variant; /* which of the event's encodings */
	union attr attr;
	const char *filter; /* the configuration's; valid only until the group is open */
	/* The rest belongs to the group that is opened from this plan. */
	union attr opened; /* `attr`, less what the kernel refused */
	uint64_t capture_id;
	struct counts carried, read; /* the total is `carried` plus `read`; see member_total */
	uint64_t lost_read;
	uint64_t elapsed_ns, started_ns; /* see member_elapsed_ns; `started_ns` is 0 while it is stopped */
	uint64_t highest;                /* the highest scaled estimate so far */
	bool ever_ran;
};

/* One group of events on one CPU. */
struct group_plan {
	enum role role;
	int cpu;
	bool per_task;
	bool any_cpu;   /* opened with CPU -1; `cpu` only says whose list holds it */
	bool dormant;   /* its CPU is offline: it keeps the totals, and opens nothing */
	bool sampled;   /* at least one member is sampled */
	bool exclusive; /* uses hardware that cannot be shared, so it must close before its replacement opens */
	bool timed;     /* needs an extra event to measure how long the task ran on this CPU */
	uint16_t outages;
	VEC(struct member) members;
};

typedef VEC(struct group_plan) group_plans;

struct plan_input {
	const struct config *config;
	const struct cpu_map *cpus;
	struct cpuset active;
	bool kernel_allowed;
	bool awaiting_exec;
	bool lost_readable; /* the kernel has PERF_FORMAT_LOST */
	uint64_t max_sample_rate;
};

int plan_check(const struct plan_input *input, struct error *err);
/* Checks, and then plans. The events of each CPU come together, in the order of the list. */
int plan_make(const struct plan_input *input, group_plans *plans, struct error *err);
void group_plan_fini(struct group_plan *plan);
void group_plans_fini(group_plans *plans);
/* The one tracer that the configuration uses, or NULL. */
const struct entry *plan_tracer(const struct config *config, const struct cpuset *active);
