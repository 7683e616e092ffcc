/* The file capabilities: what works here, and the likely reason for what does not. */
#include "backend/machine/pmu.h"
#include "backend/tracers/tracer.h"
#include "budget.h"
#include "events.h"
#include "machine.h"
#include "views.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static void show_cpus(struct buf *out, const char *key, const struct cpuset *cpus)
{
	buf_str(out, key);
	cpuset_print(cpus, out);
}

static void show_caps(struct buf *out, const char *pmu)
{
	SCOPED_NAMES(caps);
	char value[128];

	dir_list(machine_sysfs(), &caps, PMU_DEVICES "/%s/caps", pmu);
	vec_each(cap, &caps)
		if (!file_line(machine_sysfs(), value, sizeof(value), PMU_DEVICES "/%s/caps/%s", pmu, *cap))
			buf_printf(out, " %s=%s", *cap, value);
}

static void show_verdict(struct buf *out, const char *key, bool works, const char *reason)
{
	buf_printf(out, "%s %s%s\n", key, works ? "yes" : "no: ", works ? "" : reason);
}

/* Zen 3's branch sampling (BRS) shows a depth as an LBR does, but works with one event only. */
static void show_branches(struct buf *out, const pmu_list *pmus)
{
	const char *absence = "the CPU records no branches, or a hypervisor hides it";
	uint64_t depth = 0;
	bool brs = false;

	vec_each(pmu, pmus) {
		depth = max_u64(depth, pmu->core ? pmu_number(pmu->name, "caps/branches", 10) : 0);
		brs |= pmu->core && pmu_has_event(pmu->name, "branch-brs");
	}
	if (brs)
		absence = "this CPU has AMD's branch sampling instead, which takes only `branches any` with "
			  "cpu/branch-brs,period=N/, where N is above lbr_depth";
	buf_printf(out, "lbr_depth %" PRIu64 "\n", depth);
	show_verdict(out, "lbr", depth && !brs, pmu_core_kinds(pmus) ? absence : core_pmu_absence());
	show_verdict(out, "brs", brs, "it exists only on AMD's Zen 3, and needs CONFIG_PERF_EVENTS_AMD_BRS");
}

static void show_pmus(struct buf *out, const pmu_list *pmus)
{
	const char *no_table = pfm_model_absence();
	bool core = pmu_core_kinds(pmus);

	vec_each(pmu, pmus) {
		buf_printf(out, "pmu %s type=%u", pmu->name, pmu->type);
		if (cpuset_count(&pmu->cpus) < MAX_CPUS)
			show_cpus(out, " cpus=", &pmu->cpus);
		show_caps(out, pmu->name);
		buf_char(out, '\n');
	}
	show_verdict(out, "hardware_counters", core, core_pmu_absence());
	pfm_describe_cores(out);
	show_verdict(out, "model_events", core && !no_table, core ? no_table : core_pmu_absence());
	show_branches(out, pmus);
}

static void show_tracers(struct buf *out, const pmu_list *pmus)
{
	for (const struct tracer *const *tracer = tracers; *tracer; tracer++) {
		const struct pmu *found = NULL;
		const char *reason;

		vec_each(pmu, pmus)
			found = !found && tracer_of_pmu(pmu->name) == *tracer ? pmu : found;
		reason = found ? tracer_defect(*tracer, found->name) : tracer_absence(*tracer);
		if (!found || reason) {
			show_verdict(out, (*tracer)->name, false, reason);
			continue;
		}
		buf_printf(out, "%s yes", (*tracer)->name);
		show_caps(out, found->name);
		buf_char(out, '\n');
	}
}

static void show_permissions(struct buf *out)
{
	int tracing = machine_tracing();
	struct permissions may;

	machine_permissions(&may);
	buf_printf(out, "perf_event_paranoid %d\n", may.paranoid);
	show_verdict(out, "own_processes", may.own_tasks,
		     "needs kernel.perf_event_paranoid of 2 or less, or CAP_PERFMON");
	show_verdict(out, "kernel_level", may.kernel, "needs kernel.perf_event_paranoid of 1 or less, or CAP_PERFMON");
	show_verdict(out, "whole_cpus", may.cpu_wide, "needs kernel.perf_event_paranoid of 0 or less, or CAP_PERFMON");
	show_verdict(out, "tracepoints", tracing >= 0,
		     tracing == -ENODEV ? "the kernel has no tracefs" : "this user cannot read /sys/kernel/tracing");
	show_verdict(out, "uprobes", tracing >= 0 && !faccessat(tracing, "uprobe_events", W_OK, AT_EACCESS),
		     "needs write access to /sys/kernel/tracing/uprobe_events (CONFIG_UPROBE_EVENTS)");
	if (may.locked_bytes == UINT64_MAX)
		buf_str(out, "locked_memory_bytes unlimited\n");
	else
		buf_printf(out, "locked_memory_bytes %" PRIu64 "\n", may.locked_bytes);
	buf_printf(out, "memory_limit_bytes %" PRIu64 "\ndescriptors %" PRIu64 "\nmax_sample_rate %" PRId64 "\n",
		   budget_limit(), may.descriptors, machine_sysctl("perf_event_max_sample_rate", 0));
}

void capabilities_show(struct buf *out)
{
	const struct machine_identity *identity = machine_identity();
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };
	struct cpu_map cpus;

	machine_cpus(&cpus);
	out->failed |= pmu_list_read(&pmus) == -ENOMEM;
	buf_printf(out, "cpu_model %s\ncpu_id %s\nkernel %s\n", identity->model, identity->cpuid, identity->release);
	show_cpus(out, "cpus ", &cpus.online);
	buf_char(out, '\n');
	show_pmus(out, &pmus);
	show_tracers(out, &pmus);
	show_permissions(out);
}
