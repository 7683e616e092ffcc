/*
 * Plans the event groups of each CPU.
 *
 * Two attr bits are chosen with care. Sideband events do not set `build_id`: it would replace the inode in MMAP2
 * records, and the daemon needs the inode (with the file's change time) to tell whether a path still names the file
 * that was mapped. Snapshots and spools read build ids from the files instead. And `use_clockid` is left off when there
 * is a tracer, since with it x86 withdraws the TSC conversion that decoding needs.
 */
#include "backend/config/plan.h"

#include "backend/tracers/tracer.h"

#include <time.h>

/*
 * A trigger on time or cycles with a task target adds up the tasks' counts about this many times on the way to its
 * limit.
 */
#define TRIGGER_STEPS 64

struct planner {
	const struct plan_input *input;
	const struct config *config;
	const struct entry *tracer;
	bool tasks, records, kernel_records, maps_data, probes;
	group_plans *plans;
	bool failed;
};

static bool is_ibs(const struct event *event)
{
	return event->encodings.count && has_prefix(event->encodings.items[0].pmu, "ibs_");
}

static void set_levels(const struct planner *planner, const struct event *event, struct perf_event_attr *attr)
{
	enum levels levels = planner->config->levels;

	/*
	 * PMUs outside the core cannot tell levels apart, and refuse to be asked. IBS is asked all the same if the
	 * user chose a level, since a refusal is better than samples of the level that was not wanted.
	 */
	if (event->names_levels || event->kind == EVENT_PACKAGE ||
	    (event->kind == EVENT_OTHER && (!is_ibs(event) || levels == LEVELS_ALLOWED)))
		return;
	if (levels == LEVELS_ALLOWED)
		levels = planner->input->kernel_allowed ? LEVELS_BOTH : LEVELS_USER;
	attr->exclude_user = levels == LEVELS_KERNEL;
	attr->exclude_kernel = levels == LEVELS_USER;
	attr->exclude_hv = levels != LEVELS_BOTH;
}

static union attr event_attr(const struct planner *planner, const struct event *event, const struct encoding *encoding)
{
	union attr attr = { 0 };

	attr.pe = event->attr;
	attr.pe.type = encoding->type;
	attr.pe.config = encoding->config[0];
	attr.pe.config1 = encoding->config[1];
	attr.pe.config2 = encoding->config[2];
	attr.words[ATTR_CONFIG3_WORD] = encoding->config[3];
	/* perf 6.1 refuses a file with larger attrs, so they grow only when they must. */
	attr.pe.size = PERF_ATTR_SIZE_VER7 + (encoding->config[3] ? 8 : 0);
	set_levels(planner, event, &attr.pe);
	/* Every switch happens in the kernel, so for off-cpu the levels choose only which frames are kept. */
	if (event->off_cpu) {
		attr.pe.exclude_callchain_kernel = attr.pe.exclude_kernel;
		attr.pe.exclude_callchain_user = attr.pe.exclude_user;
		attr.pe.exclude_kernel = attr.pe.exclude_user = 0;
	}
	return attr;
}

/* A tracer needs perf's own clock to convert its timestamps; the drain then shifts those times. */
static void set_recording(const struct planner *planner, struct perf_event_attr *attr)
{
	attr->sample_type |= LIVE_SAMPLE_TYPE;
	attr->sample_id_all = 1;
	attr->use_clockid = !planner->tracer;
	attr->clockid = planner->tracer ? 0 : CLOCK_MONOTONIC;
}

static void set_stack(const struct fixed_settings *fixed, const struct event *event, struct perf_event_attr *attr)
{
	enum stack_kind stack = fixed->stack ? fixed->stack : event->stack;

	if (stack == STACK_LBR && event->kind != EVENT_CORE)
		stack = STACK_FP;
	if (stack)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (stack == STACK_DWARF) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UNWIND_REGISTERS;
		attr->sample_stack_user = fixed->stack ? fixed->stack_bytes : DEFAULT_DWARF_BYTES;
		attr->exclude_callchain_user = 1;
	}
	if (stack == STACK_LBR)
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
	else if (fixed->branches && event->kind == EVENT_CORE)
		attr->branch_sample_type = fixed->branches | PERF_SAMPLE_BRANCH_TYPE_SAVE |
					   (attr->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER) |
					   (attr->exclude_kernel ? 0 : PERF_SAMPLE_BRANCH_KERNEL);
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

