/* Acting when an event has fired often enough, or a call has taken too long. */
#include "backend/instance/internal.h"

#include "error_log.h"

#include <inttypes.h>

struct signal_record {
	struct perf_event_header header;
	uint64_t time_ns;
};

/* When the deciding hit happened: its own record, or the nearest that the ring still has. */
static uint64_t firing_time(const struct event_group *group, uint64_t count)
{
	const struct ring *ring = &group->ring->data;
	uint64_t records = ring_head(ring) / sizeof(struct signal_record),
		 kept = ring->size / sizeof(struct signal_record);
	uint64_t index = min_u64(max_u64(count / group->plan.members.items[0].attr.pe.sample_period, 1), records);
	struct signal_record record;

	if (!records)
		return now_ns();
	index = max_u64(index, records - min_u64(records, kept / 2));
	ring_copy(ring, (index - 1) * sizeof(record), &record, sizeof(record));
	return record.header.type == PERF_RECORD_SAMPLE && record.header.size == sizeof(record) ? record.time_ns
												: now_ns();
}

/* The trigger's group on a CPU where it has fired, or NULL. */
static const struct event_group *fired_on(struct setup *setup, int cpu, bool ask_counter)
{
	vec_each(item, &setup->cpus[cpu].groups) {
		struct event_group *group = *item;

		if (group->plan.role != ROLE_TRIGGER)
			continue;
		/*
		 * For a CPU-wide event the period equals the trigger's count, so any record proves that it has fired.
		 * That saves a read, which would interrupt the other CPU.
		 */
		if (!group->plan.per_task && ring_head(&group->ring->data))
			return group;
		if (!ask_counter)
			return NULL;
		event_group_read(group);
		if (member_total(&group->plan.members.items[0]).raw >= setup->config.trigger.count)
			return group;
	}
	return NULL;
}

static const struct event_group *find_fired(struct instance *instance)
{
	struct setup *setup = instance->setup;
	const struct event_group *group = NULL;

	GUARD(&instance->state);
	cpuset_each(cpu, &setup->active)
		group = group ? group : fired_on(setup, cpu, target_is_tasks(&setup->config.target));
	return group;
}

static void disarm(struct instance *instance)
{
	struct change change = { 0 };
	struct error err;
	bool copied = !config_copy(&change.config, &instance->setup->config);

	trigger_clear(&change.config.trigger);
	pairing_fini(&instance->slow_watch.pairing);
	/* If its events cannot be closed now, they are ignored until the next change. */
	if (copied)
		instance_apply(instance, &change, false, &err);
	config_fini(&change.config);
}

static void act(struct instance *instance, enum trigger_action action, struct snapshot_request *request)
{
	struct error err;

	if (action == TRIGGER_STOP)
		request->paused_ns = instance_quiesce(instance);
	else if (instance->keep_snapshot(instance->owner, request, &err))
		error_log_add("trigger", NULL, &err);
}

static bool find_count(struct instance *instance, struct stamp *hit)
{
	const struct event_group *group = find_fired(instance);

	if (group)
		*hit = (struct stamp){ .time_ns = firing_time(group, instance->setup->config.trigger.count),
				       .cpu = group->plan.cpu };
	return group;
}

static bool find_slow_call(struct instance *instance, struct slow_call *call)
{
	uint64_t overruns = instance->slow_watch.overruns, serial = instance->setup->config.trigger.serial;
	bool found = slow_watch_find(&instance->slow_watch, instance->setup, call);

	if (instance->slow_watch.overruns != overruns && instance->warned_serial != serial) {
		instance->warned_serial = serial;
		instance_notice(instance, "warning",
				"calls came faster than they could be timed, so `longer` may miss a slow one");
	}
	return found;
}

void trigger_fire_if_due(struct instance *instance)
{
	const struct trigger *trigger = &instance->setup->config.trigger;
	enum trigger_action action = trigger->action;
	struct snapshot_request request = { 0 };
	struct slow_call call = { 0 };
	const char *name;
	SCOPED_BUF(detail);

	if (!action || instance->run_state != STATE_RUNNING ||
	    !(trigger->return_event ? find_slow_call(instance, &call) : find_count(instance, &call.stamp)))
		return;
	request.paused_ns = call.stamp.time_ns;
	act(instance, action, &request);
	name = trigger->event->name;
	buf_add(&detail, name, trigger->return_event ? event_probe_length(name) : strlen(name));
	buf_printf(&detail, " %s cpu=%d count=%" PRIu64 " delay_ns=%" PRIu64, trigger_names[action], call.stamp.cpu,
		   trigger->count, request.paused_ns - min_u64(request.paused_ns, call.stamp.time_ns));
	if (trigger->return_event)
		buf_printf(&detail, " tid=%u duration_ns=%" PRIu64 " return_ns=%" PRIu64, call.stamp.tid,
			   call.duration_ns, call.stamp.time_ns);
	/* Finish the action before announcing it, since a script may react to the first sign of it. */
	pthread_mutex_lock(&instance->state);
	instance->triggered++;
	instance->setup->config.trigger.action = TRIGGER_OFF;
	instance->run_state = action == TRIGGER_STOP ? STATE_STOPPED : instance->run_state;
	pthread_mutex_unlock(&instance->state);
	instance_notice(instance, "trigger", "%s", buf_text(&detail));
	if (action == TRIGGER_STOP) {
		instance_notice(instance, "state", "%s", run_state_names[STATE_STOPPED]);
		instance_halt(instance);
	}
	if (request.listed_as[0])
		instance_notice(instance, "snapshot", "%s", request.listed_as);
	disarm(instance);
}

void trigger_check(struct job *job)
{
	struct instance *instance = CONTAINER_OF(job, struct instance, trigger_job);

	GUARD(&instance->control);
	trigger_fire_if_due(instance);
}
