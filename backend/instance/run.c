/* Starting, stopping, flushing and resetting the CPUs of the setup in force. */
#include "backend/capture/processes.h"
#include "backend/config/target.h"
#include "backend/instance/internal.h"

/* Waits can be timed only while off-cpu is on, so its records say when that is: see decode/waits.c. */
static void note_switched(const struct setup *setup, const struct cpu_setup *cpu_setup, const struct event_group *group,
			  bool on)
{
	vec_each(member, &group->plan.members)
		if (member->event && member->event->off_cpu && member->capture_id && group->fds.count)
			drain_note_switched(cpu_setup->drain, member->capture_id, on,
					    (uint64_t)cpuset_count(&setup->active));
}

/* With `by_exec` the kernel will enable the group itself. */
static void switch_group(const struct setup *setup, const struct cpu_setup *cpu_setup, struct event_group *group,
			 bool on, bool by_exec)
{
	if (group->enabled == on)
		return;
	if (!on)
		note_switched(setup, cpu_setup, group, false);
	(by_exec ? event_group_set_enabled : event_group_switch)(group, on);
	if (on)
		note_switched(setup, cpu_setup, group, true);
}

static void switch_groups(const struct setup *setup, struct cpu_setup *cpu_setup, bool on, bool pinned)
{
	vec_each(item, &cpu_setup->groups) {
		struct event_group *group = *item;
		bool by_exec = on && setup->awaiting_exec && group->plan.members.items[0].attr.pe.enable_on_exec;

		if (group->plan.role == ROLE_SIDEBAND || group->plan.role == ROLE_TRACER ||
		    group->plan.members.items[0].attr.pe.pinned != pinned)
			continue;
		switch_group(setup, cpu_setup, group, on, by_exec);
	}
}

/*
 * Pinned events are enabled first and disabled last. Otherwise an event that they keep off the counters would run for a
 * moment, and its count would be scaled up from that moment.
 */
static void switch_cpu(const struct setup *setup, struct cpu_setup *cpu_setup, bool on)
{
	switch_groups(setup, cpu_setup, on, on);
	switch_groups(setup, cpu_setup, on, !on);
}

static void switch_tracer(const struct setup *setup, struct cpu_setup *cpu_setup, bool on)
{
	if (!cpu_setup->rings[RING_TRACE])
		return;
	if (!on)
		tracing_stop(cpu_setup->drain);
	else if (setup->awaiting_exec)
		tracing_expect_start(cpu_setup->drain);
	else
		tracing_start(cpu_setup->drain);
}

/* True if any was switched. */
static bool switch_sideband(struct setup *setup, bool on)
{
	bool switched = false;

	cpuset_each(cpu, &setup->known) {
		vec_each(group, &setup->cpus[cpu].groups) {
			if ((*group)->plan.role != ROLE_SIDEBAND || (*group)->enabled == on)
				continue;
			event_group_switch(*group, on);
			cpu_read_group(&setup->cpus[cpu], *group);
			switched = true;
		}
	}
	return switched;
}

/*
 * Inherited events are enabled or disabled twice, with a wait for the target's busy threads in between. A clone copies
 * its parent's state early and joins the kernel's list of children late, so one ioctl can miss it, and so can two in a
 * row. The kernel also swaps a parent's events with its child's, which would pass the wrong state on to later children.
 */
void instance_switch_newborns(struct instance *instance, const struct cpuset *switched)
{
	const struct setup *setup = instance->setup;

	if (!cpuset_count(switched) || !target_is_tasks(&setup->config.target) || setup->awaiting_exec)
		return;
	pthread_mutex_unlock(&instance->state);
	roster_await_clones(&setup->roster, NULL);
	pthread_mutex_lock(&instance->state);
	cpuset_each(cpu, &setup->known) {
		vec_each(group, &setup->cpus[cpu].groups) {
			if (!(*group)->plan.members.items[0].attr.pe.inherit)
				continue;
			if ((*group)->plan.role == ROLE_TRACER)
				tracing_switch_again(setup->cpus[cpu].drain);
			else
				event_group_switch_again(*group);
		}
	}
}

/* When the sideband was attached to the target's threads, or 0. */
static uint64_t sideband_attached_ns(const struct setup *setup)
{
	uint64_t first_ns = 0;

	cpuset_each(cpu, &setup->known)
		vec_each(group, &setup->cpus[cpu].groups)
			if ((*group)->plan.role == ROLE_SIDEBAND && (!first_ns || (*group)->attached_ns < first_ns))
				first_ns = (*group)->attached_ns;
	return first_ns;
}