static void set_memory(const struct event *event, struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC;
	/* IBS's registers say more than the kernel translates, and `perf report -D` decodes them. */
	if (is_ibs(event))
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (event->most_precise && !attr->precise_ip) {
		attr->precise_ip = 3;
		attr->exclude_guest |= !event->names_guest;
	}
}

static void set_sampling(const struct planner *planner, const struct event *event, struct perf_event_attr *attr)
{
	if (!attr->sample_period) {
		attr->freq = event->kind != EVENT_TRACEPOINT && event->kind != EVENT_BREAKPOINT;
		attr->sample_period = attr->freq ? min_u64(DEFAULT_SAMPLE_HZ, planner->input->max_sample_rate) : 1;
	}
	/* With PERIOD, the kernel samples a software event at every hit, whatever period was asked for. */
	if (attr->freq || attr->sample_period == 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (event->kind == EVENT_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (event->memory)
		set_memory(event, attr);
	/* The stack pointer matches a return to its entry, and its width says how system calls are numbered. */
	if (STACK_POINTER_REGISTER &&
	    (event->probe || (event->tracepoint && has_prefix(event->tracepoint, "raw_syscalls/")))) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = STACK_POINTER_REGISTER;
	}
	set_recording(planner, attr);
	set_stack(&planner->config->fixed, event, attr);
	/* Newer kernels refuse an ordinary user a stack that could hold their frames, even at user level. */
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !planner->input->kernel_allowed)
		attr->exclude_callchain_kernel = 1;
}

static struct group_plan *add_group(struct planner *planner, enum role role, int cpu, bool per_task)
{
	const struct cpu_map *cpus = planner->input->cpus;
	struct group_plan plan = { .role = role, .cpu = cpu, .per_task = per_task };

	/* Events on a task survive while their CPU is offline. CPU-wide events do not, and must be reopened. */
	plan.dormant = !per_task && !cpuset_has(&cpus->online, cpu);
	plan.outages = per_task ? 0 : cpus->outages[cpu];
	planner->failed |= !vec_push(planner->plans, plan);
	return planner->failed ? NULL : vec_last(planner->plans);
}

static void add_member(struct planner *planner, struct group_plan *group, struct member member)
{
	const struct config *config = planner->config;
	const struct filter *filter = member.event ? config_filter_of(config, member.event) : NULL;
	struct perf_event_attr *attr = &member.attr.pe;
	bool leader = group && !group->members.count;

	if (!group)
		return;
	planner->probes |= group->per_task && member.event && member.event->probe;
	member.filter = filter ? filter->kernel_text : NULL;
	/* perf wants one read format in a file, so all events have this one, in a group or not. */
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_GROUP |
			    (planner->input->lost_readable ? PERF_FORMAT_LOST : 0);
	attr->disabled = leader;
	if (!leader) {
		group->members.items[0].attr.pe.pinned |= attr->pinned;
		attr->pinned = attr->exclusive = 0;
	}
	attr->inherit = group->per_task && (config->fixed.inherit || config->target.kind != TARGET_TID);
	attr->inherit_thread = attr->inherit && !config->fixed.inherit;
	attr->enable_on_exec = leader && group->per_task && planner->input->awaiting_exec &&
			       group->role <= ROLE_TRIGGER && group->role != ROLE_SIDEBAND &&
			       !cpuset_has(&config->stopped, group->cpu);
	group->exclusive |= attr->type == PERF_TYPE_BREAKPOINT || attr->branch_sample_type ||
			    group->role == ROLE_TRACER || group->role == ROLE_SWITCHES;
	if (vec_push(&group->members, member))
		event_get(member.event);
	else
		planner->failed = true;
}

