/* Putting a built setup in force. Nothing here can fail. */
#include "backend/instance/internal.h"

static bool cpu_has_group(const struct cpu_setup *cpu_setup, const struct event_group *group)
{
	/* Setups hold the only references, and there are at most two. */
	if (__atomic_load_n(&group->refs, __ATOMIC_RELAXED) == 1)
		return false;
	vec_each(kept, &cpu_setup->groups)
		if (*kept == group)
			return true;
	return false;
}

static void retire(struct cpu_setup *cpu_setup, struct event_group *group)
{
	if (group->plan.role == ROLE_TRACER)
		tracing_stop(cpu_setup->drain);
	else
		event_group_switch(group, false);
	event_group_set_enabled(group, false);
	cpu_read_group(cpu_setup, group);
}

/* A tracer's ring is about to be unmapped. If it overwrites, its contents have not been copied out yet. */
static void save_trace(struct cpu_setup *cpu_setup)
{
	drain_run(cpu_setup->drain, DRAIN_TO_EMPTY);
	if (cpu_setup->running)
		history_save(cpu_setup->drain);
}

static bool must_make_way(const struct event_group *group, const struct cpu_setup *next, bool rings)
{
	return (group->plan.exclusive || (rings && group->ring)) && group->fds.count && !cpu_has_group(next, group);
}

static bool evict_cpu(struct cpu_setup *cpu_setup, const struct cpu_setup *next, bool rings)
{
	bool evicted = false, recorded = false;

	vec_each(group, &cpu_setup->groups) {
		if (must_make_way(*group, next, rings)) {
			retire(cpu_setup, *group);
			recorded |= (*group)->plan.sampled || (*group)->plan.role == ROLE_TRACER;
		}
	}
	if (recorded) {
		save_trace(cpu_setup);
		cpu_setup->broken_ns = cpu_setup->running ? now_ns() : 0;
	}
	if (rings && cpu_setup->drain)
		recorder_drain_sideband(drain_recorder(cpu_setup->drain));
	vec_each(group, &cpu_setup->groups) {
		if (must_make_way(*group, next, rings)) {
			event_group_close(*group);
			evicted = (*group)->evicted = true;
		}
	}
	for (enum ring_kind kind = 0; rings && kind < RING_KINDS; kind++)
		if (cpu_setup->rings[kind] && cpu_setup->rings[kind] != next->rings[kind])
			mapped_ring_unmap(cpu_setup->rings[kind]);
	return evicted;
}

bool instance_evict(struct instance *instance, const struct setup *next, bool rings)
{
	struct setup *old = instance->setup;
	bool evicted = false, was_started = recorder_is_started(old->recorder);

	alarms_disarm(instance);
	GUARD(&instance->state);
	recorder_stop(old->recorder);
	cpuset_each(cpu, &old->known)
		evicted |= evict_cpu(&old->cpus[cpu], &next->cpus[cpu], rings);
	if (was_started)
		recorder_start(old->recorder);
	return evicted;
}

static bool carry_to_cpu(const struct cpu_setup *cpu_setup, const struct member *from)
{
	struct counts total = member_total(from);

	vec_each(group, &cpu_setup->groups) {
		vec_each(to, &(*group)->plan.members) {
			if (to->uid != from->uid || to->variant != from->variant)
				continue;
			to->carried.raw += total.raw;
			to->carried.enabled_ns += total.enabled_ns;
			to->carried.running_ns += total.running_ns;
			to->elapsed_ns += member_elapsed_ns(from);
			to->ever_ran |= from->ever_ran;
			to->highest += from->highest;
			return true;
		}
	}
	return false;
}

/* With `cpus any`, one event at another CPU may take over from those of many CPUs. */
static void carry_total(const struct setup *setup, int cpu, const struct member *from)
{
	if (carry_to_cpu(&setup->cpus[cpu], from) || !setup->config.fixed.any_cpu)
		return;
	cpuset_each(other, &setup->active)
		if (carry_to_cpu(&setup->cpus[other], from))
			return;
}

