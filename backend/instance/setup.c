#include "backend/instance/internal.h"

#include "backend/instance/fallbacks.h"
#include "backend/symbols/hold.h"
#include "files.h"

struct builder {
	struct instance *instance;
	const struct change *change;
	const struct setup *old;
	struct setup *setup;
	bool crowded; /* old and new rings do not fit in locked memory together */
	group_plans plans;
	group_list ordinary, exclusive; /* the groups to open */
	size_t next_old;                /* where the last match was, in that CPU's old groups */
};

static struct setup *setup_alloc(void)
{
	struct setup *setup = calloc(1, sizeof(*setup));

	if (!setup)
		return NULL;
	config_init(&setup->config);
	setup->cpus = calloc((size_t)machine_cpu_limit(), sizeof(*setup->cpus));
	if (setup->cpus)
		return setup;
	free(setup);
	return NULL;
}

struct setup *setup_new(void)
{
	struct setup *setup = setup_alloc();

	if (setup && (setup->capture = hold_capture_new()) && (setup->recorder = recorder_new(setup->capture, 0)))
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
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		vec_each(group, &cpu_setup->groups)
			event_group_put(*group);
		vec_fini(&cpu_setup->groups);
		for (int kind = 0; kind < RING_KINDS; kind++)
			mapped_ring_put(cpu_setup->rings[kind]);
		for (size_t kind = 0; kind < COUNT_OF(cpu_setup->ids); kind++)
			map_fini(&cpu_setup->ids[kind]);
		lane_put(cpu_setup->lane);
	}
	sizes_release(setup);
	event_group_put(setup->watch);
	event_group_put(setup->keeper);
	roster_fini(&setup->roster);
	capture_put(setup->capture);
	config_fini(&setup->config);
	map_fini(&setup->entry_of);
	vec_fini(&setup->row_of);
	buf_fini(&setup->left_out);
	free(setup->cpus);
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

/* Decides what carries over from the old setup: the capture, each CPU's lane and the totals. */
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
	setup->restarts =
		setup->zeroes || before->levels != after->levels || !cpuset_count(&survivors) ||
		(setup->tracer && capture_tracer(old->capture) && capture_tracer(old->capture) != setup->tracer);
	cpuset_each(cpu, &survivors)
		setup->cpus[cpu].continues = !setup->restarts;
	setup->same_tasks = !setup->zeroes && cpuset_count(&survivors);
	if (!setup->same_tasks)
		setup->awaiting_exec = after->fixed.onexec;
	else
		setup->awaiting_exec = old->awaiting_exec && !instance_has_execed(builder->instance);
	setup->clock = old->clock;
	setup->clock_known = old->clock_known && !setup->restarts;
}

