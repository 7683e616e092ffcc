#include "backend/instance/instance.h"

#include "backend/instance/fallbacks.h"
#include "files.h"

struct builder {
	struct instance *instance;
	const struct change *change;
	const struct setup *old;
	struct setup *setup;
	bool crowded; /* old and new rings do not fit in locked memory together */
	unit_plans plans;
	unit_list ordinary, exclusive; /* the units to open */
	size_t next_old;               /* where the last match was, in that CPU's old units */
};

static struct setup *setup_alloc(void)
{
	struct setup *setup = calloc(1, sizeof(*setup));

	if (!setup)
		return NULL;
	config_init(&setup->config);
	setup->sites = calloc((size_t)machine_cpu_limit(), sizeof(*setup->sites));
	if (setup->sites)
		return setup;
	free(setup);
	return NULL;
}

struct setup *setup_new(void)
{
	struct setup *setup = setup_alloc();

	if (setup && (setup->capture = capture_new()) && (setup->recorder = recorder_new(setup->capture, 0)))
		return setup;
	setup_free(setup);
	return NULL;
}

void setup_free(struct setup *setup)
{
	if (!setup)
		return;
	recorder_free(setup->recorder);
	cpuset_each(cpu, &setup->known) {
		struct site *site = &setup->sites[cpu];

		vec_each(unit, &site->units)
			unit_put(*unit);
		vec_fini(&site->units);
		for (int kind = 0; kind < TAP_KINDS; kind++)
			tap_put(site->taps[kind]);
		for (size_t kind = 0; kind < COUNT_OF(site->ids); kind++)
			map_fini(&site->ids[kind]);
		lane_put(site->lane);
	}
	sizes_release(setup);
	unit_put(setup->watch);
	capture_put(setup->capture);
	config_fini(&setup->config);
	map_fini(&setup->entry_of);
	vec_fini(&setup->row_of);
	buf_fini(&setup->left_out);
	free(setup->sites);
	free(setup);
}

static bool kernel_reports_drops(void)
{
	static int known; /* 1 yes, -1 no */
	union attr attr = dummy_attr();
	int fd SCOPED(fd_close) = -1;

	if (!__atomic_load_n(&known, __ATOMIC_RELAXED)) {
		attr.pe.read_format = PERF_FORMAT_LOST;
		fd = perf_open(&attr, 0, -1, -1, 0);
		__atomic_store_n(&known, fd == -EINVAL ? -1 : 1, __ATOMIC_RELAXED);
	}
	return __atomic_load_n(&known, __ATOMIC_RELAXED) > 0;
}

/* Decides what goes on from the old setup: the capture, each CPU's lane, the totals. */
static void decide_continuity(struct builder *builder)
{
	const struct setup *old = builder->old;
	struct setup *setup = builder->setup;
	const struct config *before = &old->config, *after = &setup->config;
	const struct entry *tracer = plan_tracer(after, &setup->active);
	struct cpuset survivors = old->active;

	setup->tracer = tracer ? tracer->event->tracer : NULL;
	setup->zeroes = before->target.serial != after->target.serial || !config_filters_equal(before, after) ||
			memcmp(&before->fixed, &after->fixed, sizeof(before->fixed)) != 0;
	cpuset_and(&survivors, &setup->active);
	cpuset_minus(&survivors, &builder->change->renewed);
	setup->restarts = setup->zeroes || before->levels != after->levels || !cpuset_count(&survivors) ||
			  (setup->tracer && old->capture->tracer && old->capture->tracer != setup->tracer);
	cpuset_each(cpu, &survivors)
		setup->sites[cpu].continues = !setup->restarts;
	if (setup->zeroes || !cpuset_count(&survivors))
		setup->awaiting_exec = after->fixed.onexec;
	else
		setup->awaiting_exec = old->awaiting_exec && !instance_has_execed(builder->instance);
	setup->clock = old->clock;
	setup->clock_known = old->clock_known && !setup->restarts;
}

static enum tap_kind tap_kind_of(const struct unit_plan *plan)
{
	switch (plan->role) {
	case ROLE_EVENTS:
		return plan->sampled ? TAP_SAMPLES : TAP_KINDS;
	case ROLE_TRACER:
	case ROLE_SWITCHES:
		return TAP_TRACE;
	case ROLE_SIDEBAND:
		return TAP_SIDEBAND;
	case ROLE_TRIGGER:
		return TAP_SIGNAL;
	default:
		return TAP_KINDS;
	}
}

static int make_plans(struct builder *builder, struct error *err)
{
	struct setup *setup = builder->setup;
	struct cpu_map cpus;
	struct plan_input input = { .config = &setup->config, .cpus = &cpus };
	struct permissions may;

	machine_cpus(&cpus);
	machine_permissions(&may);
	setup->known = cpus.known;
	config_active_cpus(&setup->config, &cpus.known, &setup->active);
	decide_continuity(builder);
	input.active = setup->active;
	input.kernel_allowed = may.kernel;
	input.awaiting_exec = setup->awaiting_exec;
	input.lost_readable = setup->config.entries.count && kernel_reports_drops();
	input.max_sample_rate = (uint64_t)machine_sysctl("perf_event_max_sample_rate", DEFAULT_SAMPLE_HZ);
	if (plan_make(&input, &builder->plans, err))
		return error_result(err);
	vec_each(plan, &builder->plans)
		if (tap_kind_of(plan) != TAP_KINDS)
			setup->sites[plan->cpu].needs[tap_kind_of(plan)] = true;
	return 0;
}

