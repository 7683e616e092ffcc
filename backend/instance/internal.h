/*
 * The parts of a live instance, for this folder alone. Locks are taken in the order: control, state, then those of its
 * recorder.
 */
#pragma once

#include "backend/instance/instance.h"
#include "backend/instance/setup.h"
#include "backend/instance/slow_call.h"
#include "backend/output/text_log.h"
#include "backend/spool/spooling.h"

struct alarm {
	struct watch watch;
	struct job *job;
	uint64_t origin_ns, period_ns;
};

struct instance {
	const char *name;
	snapshot_keeper keep_snapshot;
	void *owner;
	pthread_mutex_t control; /* held for the whole of a change, however long */
	pthread_mutex_t state;   /* held briefly; guards `setup`, what it has read, and the fields down to `waiters` */
	struct setup *setup;     /* changed only under both */
	enum run_state run_state;
	uint64_t triggered, version;
	struct text_log *notices, *intervals;
	struct waiter *waiters; /* for `version` */
	/* The rest is under `control`. */
	bool closed, target_exited;
	struct spool *spool;
	uint64_t spool_mark; /* the point in the spool that the last write to `control` waits for */
	struct job exit_job, trigger_job, interval_job;
	struct alarm exit_alarm, interval_alarm;
	struct alarm *trigger_alarms; /* by CPU number */
	struct slow_watch slow_watch;
	uint64_t warned_serial; /* the last trigger of which `notices` has said that it missed calls */
	uint64_t interval_origin_ns;
	reading_list interval_base;
	uint64_t interval_start_ns; /* when that was read */
};

void instance_status(struct instance *instance, bool with_state, struct buf *out);

/* From here on, the caller holds `control`. */

void instance_notice(struct instance *instance, const char *kind, const char *format, ...) PRINTF(3, 4);
/* Applies a change, whole or not at all. `reopen` also reopens what the configuration alone would not. */
int instance_apply(struct instance *instance, struct change *change, bool reopen, struct error *err);
/*
 * The first half of a halt: disables the events and drains the rings, but does not yet change the state or wake anyone.
 * Returns the time at which the events were disabled.
 */
uint64_t instance_quiesce(struct instance *instance);
/* With onexec: whether the exec has come, and the kernel has started the events. */
bool instance_has_execed(struct instance *instance);
/* Stops every CPU. It cannot fail. */
void instance_halt(struct instance *instance);
/* Puts a new setup in the old one's place, with nothing new running yet. */
void instance_commit(struct instance *instance, struct setup *setup);
/* Closes the exclusive groups that `next` does not keep, and with `rings` their rings, so that its own can open. */
bool instance_evict(struct instance *instance, const struct setup *next, bool rings);
/* Stops, flushes, resets and starts CPUs until they are as the setup's configuration and `change` say. */
void instance_run(struct instance *instance, const struct change *change);
/*
 * Call after enabling or disabling events on the CPUs in `switched`. It repeats that for any children cloned meanwhile,
 * and releases `state` while it waits for them.
 */
void instance_switch_newborns(struct instance *instance, const struct cpuset *switched);
/* Reads a CPU's groups, and counts their drops. Needs `state`. */
void cpu_read(struct cpu_setup *cpu_setup);
void cpu_read_group(struct cpu_setup *cpu_setup, struct event_group *group);

/*
 * Alarms watch for the target's exit, the trigger and the end of an interval. Each is a descriptor that a drain loop
 * polls, and posts a job when it is ready.
 */
void alarms_init(struct instance *instance);
void alarms_arm(struct instance *instance);
void alarms_disarm(struct instance *instance);
void trigger_check(struct job *job);
void trigger_fire_if_due(struct instance *instance);
void interval_tick(struct job *job);
/* Writes the interval that ends now, however short. */
void interval_close(struct instance *instance);
void interval_rebase(struct instance *instance);