static enum ring_kind ring_kind_of(const struct group_plan *plan)
{
	switch (plan->role) {
	case ROLE_EVENTS:
		return plan->sampled ? RING_SAMPLES : RING_KINDS;
	case ROLE_TRACER:
	case ROLE_SWITCHES:
		return RING_TRACE;
	case ROLE_SIDEBAND:
		return RING_SIDEBAND;
	case ROLE_TRIGGER:
		return RING_SIGNAL;
	default:
		return RING_KINDS;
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
		if (ring_kind_of(plan) != RING_KINDS)
			setup->cpus[plan->cpu].needs[ring_kind_of(plan)] = true;
	return 0;
}

static bool make_lanes(struct builder *builder)
{
	const struct setup *old = builder->old;
	struct setup *setup = builder->setup;

	/* An idle instance's capture is empty, and readers may be waiting on it for this one. */
	setup->capture =
		setup->restarts && capture_lane_count(old->capture) ? hold_capture_new() : capture_get(old->capture);
	if (!setup->capture)
		return false;
	cpuset_each(cpu, &setup->active) {
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		cpu_setup->lane = cpu_setup->continues ? lane_get(old->cpus[cpu].lane) : lane_new(setup->capture, cpu);
		if (!cpu_setup->lane)
			return false;
	}
	return true;
}

static bool can_keep(const struct builder *builder, const struct event_group *group, const struct group_plan *plan)
{
	const struct setup *setup = builder->setup;
	const struct cpu_setup *cpu_setup = &setup->cpus[plan->cpu];
	enum ring_kind kind = ring_kind_of(plan);
	struct ring_shape shape = cpu_ring_shape(setup, plan->cpu, kind);

	if (setup->zeroes || !event_group_fits(group, plan, setup->awaiting_exec))
		return false;
	if (plan->role == ROLE_KEEPER)
		return setup->same_tasks;
	if (kind == RING_KINDS)
		return plan->role == ROLE_EVENTS || !setup->restarts;
	/* The only way to empty an overwriting AUX ring is a new one. */
	if (kind == RING_TRACE && shape.overwrite && cpuset_has(&builder->change->reset, plan->cpu))
		return false;
	return (kind == RING_SIDEBAND ? !setup->restarts : cpu_setup->continues) &&
	       mapped_ring_has_shape(group->ring, &shape) &&
	       (!cpu_setup->rings[kind] || cpu_setup->rings[kind] == group->ring);
}

/* The lists are in the same order, so the search starts after the last match. */
static struct event_group *find_kept(struct builder *builder, const struct group_plan *plan)
{
	const group_list *groups = &builder->old->cpus[plan->cpu].groups;

	if (plan->role == ROLE_WATCH || plan->role == ROLE_KEEPER) {
		struct event_group *group = plan->role == ROLE_WATCH ? builder->old->watch : builder->old->keeper;

		return group && can_keep(builder, group, plan) ? group : NULL;
	}
	for (size_t i = 0; i < groups->count; i++) {
		size_t at = (builder->next_old + i) % groups->count;

		if (can_keep(builder, groups->items[at], plan)) {
			builder->next_old = at + 1;
			return groups->items[at];
		}
	}
	return NULL;
}

/* A ring of the right shape is used again: mapping one is slow, and two might not fit in locked memory. */
static struct mapped_ring *ring_for(struct builder *builder, int cpu, enum ring_kind kind)
{
	struct mapped_ring *old = builder->old->cpus[cpu].rings[kind], **ring = &builder->setup->cpus[cpu].rings[kind];
	struct ring_shape shape = cpu_ring_shape(builder->setup, cpu, kind);

	if (!*ring)
		*ring = (kind == RING_SAMPLES || kind == RING_SIDEBAND) && mapped_ring_has_shape(old, &shape) &&
					old->page
				? mapped_ring_get(old)
				: mapped_ring_new(&shape);
	return *ring;
}

static struct event_group *make_group(struct builder *builder, struct group_plan *plan)
{
	struct ring_shape watch_shape = { RING_SIGNAL, plan->cpu, machine_page_size(), .monotonic = true };
	enum ring_kind kind = ring_kind_of(plan);
	group_list *to_open =
		plan->exclusive || (builder->crowded && kind != RING_KINDS) ? &builder->exclusive : &builder->ordinary;
	struct mapped_ring *ring = NULL;
	struct event_group *group;

