/* What no machine could do with a configuration, refused before anything is planned. */
#include "backend/config/plan.h"
#include "backend/tracers/tracer.h"

static bool applies(const struct entry *entry, const struct cpuset *active)
{
	struct cpuset both = entry->cpus;

	cpuset_and(&both, active);
	return cpuset_next(&both, 0) >= 0;
}

const struct entry *plan_tracer(const struct config *config, const struct cpuset *active)
{
	vec_each(entry, &config->entries)
		if (entry->event->tracer && applies(entry, active))
			return entry;
	return NULL;
}

static int check_tracers(const struct plan_input *input, struct error *err)
{
	const struct entry *first = plan_tracer(input->config, &input->active);
	struct cpuset traced = { 0 };

	vec_each(entry, &input->config->entries) {
		if (!entry->event->tracer || !applies(entry, &input->active))
			continue;
		if (applies(entry, &traced))
			return error_at(err, entry->event->text, EBUSY, "a CPU can run only one tracer at a time");
		if (entry->event->tracer != first->event->tracer)
			return error_at(
				err, entry->event->text, EBUSY,
				"perf decodes one kind of trace from a file, so give this one its own instance");
		cpuset_or(&traced, &entry->cpus);
	}
	return 0;
}

static int check_lbr_stack(const struct plan_input *input, const struct event *event, struct error *err)
{
	if (input->config->fixed.branches)
		return error_at(err, "lbr", EINVAL, "the LBR holds either a call stack or recent branches, not both");
	if (event && event->names_levels ? event->attr.exclude_user : input->config->levels == LEVELS_KERNEL)
		return error_at(err, "lbr", EINVAL, "the LBR keeps call stacks for user level only");
	return 0;
}

static int check_sampling(const struct plan_input *input, struct error *err)
{
	const struct fixed_settings *fixed = &input->config->fixed;
	const struct entry *software = NULL;
	bool hardware = false;

	if (fixed->stack == STACK_LBR && check_lbr_stack(input, NULL, err))
		return error_result(err);
	if (fixed->stack == STACK_DWARF && !UNWIND_REGISTERS)
		return error_at(err, "dwarf", ENODEV, "DWARF stacks are built only for x86-64 and arm64");
	vec_each(entry, &input->config->entries) {
		if (entry_is_sampled(entry) && (fixed->stack ? fixed->stack : entry->event->stack) == STACK_LBR &&
		    check_lbr_stack(input, entry->event, err))
			return error_result(err);
		hardware |= entry_is_sampled(entry) && entry->event->kind == EVENT_CORE;
		software = !software && entry_is_sampled(entry) ? entry : software;
	}
	if ((fixed->stack == STACK_LBR || fixed->branches) && software && !hardware)
		return error_at(
			err, software->event->text, ENODEV,
			"LBR branches come only with samples of a hardware event such as cycles, on a CPU that has "
			"them (see lbr in capabilities)");
	return 0;
}

static int check_target(const struct plan_input *input, struct error *err)
{
	const struct config *config = input->config;
	bool tasks = target_is_tasks(&config->target);

	if (config->fixed.onexec && !tasks && config->entries.count)
		return error_at(err, "onexec", EINVAL,
				"onexec waits for a process to exec, so it needs target pid, tid, tree or comm");
	vec_each(entry, &config->entries) {
		const struct filter *filter = config_filter_of(config, entry->event);

		if (filter && entry->event->tracer && !tasks && strchr(filter->kernel_text, '@'))
			return error_at(
				err, filter->text, EINVAL,
				"the kernel filters by a file's addresses only for target pid, tid, tree or comm");
	}
	return 0;
}

/* The kernel gives no ring to an inherited event that is not bound to a CPU, so `cpus any` can only count. */
static int check_any_cpu(const struct plan_input *input, struct error *err)
{
	const struct config *config = input->config;
	struct cpuset running = input->active;

	if (!config->fixed.any_cpu || !config->entries.count)
		return 0;
	if (!target_is_tasks(&config->target))
		return error_at(
			err, "any", EINVAL,
			"`cpus any` follows threads, so it needs target pid, tid, tree or comm; or write `cpus all`");
	vec_each(entry, &config->entries) {
		if (entry->event->tracer || entry_is_sampled(entry))
			return error_at(
				err, entry->event->text, EINVAL,
				"`cpus any` only counts, and %.120s %s; write `count` for the usual counters, or "
				"`cpus all`",
				entry->event->name, entry->event->tracer ? "traces" : "is sampled");
		if (cpuset_count(&entry->cpus) < MAX_CPUS)
			return error_at(
				err, "any", EINVAL,
				"`cpus any` needs one list for all CPUs, and %.120s is set for only some; write the "
				"events again",
				entry->event->name);
	}
	cpuset_minus(&running, &config->stopped);
	if (cpuset_count(&running) && !cpuset_equal(&running, &input->active))
		return error_at(err, "any", EINVAL,
				"`cpus any` cannot leave only some CPUs stopped; write `start` or `stop` first");
	return 0;
}

static int check_off_cpu(const struct plan_input *input, struct error *err)
{
	vec_each(entry, &input->config->entries) {
		struct cpuset watched = entry->cpus, missed = input->cpus->known;

		if (!entry->event->off_cpu)
			continue;
		cpuset_and(&watched, &input->active);
		cpuset_minus(&missed, &watched);
		if (cpuset_count(&missed))
			return error_at(
				err, entry->event->text, EINVAL,
				"a thread may wake on any CPU, so off-cpu must be sampled on all of them; write it "
				"to the top control file, with `cpus all`");
		if (!input->kernel_allowed)
			return error_at(err, entry->event->text, EACCES,
					"threads are switched in the kernel, so off-cpu needs CAP_PERFMON, or "
					"kernel.perf_event_paranoid at 1 or less");
	}
	return 0;
}

int plan_check(const struct plan_input *input, struct error *err)
{
	if (check_any_cpu(input, err) || check_tracers(input, err) || check_sampling(input, err) ||
	    check_target(input, err) || check_off_cpu(input, err))
		return error_result(err);
	return 0;
}