static void load_tasks(struct setup *setup)
{
	const struct target *target = &setup->config.target;
	struct tasks tasks = { 0 };
	bool first = !capture_has_sideband(setup->capture);

	tasks.loads_data = capture_event(setup->capture, capture_sideband_id(setup->capture) - 1)->attr.pe.mmap_data;
	tasks_load_kernel(&tasks);
	/* After a stop, any process may be a descendant that carries our events. */
	if (!target_is_tasks(target) || (!first && setup->config.fixed.inherit))
		tasks_load_all(&tasks);
	vec_each(id, &setup->roster.ids) {
		int pid = process_of_thread(*id);

		if (pid > 0 && !tasks_space(&tasks, (uint32_t)pid))
			tasks_load_process(&tasks, (uint32_t)pid);
	}
	/* Children born since the attach carry our events, but the sideband was off and told nothing of them. */
	if (first && target_is_tasks(target) && setup->config.fixed.inherit && !setup->awaiting_exec)
		tasks_load_offspring(&tasks, sideband_attached_ns(setup));
	if (capture_add_tasks(setup->capture, &tasks))
		lane_note_gap(capture_common_lane(setup->capture), GAP_LOST_SIDEBAND, false, 0, UNKNOWN, now_ns());
	tasks_fini(&tasks);
}

/* Gives the time at which the events were off. */
static uint64_t stop_cpus(struct instance *instance, const struct cpuset *cpus, bool all)
{
	struct setup *setup = instance->setup;
	uint64_t off_ns;

	GUARD(&instance->state);
	cpuset_each(cpu, cpus)
		switch_tracer(setup, &setup->cpus[cpu], false);
	cpuset_each(cpu, cpus)
		switch_cpu(setup, &setup->cpus[cpu], false);
	off_ns = now_ns();
	if (all)
		switch_sideband(setup, false);
	instance_switch_newborns(instance, cpus);
	if (all)
		recorder_stop(setup->recorder);
	recorder_drain_sideband(setup->recorder);
	cpuset_each(cpu, cpus) {
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		cpu_read(cpu_setup);
		drain_run(cpu_setup->drain, DRAIN_TO_EMPTY);
		history_save(cpu_setup->drain);
		lane_set_running(cpu_setup->lane, false);
		cpu_setup->running = false;
	}
	return off_ns;
}

/* The CPUs that are running but should now stop. */
static struct cpuset cpus_to_stop(const struct setup *setup)
{
	struct cpuset cpus = { 0 };

	cpuset_each(cpu, &setup->active)
		cpuset_put(&cpus, cpu, setup->cpus[cpu].running && cpuset_has(&setup->config.stopped, cpu));
	return cpus;
}

uint64_t instance_quiesce(struct instance *instance)
{
	struct cpuset cpus;
	uint64_t off_ns;

	pthread_mutex_lock(&instance->state);
	cpuset_fill(&instance->setup->config.stopped);
	pthread_mutex_unlock(&instance->state);
	cpus = cpus_to_stop(instance->setup);
	off_ns = stop_cpus(instance, &cpus, true);
	if (cpuset_count(&cpus))
		interval_close(instance);
	return off_ns;
}

void instance_halt(struct instance *instance)
{
	instance_quiesce(instance);
	alarms_disarm(instance);
	instance_run(instance, &(struct change){ .halted = true });
}

/*
 * The hardware publishes what it holds only when it is turned off. All are off before any goes on, since a CoreSight
 * sink that several CPUs share gives up its data only when the last of them stops.
 */
static void flush_cpus(struct setup *setup, const struct cpuset *cpus)
{
	bool pauses = !setup->config.fixed.overwrite && !setup->awaiting_exec;

	cpuset_each(cpu, cpus)
		if (pauses)
			tracing_pause(setup->cpus[cpu].drain, GAP_FLUSH);
	cpuset_each(cpu, cpus)
		tracing_resume(setup->cpus[cpu].drain);
	cpuset_each(cpu, cpus)
		drain_run(setup->cpus[cpu].drain, DRAIN_AS_ROOM_ALLOWS);
}

/* False if the CPU samples nothing. */
static bool switch_samplers(const struct setup *setup, struct cpu_setup *cpu_setup, bool on)
{
	bool switched = false;

	vec_each(group, &cpu_setup->groups) {
		const struct group_plan *plan = &(*group)->plan;

		if (plan->sampled && plan->role != ROLE_SIDEBAND && plan->role != ROLE_TRACER &&
		    plan->role != ROLE_TRIGGER) {
			switch_group(setup, cpu_setup, *group, on, false);
			switched = true;
		}
	}
	return switched;
}