static bool make_lanes(struct builder *builder)
{
	const struct setup *old = builder->old;
	struct setup *setup = builder->setup;

	/* An idle instance's capture is empty, and readers may be waiting on it for this one. */
	setup->capture = setup->restarts && old->capture->lanes.count ? capture_new() : capture_get(old->capture);
	if (!setup->capture)
		return false;
	cpuset_each(cpu, &setup->active) {
		struct site *site = &setup->sites[cpu];

		site->lane = site->continues ? lane_get(old->sites[cpu].lane) : lane_new(setup->capture, cpu);
		if (!site->lane)
			return false;
	}
	return true;
}

static bool can_keep(const struct builder *builder, const struct unit *unit, const struct unit_plan *plan)
{
	const struct setup *setup = builder->setup;
	const struct site *site = &setup->sites[plan->cpu];
	enum tap_kind kind = tap_kind_of(plan);
	struct tap_shape shape = site_tap_shape(setup, plan->cpu, kind);

	if (setup->zeroes || !unit_fits(unit, plan, setup->awaiting_exec))
		return false;
	if (kind == TAP_KINDS)
		return plan->role == ROLE_EVENTS || !setup->restarts;
	/* The only way to empty an overwriting AUX ring is a new one. */
	if (kind == TAP_TRACE && shape.overwrite && cpuset_has(&builder->change->reset, plan->cpu))
		return false;
	return (kind == TAP_SIDEBAND ? !setup->restarts : site->continues) && tap_has_shape(unit->tap, &shape) &&
	       (!site->taps[kind] || site->taps[kind] == unit->tap);
}

/* The lists are in the same order, so the search starts after the last match. */
static struct unit *find_kept(struct builder *builder, const struct unit_plan *plan)
{
	const unit_list *units = &builder->old->sites[plan->cpu].units;

	if (plan->role == ROLE_WATCH)
		return builder->old->watch && can_keep(builder, builder->old->watch, plan) ? builder->old->watch : NULL;
	for (size_t i = 0; i < units->count; i++) {
		size_t at = (builder->next_old + i) % units->count;

		if (can_keep(builder, units->items[at], plan)) {
			builder->next_old = at + 1;
			return units->items[at];
		}
	}
	return NULL;
}

/* A ring of the right shape is used again: mapping one is slow, and two might not fit in locked memory. */
static struct tap *tap_for(struct builder *builder, int cpu, enum tap_kind kind)
{
	struct tap *old = builder->old->sites[cpu].taps[kind], **tap = &builder->setup->sites[cpu].taps[kind];
	struct tap_shape shape = site_tap_shape(builder->setup, cpu, kind);

	if (!*tap)
		*tap = (kind == TAP_SAMPLES || kind == TAP_SIDEBAND) && tap_has_shape(old, &shape) && old->page
			       ? tap_get(old)
			       : tap_new(&shape);
	return *tap;
}

static struct unit *make_unit(struct builder *builder, struct unit_plan *plan)
{
	struct tap_shape watch_shape = { TAP_SIGNAL, plan->cpu, machine_page_size(), .monotonic = true };
	enum tap_kind kind = tap_kind_of(plan);
	unit_list *to_open =
		plan->exclusive || (builder->crowded && kind != TAP_KINDS) ? &builder->exclusive : &builder->ordinary;
	struct tap *tap = NULL;
	struct unit *unit;

	/* Without a ring, an event hangs up from the start. */
	if (plan->role == ROLE_WATCH && !(tap = tap_new(&watch_shape)))
		return NULL;
	if (kind != TAP_KINDS && !(tap = tap_get(tap_for(builder, plan->cpu, kind))))
		return NULL;
	unit = vec_reserve(to_open, 1) ? unit_new(plan, tap) : NULL;
	tap_put(tap);
	if (unit)
		to_open->items[to_open->count++] = unit;
	return unit;
}

static bool make_units(struct builder *builder)
{
	vec_each(plan, &builder->plans) {
		struct site *site = &builder->setup->sites[plan->cpu];
		struct unit *unit = find_kept(builder, plan);
		enum tap_kind kind = tap_kind_of(plan);

		if (!vec_reserve(&site->units, 1))
			return false;
		if (unit && kind != TAP_KINDS && !site->taps[kind])
			site->taps[kind] = tap_get(unit->tap);
		unit = unit ? unit_get(unit) : make_unit(builder, plan);
		if (!unit)
			return false;
		*(plan->role == ROLE_WATCH ? &builder->setup->watch : &site->units.items[site->units.count++]) = unit;
	}
	return true;
}

