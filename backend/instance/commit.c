/* Putting a built setup in force. Nothing here can fail. */
#include "backend/instance/instance.h"

static bool site_has_unit(const struct site *site, const struct unit *unit)
{
	/* Setups hold the only references, and there are at most two. */
	if (__atomic_load_n(&unit->refs, __ATOMIC_RELAXED) == 1)
		return false;
	vec_each(kept, &site->units)
		if (*kept == unit)
			return true;
	return false;
}

static void retire(struct site *site, struct unit *unit)
{
	if (unit->plan.role == ROLE_TRACER)
		tracing_stop(site->drain);
	else
		unit_switch(unit, false);
	unit->enabled = false;
	site_read_unit(site, unit);
}

/* A tracer's ring is about to go. An overwriting one has not been copied yet. */
static void save_trace(struct site *site)
{
	drain_run(site->drain, DRAIN_TO_EMPTY);
	if (site->running)
		history_save(site->drain);
}

static bool must_make_way(const struct unit *unit, const struct site *next, bool rings)
{
	return (unit->plan.exclusive || (rings && unit->tap)) && unit->fds.count && !site_has_unit(next, unit);
}

static bool evict_site(struct site *site, const struct site *next, bool rings)
{
	bool evicted = false, recorded = false;

	vec_each(unit, &site->units) {
		if (must_make_way(*unit, next, rings)) {
			retire(site, *unit);
			recorded |= (*unit)->plan.sampled || (*unit)->plan.role == ROLE_TRACER;
		}
	}
	if (recorded) {
		save_trace(site);
		site->broken_ns = site->running ? now_ns() : 0;
	}
	if (rings && site->drain)
		recorder_drain_sideband(site->drain->recorder);
	vec_each(unit, &site->units) {
		if (must_make_way(*unit, next, rings)) {
			unit_close(*unit);
			evicted = (*unit)->evicted = true;
		}
	}
	for (enum tap_kind kind = 0; rings && kind < TAP_KINDS; kind++)
		if (site->taps[kind] && site->taps[kind] != next->taps[kind])
			tap_unmap(site->taps[kind]);
	return evicted;
}

bool instance_evict(struct instance *instance, const struct setup *next, bool rings)
{
	struct setup *old = instance->setup;
	bool evicted = false, was_started = old->recorder->started;

	alarms_disarm(instance);
	GUARD(&instance->state);
	recorder_stop(old->recorder);
	cpuset_each(cpu, &old->known)
		evicted |= evict_site(&old->sites[cpu], &next->sites[cpu], rings);
	if (was_started)
		recorder_start(old->recorder);
	return evicted;
}

static bool carry_to_site(const struct site *site, const struct member *from)
{
	struct counts total = member_total(from);

	vec_each(unit, &site->units) {
		vec_each(to, &(*unit)->plan.members) {
			if (to->uid != from->uid || to->variant != from->variant)
				continue;
			to->carried.raw += total.raw;
			to->carried.enabled_ns += total.enabled_ns;
			to->carried.running_ns += total.running_ns;
			to->ever_ran |= from->ever_ran;
			to->highest += from->highest;
			return true;
		}
	}
	return false;
}

/* With `cpus any`, one event at another site may take over from those of many CPUs. */
static void carry_total(const struct setup *setup, int cpu, const struct member *from)
{
	if (carry_to_site(&setup->sites[cpu], from) || !setup->config.fixed.any_cpu)
		return;
	cpuset_each(other, &setup->active)
		if (carry_to_site(&setup->sites[other], from))
			return;
}

static void hand_over_units(struct site *before, const struct setup *setup, int cpu)
{
	const struct site *after = &setup->sites[cpu];

	vec_each(unit, &before->units) {
		if (site_has_unit(after, *unit))
			continue;
		retire(before, *unit);
		vec_each(member, &(*unit)->plan.members)
			if (member->event && !setup->zeroes &&
			    (map_find(&setup->entry_of, member->uid) || (*unit)->plan.role == ROLE_TRIGGER))
				carry_total(setup, cpu, member);
	}
}

static bool went_offline(const struct site *before, const struct site *after)
{
	const struct unit_plan *old = before->units.count ? &before->units.items[0]->plan : NULL;

	return old && after->units.count && !old->dormant && old->outages != after->units.items[0]->plan.outages;
}

static void hand_over_rings(struct site *before, struct site *after)
{
	bool same_trace = before->taps[TAP_TRACE] == after->taps[TAP_TRACE];

	if (!before->lane)
		return;
	if (!after->continues || !same_trace)
		save_trace(before);
	else if (before->taps[TAP_SAMPLES] != after->taps[TAP_SAMPLES])
		drain_run(before->drain, DRAIN_TO_EMPTY);
	if (!after->continues) {
		lane_set_running(before->lane, false);
		return;
	}
	after->running = before->running;
	if (went_offline(before, after))
		lane_note_gap(after->lane, GAP_OFFLINE, before->taps[TAP_TRACE], 0, UNKNOWN, now_ns());
	else if (before->broken_ns && (after->taps[TAP_TRACE] || after->taps[TAP_SAMPLES]))
		lane_note_gap(after->lane, GAP_REOPENED, after->taps[TAP_TRACE], 0, UNKNOWN, before->broken_ns);
}

static void open_capture(struct setup *setup)
{
	struct capture *capture = setup->capture;

	pthread_mutex_lock(&capture->lock);
	if (setup->restarts) {
		capture->overwrite = setup->config.fixed.overwrite;

		capture->traced_tid =
			target_is_tasks(&setup->config.target) ? (uint32_t)setup->config.target.ids[0] : NO_PID;
	}
	capture->tracer = setup->tracer ? setup->tracer : capture->tracer;
	cpuset_each(cpu, &setup->known)
		vec_each(unit, &setup->sites[cpu].units)
			if ((*unit)->plan.role == ROLE_SIDEBAND)
				capture->sideband_id = (*unit)->plan.members.items[0].capture_id;
	pthread_mutex_unlock(&capture->lock);
	capture_publish_events(capture);
	cpuset_each(cpu, &setup->known) {
		struct site *site = &setup->sites[cpu];

		for (enum tap_kind kind = 0; kind < TAP_SIGNAL; kind++) {
			if (site->taps[kind]) {
				map_fini(&site->taps[kind]->ids);
				site->taps[kind]->ids = site->ids[kind];
				site->ids[kind] = (struct map){ 0 };
			}
		}
		if (site->lane && !site->continues) {
			/* Running from the first, or a reader that opens just now would take it for stopped. */
			lane_set_running(site->lane, !cpuset_has(&setup->config.stopped, cpu));
			capture_add_lane(capture, site->lane);
		}
	}
}

void instance_commit(struct instance *instance, struct setup *setup)
{
	struct setup *old = instance->setup;

	pthread_mutex_lock(&instance->state);
	cpuset_each(cpu, &old->known)
		hand_over_units(&old->sites[cpu], setup, cpu);
	recorder_stop(old->recorder);
	recorder_drain_sideband(old->recorder);
	cpuset_each(cpu, &old->known)
		hand_over_rings(&old->sites[cpu], &setup->sites[cpu]);
	if (old->capture != setup->capture)
		capture_seal(old->capture);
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
