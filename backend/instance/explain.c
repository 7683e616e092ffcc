/* The kernel answers with a bare errno. These say what it most likely meant, and what to do. */
#include "backend/instance/event_group.h"
#include "backend/machine/pmu.h"

#include <inttypes.h>

/* Intel's encodings: slots is event 0 with umask 4, and the metrics are event 0 with umasks 0x80 to 0x87. */
#define TOPDOWN_SLOTS 0x400
#define TOPDOWN_METRIC 0x8000
#define TOPDOWN_METRIC_MASK 0xf8ff

static const char *name_of(const struct member *member)
{
	return member->event ? member->event->text : "the events that name processes";
}

static bool has_core_pmu(void)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };

	pmu_list_read(&pmus);
	vec_each(pmu, &pmus)
		if (pmu->core)
			return true;
	return false;
}

static const char *pmu_of(const struct member *member)
{
	return member->event ? member->event->encodings.items[member->variant].pmu : "";
}

static bool pmu_has(const char *pmu, const char *file)
{
	char line[512];

	return !pmu_line(pmu, file, line, sizeof(line));
}

/* On AMD the kernel hands a precise event of the core to IBS. With P, the last try was not precise. */
static bool goes_to_ibs(const struct member *member)
{
	return has_prefix(pmu_of(member), "ibs_") ||
	       (member->opened.pe.precise_ip && member->event->kind == EVENT_CORE && pmu_has("ibs_op", "type"));
}

static void explain_ibs(const struct member *member, struct error *err)
{
	const struct perf_event_attr *attr = &member->opened.pe;

	error_append(err, "AMD samples precisely with IBS, which ");
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv)
		error_append(err, "cannot tell levels apart; drop the u or k and write `levels both`, or do without "
				  "precision");
	else if (attr->exclude_guest || attr->exclude_host || attr->exclude_idle)
		error_append(err, "cannot leave out guests, the host or idle time; drop the G, H or I");
	else if (!attr->sample_period)
		error_append(err, "cannot only count; give it with `sample`");
	else if (!attr->freq && attr->sample_period % 16)
		error_append(err, "needs a period that is a multiple of 16");
	else
		error_append(err, "refuses these terms, this group or, before Linux 6.2, any target but `all`");
}

/* From Ice Lake on, these are shares of `slots` that the CPU keeps in one register, and have no counter. */
static bool is_topdown_metric(const struct member *member)
{
	return member->event && member->event->kind == EVENT_CORE &&
	       (member->attr.pe.config & TOPDOWN_METRIC_MASK) == TOPDOWN_METRIC &&
	       pmu_has(pmu_of(member), "events/slots");
}

static bool is_counted_under_slots(const struct group_plan *plan, const struct member *member)
{
	const struct perf_event_attr *leader = &plan->members.items[0].attr.pe;

	return leader->config == TOPDOWN_SLOTS && !leader->sample_period && !member->attr.pe.sample_period;
}

static int explain_permission(const struct group_plan *plan, const struct perf_event_attr *attr, struct error *err)
{
	struct permissions may;

	machine_permissions(&may);
	error_append(err, "kernel.perf_event_paranoid is %d, ", may.paranoid);
	if (!may.own_tasks)
		error_append(err, "which allows ordinary users nothing; set it to 2 or less");
	else if (!plan->per_task && !may.cpu_wide)
		error_append(err, "which allows only your own processes; write `target pid N` or `target self` first, "
				  "or set it to 0 or less");
	else if (!attr->exclude_kernel && !may.kernel)
		error_append(err, "which allows only user level; write `levels user` or :u, or set it to 1 or less");
	else if (may.privileged)
		error_append(err, "and the daemon is privileged, so the PMU, kernel lockdown, a seccomp filter or a "
				  "security module refused it");
	else
		error_append(err,
			     "but the target is not yours to trace, or this event needs more privilege; set it to -1");
	if (!may.privileged)
		error_append(err, " with sysctl, or mount as root or with CAP_PERFMON");
	return EACCES;
}

static int explain_busy(const struct member *member, struct error *err)
{
	if (member->attr.pe.branch_sample_type)
		error_append(err,
			     "the LBR cannot run while Intel BTS does, nor on most CPUs before Ice Lake while Intel "
			     "PT does, in any instance or tool");
	else if (member->event && member->event->tracer)
		error_append(err,
			     "another instance or tool holds the tracer, even if it is stopped. Tracing a task and "
			     "tracing a whole CPU exclude each other everywhere, and so do PT, BTS and the LBR on most "
			     "Intel CPUs");
	else
		error_append(err, "another instance or tool holds this PMU exclusively");
	return EBUSY;
}

static int explain_unsupported(const struct member *member, int error, struct error *err)
{
	const struct perf_event_attr *attr = &member->opened.pe;
	bool core = member->event && member->event->kind == EVENT_CORE;

	if (core && !has_core_pmu())
		error_append(err,
			     "there are no hardware counters: %s. Software events and tracepoints work; try cpu-clock",
			     core_pmu_absence());
	else if (error != ENODEV && core && goes_to_ibs(member))
		error_append(err,
			     "AMD samples precisely with IBS, which takes only cycles, r076 and r0c1, with at most "
			     "two p and no branches");
	else if (error == EOPNOTSUPP && attr->branch_sample_type)
		error_append(err, "this CPU cannot record such branches (see lbr in capabilities)");
	else if (error == EOPNOTSUPP && attr->precise_ip)
		error_append(err, "this PMU lacks that precise level; drop a p");
	else if (error == EOPNOTSUPP && attr->sample_period && !(member->event && member->event->tracer))
		error_append(err, "this PMU counts but cannot sample");
	else if (error == ENODEV)
		error_append(err, "the CPU is offline");
	else
		error_append(err, "this machine's PMU or kernel does not support it (%s)", strerror(error));
	return ENODEV;
}