static void hand_over_groups(struct cpu_setup *before, const struct setup *setup, int cpu)
{
	const struct cpu_setup *after = &setup->cpus[cpu];

	vec_each(group, &before->groups) {
		if (cpu_has_group(after, *group))
			continue;
		retire(before, *group);
		vec_each(member, &(*group)->plan.members)
			if (member->event && !setup->zeroes &&
			    (map_find(&setup->entry_of, member->uid) || (*group)->plan.role == ROLE_TRIGGER))
				carry_total(setup, cpu, member);
	}
}

static bool went_offline(const struct cpu_setup *before, const struct cpu_setup *after)
{
	const struct group_plan *old = before->groups.count ? &before->groups.items[0]->plan : NULL;

	return old && after->groups.count && !old->dormant && old->outages != after->groups.items[0]->plan.outages;
}

static void hand_over_rings(struct cpu_setup *before, struct cpu_setup *after)
{
	bool same_trace = before->rings[RING_TRACE] == after->rings[RING_TRACE];

	if (!before->lane)
		return;
	if (!after->continues || !same_trace)
		save_trace(before);
	else if (before->rings[RING_SAMPLES] != after->rings[RING_SAMPLES])
		drain_run(before->drain, DRAIN_TO_EMPTY);
	if (!after->continues) {
		lane_set_running(before->lane, false);
		return;
	}
	after->running = before->running;
	if (went_offline(before, after))
		lane_note_gap(after->lane, GAP_OFFLINE, before->rings[RING_TRACE], 0, UNKNOWN, now_ns());
	else if (before->broken_ns && (after->rings[RING_TRACE] || after->rings[RING_SAMPLES]))
		lane_note_gap(after->lane, GAP_REOPENED, after->rings[RING_TRACE], 0, UNKNOWN, before->broken_ns);
}

static void open_capture(struct setup *setup)
{
	struct capture *capture = setup->capture;
	uint64_t sideband_id = 0;

	if (setup->restarts)
		capture_set_mode(capture, setup->config.fixed.overwrite,
				 setup->roster.ids.count ? (uint32_t)setup->roster.ids.items[0] : NO_PID);
	cpuset_each(cpu, &setup->known)
		vec_each(group, &setup->cpus[cpu].groups)
			if ((*group)->plan.role == ROLE_SIDEBAND)
				sideband_id = (*group)->plan.members.items[0].capture_id;
	capture_set_sources(capture, setup->tracer, sideband_id);
	capture_publish_events(capture);
	cpuset_each(cpu, &setup->known) {
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		for (enum ring_kind kind = 0; kind < RING_SIGNAL; kind++) {
			if (cpu_setup->rings[kind]) {
				map_fini(&cpu_setup->rings[kind]->ids);
				cpu_setup->rings[kind]->ids = cpu_setup->ids[kind];
				cpu_setup->ids[kind] = (struct map){ 0 };
			}
		}
		if (cpu_setup->lane && !cpu_setup->continues) {
			/*
			 * Mark it as running from the start, or a reader that opens at this moment would think that it
			 * had stopped.
			 */
			lane_set_running(cpu_setup->lane, !cpuset_has(&setup->config.stopped, cpu));
			capture_add_lane(capture, cpu_setup->lane);
		}
	}
}

void instance_commit(struct instance *instance, struct setup *setup)
{
	struct setup *old = instance->setup;

	pthread_mutex_lock(&instance->state);
	cpuset_each(cpu, &old->known)
		hand_over_groups(&old->cpus[cpu], setup, cpu);
	recorder_stop(old->recorder);
	recorder_drain_sideband(old->recorder);
	cpuset_each(cpu, &old->known)
		hand_over_rings(&old->cpus[cpu], &setup->cpus[cpu]);
	if (old->capture != setup->capture)
		capture_seal(old->capture);
	capture_set_notices(setup->capture, instance->notices);
	open_capture(setup);
	if (!setup->restarts)
		capture_end_stopped_readers(setup->capture);
	sizes_release(old);
	sizes_promise(setup);
	instance->target_exited &= old->config.target.serial == setup->config.target.serial;
	instance->setup = setup;
	pthread_mutex_unlock(&instance->state);
	setup_free(old);
}