/*
 * Sampling is off meanwhile. A hit between reading the counts and emptying the rings would otherwise be on one side of
 * the reset in `counters`, and on the other in `stats`.
 */
static void reset_cpu(const struct setup *setup, struct cpu_setup *cpu_setup)
{
	bool paused = cpu_setup->running && !setup->awaiting_exec && switch_samplers(setup, cpu_setup, false);

	/* The reset removes this row, but the copies that are being written still get it. */
	if (paused)
		lane_note_gap(cpu_setup->lane, GAP_REOPENED, false, 0, UNKNOWN, now_ns());
	cpu_read(cpu_setup);
	drain_run(cpu_setup->drain, DRAIN_TO_EMPTY);
	vec_each(group, &cpu_setup->groups)
		if ((*group)->plan.role != ROLE_TRIGGER)
			event_group_zero(*group);
	lane_reset(cpu_setup->lane);
	if (paused)
		switch_samplers(setup, cpu_setup, true);
}

static void flush_and_reset(struct instance *instance, const struct change *change)
{
	struct setup *setup = instance->setup;
	struct cpuset flushed = { 0 };
	bool all = true;

	GUARD(&instance->state);
	cpuset_each(cpu, &setup->active)
		cpuset_put(&flushed, cpu, cpuset_has(&change->reset, cpu) || cpuset_has(&change->flushed, cpu));
	flush_cpus(setup, &flushed);
	cpuset_each(cpu, &setup->active) {
		all &= cpuset_has(&change->reset, cpu);
		if (cpuset_has(&change->reset, cpu))
			reset_cpu(setup, &setup->cpus[cpu]);
	}
	if (all)
		lane_reset(capture_common_lane(setup->capture));
	if (setup->tracer)
		instance_switch_newborns(instance, &flushed);
}

static void start_cpus(struct instance *instance, const struct cpuset *cpus)
{
	struct setup *setup = instance->setup;
	bool news, times_calls = config_times_calls(&setup->config);

	/* Enable sideband, then read /proc, then enable the events. In this order no process can be missed. */
	pthread_mutex_lock(&instance->state);
	cpuset_each(cpu, cpus)
		lane_set_running(setup->cpus[cpu].lane, true);
	news = switch_sideband(setup, true);
	if (news)
		instance_switch_newborns(instance, cpus);
	pthread_mutex_unlock(&instance->state);
	if (news)
		load_tasks(setup);
	GUARD(&instance->state);
	recorder_start(setup->recorder);
	cpuset_each(cpu, cpus) {
		/* Without this row, `durations` would pair an entry from before the stop with a later call's return. */
		if (times_calls && !setup->cpus[cpu].running && setup->cpus[cpu].lane->record_bytes)
			lane_note_gap(setup->cpus[cpu].lane, GAP_STOPPED, false, 0, UNKNOWN, now_ns());
		switch_cpu(setup, &setup->cpus[cpu], true);
		switch_tracer(setup, &setup->cpus[cpu], true);
		setup->cpus[cpu].running = true;
	}
	instance_switch_newborns(instance, cpus);
}

static void set_state(struct instance *instance, enum run_state state)
{
	bool changed;

	pthread_mutex_lock(&instance->state);
	changed = instance->run_state != state;
	instance->run_state = state;
	pthread_mutex_unlock(&instance->state);
	if (changed)
		instance_notice(instance, "state", "%s", run_state_names[state]);
}

void instance_run(struct instance *instance, const struct change *change)
{
	struct setup *setup = instance->setup;
	struct cpuset wanted = setup->active, stopping = cpus_to_stop(setup);
	bool runs, resets = cpuset_count(&change->reset), was_running = false;

	cpuset_minus(&wanted, &setup->config.stopped);
	runs = cpuset_count(&wanted);
	cpuset_each(cpu, &setup->active)
		was_running |= setup->cpus[cpu].running;
	stop_cpus(instance, &stopping, !runs);
	if (was_running && (!runs || resets))
		interval_close(instance);
	flush_and_reset(instance, change);
	if (runs && (!was_running || resets))
		interval_rebase(instance);
	if (runs)
		start_cpus(instance, &wanted);
	if (runs && !was_running)
		instance->interval_origin_ns = now_ns();
	if (cpuset_count(&setup->active))
		text_log_set_running(instance->intervals, runs, change->halted);
	/* The state changes first, so a reader that has seen its end of file never finds it still running. */
	set_state(instance, runs ? STATE_RUNNING : cpuset_count(&setup->active) ? STATE_STOPPED : STATE_IDLE);
	if (change->halted)
		capture_end_stopped_readers(setup->capture);
	if (runs)
		alarms_arm(instance);
}