	/* An event with no ring reports POLLHUP at once, so the watch needs one. */
	if (plan->role == ROLE_WATCH && !(ring = mapped_ring_new(&watch_shape)))
		return NULL;
	if (kind != RING_KINDS && !(ring = mapped_ring_get(ring_for(builder, plan->cpu, kind))))
		return NULL;
	group = vec_reserve(to_open, 1) ? event_group_new(plan, ring) : NULL;
	mapped_ring_put(ring);
	if (group)
		to_open->items[to_open->count++] = group;
	return group;
}

static bool make_groups(struct builder *builder)
{
	vec_each(plan, &builder->plans) {
		struct cpu_setup *cpu_setup = &builder->setup->cpus[plan->cpu];
		struct event_group *group = find_kept(builder, plan);
		enum ring_kind kind = ring_kind_of(plan);

		if (!vec_reserve(&cpu_setup->groups, 1))
			return false;
		if (group && kind != RING_KINDS && !cpu_setup->rings[kind])
			cpu_setup->rings[kind] = mapped_ring_get(group->ring);
		group = group ? event_group_get(group) : make_group(builder, plan);
		if (!group)
			return false;
		if (plan->role == ROLE_WATCH)
			builder->setup->watch = group;
		else if (plan->role == ROLE_KEEPER)
			builder->setup->keeper = group;
		else
			cpu_setup->groups.items[cpu_setup->groups.count++] = group;
	}
	return true;
}

static bool make_recorder(struct setup *setup)
{
	setup->recorder = recorder_new(setup->capture, setup->clock.offset_ns);
	cpuset_each(cpu, &setup->known) {
		struct cpu_setup *cpu_setup = &setup->cpus[cpu];

		if (setup->recorder && (cpu_setup->lane || cpu_setup->rings[RING_SIDEBAND]) &&
		    !(cpu_setup->drain =
			      recorder_add(setup->recorder, cpu, cpu_setup->lane, cpu_setup->rings[RING_SAMPLES],
					   cpu_setup->rings[RING_TRACE], cpu_setup->rings[RING_SIDEBAND])))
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
	const group_list *groups = &builder->exclusive;

	for (;;) {
		int result = event_groups_attach(groups, &builder->setup->config, &builder->setup->roster, err);
		const struct event_group *refused = result == -ENOMEM ? event_groups_refused(groups) : NULL;

		if (!refused || refused->plan.role != ROLE_TRACER || refused->refusal.what != REFUSED_RING ||
		    !sizes_can_halve_aux(builder->setup, refused->plan.cpu))
			return result;
		vec_each(group, groups) {
			event_group_close(*group);
			if ((*group)->plan.role == ROLE_TRACER)
				sizes_halve_aux(builder->setup, (*group)->plan.cpu);
		}
	}
}

static int open_groups(struct builder *builder, bool *evicted, struct error *err)
{
	struct setup *setup = builder->setup;
	bool opens = builder->ordinary.count || builder->exclusive.count;
	int result;

	/* The target has exited, and its id may belong to another process by now. */
	if (opens && builder->instance->target_exited &&
	    setup->config.target.serial == builder->old->config.target.serial)
		return error_at(err, "target", ESRCH, TARGET_EXITED);
	result = event_groups_attach(&builder->ordinary, &setup->config, &setup->roster, err);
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
	int result = config_copy(&setup->config, &builder->change->config) ? error_oom(err) : make_plans(builder, err);

	result = result ? result : sizes_fit(setup, builder->old, halvings, err);
	if (!result && setup->same_tasks && roster_copy(&setup->roster, &builder->old->roster))
		return error_oom(err);
	if (!result && (readings_index(setup) || !make_lanes(builder) || !make_groups(builder)))
		return error_oom(err);
	result = result ? result : open_groups(builder, evicted, err);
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
		sizes_explain_locked(builder->setup,
				     mapped_rings_locked_bytes() - min_u64(mapped_rings_locked_bytes(), held_by_others),
				     err);
		return false;
	}
	return true;
}

static bool leave_out_refused(const struct builder *builder, struct config *config, const struct error *err,
			      struct buf *left_out)
{
	const struct event_group *refused = event_groups_refused(&builder->ordinary);

	return fallbacks_leave_out(config, &builder->setup->active,
				   refused ? refused : event_groups_refused(&builder->exclusive), err, left_out);
}

int setup_build(struct instance *instance, struct change *change, struct setup **built, bool *evicted,
		struct error *err)
{
	uint64_t held_by_others =
		mapped_rings_locked_bytes() - min_u64(mapped_rings_locked_bytes(), sizes_locked(instance->setup));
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
		group_plans_fini(&builder.plans);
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
