/* Made-up machines, and what the daemon would open on them. */
#pragma once

#include "tests/unit/unit.h"

#include "backend/instance/plan.h"
#include "backend/tracers/tracer.h"

#define PT_TYPE 11

/* Makes the daemon see this machine. It has the tracepoints sched:sched_switch, sched:sched_wakeup and irq:softirq. */
void machine_with_cpus(const char *online);
/* `files` is words like "type=4 format/event=config:0-7". A PMU that exists gets those files added or replaced. */
void add_pmu(const char *name, const char *files);
/* Each of these has CPUs 0-3. */
void intel_machine(void);
void arm_machine(void);

/* Applies one write. 0, or -errno with the configuration as it was. */
int configure(struct config *config, const char *script, struct error *err);

/* What one write to an idle instance gives. It holds until the next call of either function. */
struct planned {
	struct config config;
	struct cpuset active;
	unit_plans units;
};

struct planned *plan(const char *script);
/* The write must fail with this errno; gives the reason. */
char *plan_refused(int code, const char *script);

/* The member that this CPU opens for the event of that name, or NULL. */
const struct member *member_on(const struct planned *planned, int cpu, const char *name);
const struct perf_event_attr *attr_on(const struct planned *planned, int cpu, const char *name);
/* For a write that ends with one event: its attr on CPU 0. */
const struct perf_event_attr *attr_of(const char *script);
/* The CPUs with units in that role, each as often as it has one: "0 0 2". */
char *cpus_in_role(const struct planned *planned, enum role role);
