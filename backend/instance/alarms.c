/*
 * What makes an instance act without a command: the target's exit, a trigger or an interval. The drain loops only
 * notice these; jobs do the work.
 */
#include "backend/instance/internal.h"

#include <poll.h>

/* Children that each stay below a trigger's period never wake us, so their sum is also looked at this often. */
#define TRIGGER_POLL_NS (10 * NS_PER_MS)

static bool ring_alarm(struct watch *watch, unsigned events)
{
	struct alarm *alarm = CONTAINER_OF(watch, struct alarm, watch);

	job_post(alarm->job);
	if (!events && alarm->period_ns)
		watch->deadline_ns = alarm->origin_ns + round_up(now_ns() - alarm->origin_ns + 1, alarm->period_ns);
	return true;
}

static bool on_hangup(struct watch *watch, unsigned events)
{
	if (events & POLLHUP)
		job_post(CONTAINER_OF(watch, struct alarm, watch)->job);
	return !(events & POLLHUP);
}

/* Watching one thread at a time is enough, since the target has exited only when all have. False if none is left. */
static bool watch_target(struct instance *instance)
{
	struct event_group *group = instance->setup->watch;

	loop_remove(&instance->exit_alarm.watch);
	for (; group->hung_up < group->fds.count; group->hung_up++) {
		struct pollfd thread = { .fd = group->fds.items[group->hung_up] };

		if (poll(&thread, 1, 0) <= 0) {
			instance->exit_alarm =
				(struct alarm){ { .fd = thread.fd, .fire = on_hangup }, .job = &instance->exit_job };
			loop_add(&instance->exit_alarm.watch, group->plan.cpu);
			return true;
		}
	}
	return false;
}

static void check_target(struct job *job)
{
	struct instance *instance = CONTAINER_OF(job, struct instance, exit_job);

	GUARD(&instance->control);
	if (instance->run_state != STATE_RUNNING || !instance->setup->watch || watch_target(instance))
		return;
	/* The trigger's event may have fired just before the target exited. */
	trigger_fire_if_due(instance);
	instance->target_exited = true;
	instance_halt(instance);
}

void alarms_init(struct instance *instance)
{
	instance->exit_job.run = check_target;
	instance->trigger_job.run = trigger_check;
	instance->interval_job.run = interval_tick;
}

/* Ticks fall on whole periods from the origin, so they never drift. */
static void arm(struct alarm *alarm, int cpu, int fd, struct job *job, uint64_t origin_ns, uint64_t period_ns)
{
	*alarm = (struct alarm){ { .fd = fd, .fire = ring_alarm }, job, origin_ns, period_ns };
	if (period_ns)
		alarm->watch.deadline_ns = origin_ns + round_up(now_ns() - origin_ns + 1, period_ns);
	loop_add(&alarm->watch, cpu);
}

void alarms_arm(struct instance *instance)
{
	const struct setup *setup = instance->setup;
	const struct config *config = &setup->config;
	bool polls =
		config->trigger.action && target_is_tasks(&config->target) && !event_is_discrete(config->trigger.event);

	alarms_disarm(instance);
	if (setup->watch && !watch_target(instance))
		job_post(&instance->exit_job);
	if (config->interval_ns)
		arm(&instance->interval_alarm, cpuset_next(&setup->active, 0), -1, &instance->interval_job,
		    instance->interval_origin_ns, config->interval_ns);
	cpuset_each(cpu, &setup->active) {
		const struct mapped_ring *ring = setup->cpus[cpu].rings[RING_SIGNAL];

		if (ring && ring->fd >= 0)
			arm(&instance->trigger_alarms[cpu], cpu, ring->fd, &instance->trigger_job, 0,
			    polls ? TRIGGER_POLL_NS : 0);
	}
}

void alarms_disarm(struct instance *instance)
{
	loop_remove(&instance->exit_alarm.watch);
	loop_remove(&instance->interval_alarm.watch);
	cpuset_each(cpu, &instance->setup->active)
		loop_remove(&instance->trigger_alarms[cpu].watch);
}