/* The nth of the event's encodings that serve this CPU. Several do where a package has several such PMUs. */
static const struct encoding *nth_encoding(const struct event *event, int cpu, size_t n)
{
	vec_each(encoding, &event->encodings)
		if (cpuset_has(&encoding->cpus, cpu) && !n--)
			return encoding;
	return NULL;
}

static struct member member_for(const struct planner *planner, struct event *event, uint64_t uid,
				const struct encoding *encoding)
{
	return (struct member){ .event = event,
				.uid = uid,
				.variant = (size_t)(encoding - event->encodings.items),
				.attr = event_attr(planner, event, encoding) };
}

/* Puts mem-loads-aux before a load that needs it, unless the user has. It belongs to no entry, so it has no row. */
static void add_memory_helper(struct planner *planner, struct group_plan *group, const struct member *load)
{
	struct event *helper = load->event->memory_helper;
	const struct encoding *encoding = helper ? nth_encoding(helper, group->cpu, 0) : NULL;
	struct member member;

	if (!encoding || !(load->attr.pe.sample_type & PERF_SAMPLE_DATA_SRC))
		return;
	vec_each(earlier, &group->members)
		if (earlier->event->kind == EVENT_CORE &&
		    (earlier->attr.pe.config & INTEL_EVENT_AND_UMASK) == encoding->config[0])
			return;
	member = member_for(planner, helper, NO_ENTRY, encoding);
	member.attr.pe.exclude_user = load->attr.pe.exclude_user;
	member.attr.pe.exclude_kernel = load->attr.pe.exclude_kernel;
	member.attr.pe.exclude_hv = load->attr.pe.exclude_hv;
	member.attr.pe.exclude_guest = load->attr.pe.exclude_guest;
	member.attr.pe.exclude_host = load->attr.pe.exclude_host;
	add_member(planner, group, member);
}

/*
 * For `cpus any`: whether one copy of the group for each kind of core can follow a task to every CPU. If some CPU
 * lacked a member, the task's time there would look like multiplexing, and the count would be scaled up. Such a group
 * is opened on each CPU as usual.
 */
static bool follows_tasks(const struct planner *planner, const struct entry *first, const struct entry *end)
{
	if (!planner->config->fixed.any_cpu)
		return false;
	for (const struct entry *entry = first; entry < end; entry++) {
		const struct event *event = entry->event;
		struct cpuset without = planner->input->active;

		vec_each(encoding, &event->encodings) {
			if (encoding_needs_cpu(encoding))
				return false;
			cpuset_minus(&without, &encoding->cpus);
		}
		if (event->kind == EVENT_PACKAGE || cpuset_count(&without) || cpuset_count(&entry->lacking) ||
		    event->encodings.count != first->event->encodings.count ||
		    (event->encodings.count > 1 && event->kind != EVENT_CORE))
			return false;
	}
	return true;
}

static bool is_first_of_its_kind(const struct planner *planner, const struct encoding *encoding, int cpu)
{
	struct cpuset kind = encoding->cpus;

	cpuset_and(&kind, &planner->input->active);
	return cpu == cpuset_next(&kind, 0);
}