static bool make_recorder(struct setup *setup)
{
	setup->recorder = recorder_new(setup->capture, setup->clock.offset_ns);
	cpuset_each(cpu, &setup->known) {
		struct site *site = &setup->sites[cpu];

		if (setup->recorder && (site->lane || site->taps[TAP_SIDEBAND]) &&
		    !(site->drain = recorder_add(setup->recorder, cpu, site->lane, site->taps[TAP_SAMPLES],
						 site->taps[TAP_TRACE], site->taps[TAP_SIDEBAND])))
			return false;
	}
	return setup->recorder;
}

/*
 * Some tracers need their AUX ring in one block of memory: BTS, and PT before Skylake, when they overwrite. The kernel
 * has no block as large as our default and says only ENOMEM, so a default size is halved until it is granted.
 */
static int open_exclusive(struct builder *builder, struct error *err)
{
	const unit_list *units = &builder->exclusive;

	for (;;) {
		int result = units_attach(units, &builder->setup->config, err);
		const struct unit *refused = result == -ENOMEM ? units_refused(units) : NULL;

		if (!refused || refused->plan.role != ROLE_TRACER || refused->refusal.what != REFUSED_RING ||
		    !sizes_can_halve_aux(builder->setup, refused->plan.cpu))
			return result;
		vec_each(unit, units) {
			unit_close(*unit);
			if ((*unit)->plan.role == ROLE_TRACER)
				sizes_halve_aux(builder->setup, (*unit)->plan.cpu);
		}
	}
}

static int open_units(struct builder *builder, bool *evicted, struct error *err)
{
	struct setup *setup = builder->setup;
	bool opens = builder->ordinary.count || builder->exclusive.count;
	int result;

	/* Its id may be somebody else's by now. */
	if (opens && builder->instance->target_exited &&
	    setup->config.target.serial == builder->old->config.target.serial)
		return error_at(err, "target", ESRCH, TARGET_EXITED);
	result = units_attach(&builder->ordinary, &setup->config, err);
	if (!result && setup->tracer && !setup->clock_known) {
		result = perf_clock_measure(&setup->clock);
		if (result)
			return error_set(err, result == -EPERM ? ENOMEM : -result, "cannot read perf's clock: %s",
					 strerror(-result));
		setup->clock_known = true;
	}
	if (!result && !make_recorder(setup))
		return error_oom(err);
	/* Last, so that most refusals come before the old tracer is touched. */
	if (!result && builder->exclusive.count) {
		*evicted |= instance_evict(builder->instance, setup, builder->crowded);
		result = open_exclusive(builder, err);
	}
	return result;
}

static int build(struct builder *builder, int halvings, bool *evicted, struct error *err)
{
	struct setup *setup = builder->setup;
	int result = config_copy(&setup->config, &builder->change->config) ? make_plans(builder, err) : error_oom(err);

	result = result ? result : sizes_fit(setup, builder->old, halvings, err);
	if (!result && !(tally_index(setup) && make_lanes(builder) && make_units(builder)))
		return error_oom(err);
	result = result ? result : open_units(builder, evicted, err);
	return result ? result : setup_declare(setup, builder->old, err);
}

/* The user's other processes draw on the same allowance, so only the kernel knows what is left. True to try again. */
static bool ease_locked_memory(struct builder *builder, int *halvings, uint64_t held_by_others, struct error *err)
{
	if (!builder->crowded && builder->old->promised) {
		builder->crowded = true;
	} else if (sizes_can_shrink(builder->setup)) {
		*halvings = builder->setup->halvings + 1;
	} else {
		sizes_explain_locked(builder->setup, taps_locked_bytes() - min_u64(taps_locked_bytes(), held_by_others),
				     err);
		return false;
	}
	return true;
}

static bool leave_out_refused(const struct builder *builder, struct config *config, const struct error *err,
			      struct buf *left_out)
{
	const struct unit *refused = units_refused(&builder->ordinary);

	return fallbacks_leave_out(config, &builder->setup->active,
				   refused ? refused : units_refused(&builder->exclusive), err, left_out);
}

int setup_build(struct instance *instance, struct change *change, struct setup **built, bool *evicted,
		struct error *err)
{
	uint64_t held_by_others = taps_locked_bytes() - min_u64(taps_locked_bytes(), sizes_locked(instance->setup));
	bool crowded = false, again = true;
	SCOPED_BUF(left_out);

	for (int halvings = 0; again;) {
		struct builder builder = { instance, change, instance->setup, setup_alloc(), .crowded = crowded };
		int result =
			builder.setup && !left_out.failed ? build(&builder, halvings, evicted, err) : error_oom(err);

		again = result == -EPERM && ease_locked_memory(&builder, &halvings, held_by_others, err);
		if (result && !again && builder.setup && leave_out_refused(&builder, &change->config, err, &left_out)) {
			again = true;
			halvings = 0;
		}
		crowded = builder.crowded;
		unit_plans_fini(&builder.plans);
		vec_fini(&builder.ordinary);
		vec_fini(&builder.exclusive);
		if (!result) {
			builder.setup->left_out = left_out;
			left_out = (struct buf){ 0 };
			*built = builder.setup;
			return 0;
		}
		capture_withdraw_events(instance->setup->capture);
		setup_free(builder.setup);
	}
	return error_result(err);
}
