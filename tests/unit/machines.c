#include "tests/unit/machines.h"

#include <unistd.h>

#include "fs/script.h"

static struct planned last;

static void put_line(const char *name, const char *line)
{
	scratch_file(name, text("%s\n", line), strlen(line) + 1);
}

void add_pmu(const char *name, const char *files)
{
	for (char **file = split(files, " "); *file; file++) {
		const char *path = strsep(file, "=");

		put_line(text("bus/event_source/devices/%s/%s", name, path), *file);
	}
}

void machine_with_cpus(const char *online)
{
	struct error err;

	put_line("devices/system/cpu/online", online);
	put_line("devices/system/cpu/possible", "0-127");
	put_line("kernel/tracing/events/sched/sched_switch/id", "301");
	put_line("kernel/tracing/events/sched/sched_wakeup/id", "302");
	put_line("kernel/tracing/events/irq/softirq/id", "303");
	add_pmu("software", "type=1");
	check(!machine_init(scratch(), &err), "%s", err.text);
}

void add_intel_tracers(void)
{
	add_pmu("intel_pt",
		"type=11 format/pt=config:0 format/cyc=config:1 format/pwr_evt=config:4 format/fup_on_ptw=config:5 "
		"format/mtc=config:9 format/tsc=config:10 format/noretcomp=config:11 format/ptw=config:12 "
		"format/branch=config:13 format/mtc_period=config:14-17 format/cyc_thresh=config:19-22 "
		"format/psb_period=config:24-27 format/event=config:31 format/notnt=config:55 caps/mtc=1 "
		"caps/mtc_periods=249 caps/psb_cyc=1 caps/psb_periods=3f caps/cycle_thresholds=3fff "
		"max_nonturbo_ratio=20 tsc_art_ratio=168:2");
	add_pmu("intel_bts", "type=12");
}

void intel_machine(void)
{
	machine_with_cpus("0-3");
	add_pmu("cpu",
		"type=4 caps/branches=32 format/event=config:0-7 format/umask=config:8-15 format/inv=config:23 "
		"format/cmask=config:24-31 format/ldlat=config1:0-15 events/mem-loads=event=0xcd,umask=0x1,ldlat=3");
	add_intel_tracers();
}

void arm_machine(void)
{
	const char *formats =
		"format/ts_enable=config:0 format/pa_enable=config:1 format/jitter=config:16 "
		"format/branch_filter=config:32 format/load_filter=config:33 format/store_filter=config:34 "
		"format/event_filter=config1:0-63 format/min_latency=config2:0-11 "
		"format/inv_event_filter=config3:0-63";

	machine_with_cpus("0-3");
	add_pmu("arm_spe_0", text("type=20 cpumask=0-1 caps/min_interval=256 %s", formats));
	add_pmu("arm_spe_1", text("type=21 cpumask=2 caps/min_interval=1024 %s", formats));
	add_pmu("cs_etm", "type=22 format/cycacc=config:12 format/contextid=config:14 format/timestamp=config:28");
}

int configure(struct config *config, const char *script, struct error *err)
{
	struct change change = { 0 };
	SCOPED_BUF(culprit);
	int result;

	check(!config_copy(&change.config, config), "out of memory");
	result = script_parse(script, strlen(script), &(struct origin){ .cpu = ALL_CPUS, .tid = gettid() }, &change,
			      &culprit, err);
	config_fini(result ? &change.config : config);
	if (!result)
		*config = change.config;
	return result;
}

static int try_plan(const char *script, struct error *err)
{
	struct cpu_map cpus;
	struct plan_input input = { &last.config, &cpus, .kernel_allowed = true, .max_sample_rate = 100000 };

	group_plans_fini(&last.groups);
	config_fini(&last.config);
	config_init(&last.config);
	if (configure(&last.config, script, err))
		return error_result(err);
	machine_cpus(&cpus);
	config_active_cpus(&last.config, &cpus.known, &last.active);
	input.active = last.active;
	return plan_make(&input, &last.groups, err);
}

struct planned *plan(const char *script)
{
	struct error err;

	check(!try_plan(script, &err), "%s: %s", script, err.text);
	return &last;
}

char *plan_refused(int code, const char *script)
{
	struct error err = { 0 };
	int result = try_plan(script, &err);

	check(result == -code, "%.200s gives %d, not %d: %s", script, -result, code, err.text);
	return text("%s", err.text);
}

const struct member *member_on(const struct planned *planned, int cpu, const char *name)
{
	vec_each(group, &planned->groups)
		vec_each(member, &group->members)
			if (group->cpu == cpu && member->event && !strcmp(member->event->name, name))
				return member;
	return NULL;
}

const struct perf_event_attr *attr_on(const struct planned *planned, int cpu, const char *name)
{
	const struct member *member = member_on(planned, cpu, name);

	check(member, "CPU %d does not open %s", cpu, name);
	return &member->attr.pe;
}

const struct perf_event_attr *attr_of(const char *script)
{
	const struct planned *planned = plan(script);

	return attr_on(planned, 0, vec_last(&planned->config.entries)->event->name);
}

char *cpus_in_role(const struct planned *planned, enum role role)
{
	struct buf out = { 0 };

	vec_each(group, &planned->groups)
		if (group->role == role)
			buf_printf(&out, "%s%d", out.size ? " " : "", group->cpu);
	return buf_kept(&out);
}
