/* Made-up machines, and what the daemon would open on them. */
#pragma once

#include "tests/unit/unit.h"

#include "backend/config/plan.h"
#include "backend/tracers/tracer.h"

#define PT_TYPE 11

/* Makes the daemon see this machine. It has the tracepoints sched:sched_switch, sched:sched_wakeup and irq:softirq. */
void machine_with_cpus(const char *online);
/* `files` is words like "type=4 format/event=config:0-7". A PMU that exists gets those files added or replaced. */
void add_pmu(const char *name, const char *files);
void add_intel_tracers(void);
/* Each of these has CPUs 0-3. */
void intel_machine(void);
void arm_machine(void);

/*
 * Machines as Linux shows them, with fewer CPUs and only some of the events. On these, perf_open() answers for hardware
 * events as that kernel would, with a descriptor that counts nothing.
 */
void skylake(void);         /* CPUs 0-3 with hyper-threading, and PT */
void sapphire_rapids(void); /* CPUs 0-3, and PT */
void raptor_lake(void);     /* cpu_core on 0-3, cpu_atom on 4-7, and PT */
void zen3(void);            /* CPUs 0-3, with BRS and IBS */
void zen4(void);            /* CPUs 0-3, with the LBR and IBS */
void graviton3(void);       /* CPUs 0-3, and SPE */
/* Linux 6.1 on Cortex-A55 (0-3) and A76 (4-7), with the cluster's PMU. CoreSight is loaded, and has no devices yet. */
void big_little_board(void);
void add_trace_units(const char *cpus);
void add_trace_sinks(void); /* tmc_etf0 and tmc_etr0 */

/* What such a kernel knows of a core PMU. A test may change it. */
struct core_model {
	const char *name;
	uint32_t type;
	int first_cpu, last_cpu;
	int counters;       /* the largest group that fits */
	uint64_t lacks;     /* a bit for each PERF_COUNT_HW_* that it has no event for */
	bool extended_type; /* PERF_PMU_CAP_EXTENDED_HW_TYPE */
	bool no_interrupt;
};

struct core_model *core_model(const char *name);

/* Applies one write. 0, or -errno with the configuration as it was. */
int configure(struct config *config, const char *script, struct error *err);

/* What one write to an idle instance gives. It holds until the next call of either function. */
struct planned {
	struct config config;
	struct cpuset active;
	group_plans groups;
};

struct planned *plan(const char *script);
/* The write must fail with this errno; gives the reason. */
char *plan_refused(int code, const char *script);

/* The member that this CPU opens for the event of that name, or NULL. */
const struct member *member_on(const struct planned *planned, int cpu, const char *name);
const struct perf_event_attr *attr_on(const struct planned *planned, int cpu, const char *name);
/* For a write that ends with one event: its attr on CPU 0. */
const struct perf_event_attr *attr_of(const char *script);
/* The CPUs with groups in that role, each as often as it has one: "0 0 2". */
char *cpus_in_role(const struct planned *planned, enum role role);