/* False if no member has an nth encoding here. */
static bool plan_group(struct planner *planner, const struct entry *first, const struct entry *end, int cpu, size_t n)
{
	bool any_cpu = follows_tasks(planner, first, end);
	struct group_plan *group = NULL;

	for (const struct entry *entry = first; entry < end; entry++) {
		const struct encoding *encoding = nth_encoding(entry->event, cpu, n);
		bool package = entry->event->kind == EVENT_PACKAGE;
		struct member member;

		if (!encoding || !cpuset_has(&entry->cpus, cpu) || cpuset_has(&entry->lacking, cpu) ||
		    (any_cpu && !is_first_of_its_kind(planner, encoding, cpu)))
			continue;
		if (!group && !(group = add_group(planner, ROLE_EVENTS, cpu, planner->tasks && !package)))
			return false;
		group->any_cpu = any_cpu;
		member = member_for(planner, entry->event, entry->uid, encoding);
		if (entry_is_sampled(entry))
			set_sampling(planner, entry->event, &member.attr.pe);
		group->sampled |= entry_is_sampled(entry);
		group->timed |= group->per_task && !any_cpu && entry->event->kind == EVENT_CORE;
		/* The kernel moves a package's events to another of its CPUs. */
		group->dormant &= !package;
		group->outages = package ? 0 : group->outages;
		planner->maps_data |= member.attr.pe.sample_stack_user || member.attr.pe.sample_type & PERF_SAMPLE_ADDR;
		planner->kernel_records |= entry_is_sampled(entry) && !member.attr.pe.exclude_kernel;
		add_memory_helper(planner, group, &member);
		add_member(planner, group, member);
	}
	/* The kernel requires all the members of a group to use the same clock. */
	for (size_t i = 0; group && group->sampled && i < group->members.count; i++)
		set_recording(planner, &group->members.items[i].attr.pe);
	return group;
}

static void add_dummy(struct planner *planner, enum role role, int cpu, union attr attr)
{
	attr.pe.sample_period = 1;
	set_recording(planner, &attr.pe);
	add_member(planner, add_group(planner, role, cpu, planner->tasks), (struct member){ .attr = attr });
}

static void plan_tracing(struct planner *planner, const struct entry *entry, int cpu)
{
	const struct encoding *encoding = nth_encoding(entry->event, cpu, 0);
	union attr switches = dummy_attr();
	struct member member;

	if (!encoding || !cpuset_has(&entry->cpus, cpu))
		return;
	member = member_for(planner, entry->event, entry->uid, encoding);
	if (!member.attr.pe.sample_period)
		member.attr.pe.sample_period = encoding->least_period;
	set_recording(planner, &member.attr.pe);
	planner->kernel_records |= !member.attr.pe.exclude_kernel;
	add_member(planner, add_group(planner, ROLE_TRACER, cpu, planner->tasks), member);
	/*
	 * Context switches have a group of their own, so that they are still recorded while a full ring has stopped the
	 * tracer.
	 */
	switches.pe.context_switch = 1;
	add_dummy(planner, ROLE_SWITCHES, cpu, switches);
}

/* The entry and the return, in that order and with the fields that instance/slow_call.c reads. A return wakes us. */
static void plan_slow_trigger(struct planner *planner, int cpu)
{
	const struct trigger *trigger = &planner->config->trigger;
	struct group_plan *group = add_group(planner, ROLE_TRIGGER, cpu, planner->tasks);

	for (uint32_t is_return = 0; is_return < 2; is_return++) {
		struct event *event = is_return ? trigger->return_event : trigger->event;
		struct member member = member_for(planner, event, trigger->serial, event->encodings.items);
		struct perf_event_attr *attr = &member.attr.pe;

		attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
				    (is_return ? PERF_SAMPLE_PERIOD : 0);
		attr->sample_regs_user = STACK_POINTER_REGISTER;
		attr->use_clockid = 1;
		attr->clockid = CLOCK_MONOTONIC;
		attr->wakeup_events = is_return;
		add_member(planner, group, member);
	}
}

/*
 * The kernel counts a period for each task separately. For a task target the overflow only wakes us, and we add the
 * counts up.
 */
static void plan_trigger(struct planner *planner, int cpu)
{
	const struct trigger *trigger = &planner->config->trigger;
	const struct encoding *encoding = trigger->action ? nth_encoding(trigger->event, cpu, 0) : NULL;
	struct perf_event_attr *attr;
	struct member member;

	if (!encoding || cpuset_has(&trigger->lacking, cpu))
		return;
	if (trigger->return_event) {
		plan_slow_trigger(planner, cpu);
		return;
	}
	member = member_for(planner, trigger->event, trigger->serial, encoding);
	attr = &member.attr.pe;
	attr->freq = 0;
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->sample_period = trigger->count;
	attr->wakeup_events = 1;
	if (planner->tasks && event_is_discrete(trigger->event)) {
		attr->sample_period = 1;
		attr->wakeup_events = (uint32_t)min_u64(trigger->count, INT32_MAX);
	} else if (planner->tasks) {
		attr->sample_period = max_u64(trigger->count / TRIGGER_STEPS, min_u64(trigger->count, 100000));
	}
	add_member(planner, add_group(planner, ROLE_TRIGGER, cpu, planner->tasks), member);
}