static int explain_invalid(const struct group_plan *plan, const struct member *member, struct error *err)
{
	const struct perf_event_attr *attr = &member->attr.pe;
	int64_t most = machine_sysctl("perf_event_max_sample_rate", INT64_MAX);

	if (attr->freq && attr->sample_freq > (uint64_t)most)
		error_append(err, "the frequency is above kernel.perf_event_max_sample_rate, which is %" PRId64, most);
	else if (goes_to_ibs(member))
		explain_ibs(member, err);
	else if (attr->branch_sample_type && pmu_has(pmu_of(member), "events/branch-brs"))
		error_append(err, "this CPU records branches with AMD's BRS, which takes only `branches any`, and only "
				  "on branch-brs with a period above 16, such as cpu/branch-brs,period=1000003/");
	else if (is_topdown_metric(member) && !is_counted_under_slots(plan, member))
		error_append(err,
			     "a top-down metric can only be counted, in a group that slots leads; write {slots,%.120s} "
			     "or `count topdown`",
			     name_of(member));
	else if (member != plan->members.items)
		error_append(err,
			     "it does not fit its group: a group must be of one PMU, and fit its counters all at once");
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		error_append(err, "the address must be aligned to the length, and x86 cannot watch reads alone");
	else if (member->event && member->event->kind != EVENT_CORE && !member->event->tracer && attr->sample_period)
		error_append(err, "this PMU cannot sample, or refuses these terms; count it with `events` or `add`");
	else if (attr->type == PERF_TYPE_HW_CACHE)
		error_append(err, "this CPU has no such cache event, or refuses its modifiers");
	else
		error_append(err, "the kernel refuses its terms or modifiers");
	return EINVAL;
}

static int explain_code(const struct group_plan *plan, const struct member *member, int error, struct error *err)
{
	switch (error) {
	case EACCES:
	case EPERM:
		return explain_permission(plan, &member->attr.pe, err);
	case EBUSY:
		return explain_busy(member, err);
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case ENOSYS:
	case EOPNOTSUPP:
		return explain_unsupported(member, error, err);
	case EINVAL:
		return explain_invalid(plan, member, err);
	case ENOSPC:
		error_append(err, "every hardware breakpoint slot is taken");
		return EBUSY;
	case E2BIG:
		error_append(err, "the group is too large, or this kernel is too old for one of its terms");
		return E2BIG;
	case ENFILE:
	case EMFILE:
		error_append(err, "out of descriptors; raise the limit, or narrow `cpus`");
		return EMFILE;
	default:
		error_append(err, "%s", strerror(error));
		return error;
	}
}

int explain_open(const struct group_plan *plan, const struct member *member, int result, struct error *err)
{
	int error = -result;

	if (plan->any_cpu)
		error_format(err, error, "cannot open %.120s: ", name_of(member));
	else
		error_format(err, error, "cannot open %.120s on CPU %d: ", name_of(member), plan->cpu);
	error_blame(err, name_of(member));
	err->code = explain_code(plan, member, error, err);
	return error_result(err);
}

int explain_filter(const struct member *member, int result, struct error *err)
{
	int error = -result;

	if (error == ENOMEM)
		return error_oom(err);
	if (!member->event->tracer)
		return error_at(err, member->filter, EINVAL,
				"the kernel cannot parse the filter '%.200s' for %.100s; its fields are in "
				"/sys/kernel/tracing/events/%.100s/format",
				member->filter, name_of(member), member->event->tracepoint);
	return error_at(
		err, "filter", error == EOPNOTSUPP ? ENODEV : EINVAL,
		"the kernel refuses the address filter '%.200s': %s. Intel PT takes only `filter` and `tracestop` "
		"ranges, and at most num_address_ranges of them (see capabilities)",
		member->filter, strerror(error));
}

int explain_ring(const struct mapped_ring *ring, int result, struct error *err)
{
	int error = -result;
	uint64_t bytes = mapped_ring_bytes(&ring->shape);

	/* The caller knows the whole plan, and says more about this one. */
	if (error == EPERM)
		return error_set(err, EPERM, "locked memory ran out at CPU %d", ring->shape.cpu);
	if (error == ENOMEM && ring->shape.aux_bytes)
		return error_set(
			err, ENOMEM,
			"the tracer refuses an AUX ring of %s on CPU %d: it found no memory in large enough blocks, "
			"the size is too small for it, or CoreSight has no sink",
			size_text(ring->shape.aux_bytes).text, ring->shape.cpu);
	return error_set(err, error == ENFILE ? EMFILE : error,
			 "cannot set up a ring of %" PRIu64 " bytes on CPU %d: %s", bytes, ring->shape.cpu,
			 strerror(error));
}