static void plan_cpu(struct planner *planner, int cpu)
{
	const struct config *config = planner->config;
	const struct entry *end = config->entries.items + config->entries.count;

	for (const struct entry *first = config->entries.items, *next; first < end; first = next) {
		for (next = first + 1; next < end && first->group && next->group == first->group;)
			next++;
		if (first->event->tracer)
			plan_tracing(planner, first, cpu);
		else
			for (size_t n = 0; plan_group(planner, first, next, cpu, n);)
				n++;
	}
	plan_trigger(planner, cpu);
}

/* On every CPU, wherever the events are: a process may be born on one and sampled on another. */
static void plan_sideband(struct planner *planner, int cpu)
{
	union attr attr = dummy_attr();

	attr.pe.mmap = attr.pe.mmap2 = attr.pe.comm = attr.pe.comm_exec = attr.pe.task = 1;
	/*
	 * perf's unwinder finds a file's tables through its first mapping, which is not executable, and `perf mem`
	 * names data by its mapping.
	 */
	attr.pe.mmap_data = planner->maps_data;
	attr.pe.ksymbol = planner->kernel_records;
	attr.pe.text_poke = planner->kernel_records && planner->tracer && !planner->tasks;
	add_dummy(planner, ROLE_SIDEBAND, cpu, attr);
}

/*
 * At a switch between two tasks that inherited the same events, the kernel swaps their sets of events. A uprobe's event
 * still names its first task, so when the other exits, the probe is taken out of a process that lives on, and its later
 * hits are lost without a sign. An inherited event that reads in its samples stops all such swaps. It belongs to no
 * CPU, so that it outlives changes to any of them: if it were reopened, the children born until then would lose it.
 */
static void plan_keeper(struct planner *planner)
{
	struct group_plan *group = add_group(planner, ROLE_KEEPER, cpuset_next(&planner->input->cpus->known, 0), true);
	struct member keeper = { .attr = dummy_attr() };

	keeper.attr.pe.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	if (group)
		group->any_cpu = true;
	add_member(planner, group, keeper);
}

int plan_make(const struct plan_input *input, group_plans *plans, struct error *err)
{
	const struct config *config = input->config;
	struct planner planner = { .input = input, .config = config, .plans = plans };
	int first = cpuset_next(&input->active, 0);

	planner.tracer = plan_tracer(config, &input->active);
	planner.tasks = target_is_tasks(&config->target);
	if (plan_check(input, err))
		return error_result(err);
	cpuset_each(cpu, &input->active)
		plan_cpu(&planner, cpu);
	vec_each(plan, plans)
		planner.records |= plan->sampled || plan->role == ROLE_TRACER;
	cpuset_each(cpu, &input->cpus->known)
		if (planner.records)
			plan_sideband(&planner, cpu);
	if (planner.probes)
		plan_keeper(&planner);
	if (planner.tasks && first >= 0) {
		struct member watch = { .attr = dummy_attr() };

		watch.attr.pe.use_clockid = 1;
		watch.attr.pe.clockid = CLOCK_MONOTONIC;
		add_member(&planner, add_group(&planner, ROLE_WATCH, cpuset_next(&input->cpus->known, 0), true), watch);
	}
	return planner.failed ? error_oom(err) : 0;
}

void group_plan_fini(struct group_plan *plan)
{
	vec_each(member, &plan->members)
		event_put(member->event);
	vec_fini(&plan->members);
}

void group_plans_fini(group_plans *plans)
{
	vec_each(plan, plans)
		group_plan_fini(plan);
	vec_fini(plans);
}
