/* The events this machine can name, and the default set. */
#include "backend/events/resolve.h"
#include "backend/tracers/tracer.h"
#include "machine.h"

#include <stdio.h>
#include <unistd.h>

static void visit_pmu(const struct pmu *pmu, event_visitor visit, void *context)
{
	const struct tracer *tracer = tracer_of_pmu(pmu->name);
	char name[MAX_NAME_BYTES], terms[512];
	SCOPED_NAMES(aliases);

	snprintf(name, sizeof(name), "%s//", pmu->name);
	if (tracer)
		visit(context, name, pmu->name, tracer->title);
	dir_list(machine_sysfs(), &aliases, PMU_DEVICES "/%s/events", pmu->name);
	vec_each(alias, &aliases) {
		snprintf(name, sizeof(name), "%s/%s/", pmu->name, *alias);
		if (pmu_is_event_file(*alias) &&
		    !file_line(machine_sysfs(), terms, sizeof(terms), PMU_DEVICES "/%s/events/%s", pmu->name, *alias))
			visit(context, name, pmu->name, terms);
	}
}

void events_visit(event_visitor visit, void *context)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };
	SCOPED_NAMES(tracepoints);

	pfm_visit(visit, context);
	pmu_list_read(&pmus);
	vec_each(pmu, &pmus)
		visit_pmu(pmu, visit, context);
	tracepoints_match("*:*", &tracepoints);
	vec_each(name, &tracepoints)
		visit(context, *name, "tracepoint", "kernel tracepoint");
}

static void add_line(void *context, const char *name, const char *pmu, const char *description)
{
	struct buf *out = context;

	buf_printf(out, "%s\t%s\t", name, pmu);
	for (const char *c = description && *description ? description : "-"; *c; c++)
		buf_char(out, (char)(*c == '\n' || *c == '\t' ? ' ' : *c));
	buf_char(out, '\n');
}

void available_events_show(struct buf *out)
{
	buf_str(out, "event\tpmu\tdescription\n");
	events_visit(add_line, out);
}

/* Only the kernel knows which generic events the PMU has, and whether it can interrupt. */
static bool hardware_event_opens(uint64_t config, uint64_t period)
{
	union attr attr = { .pe = { .size = PERF_ATTR_SIZE_VER7,
				    .config = config,
				    .sample_period = period,
				    .disabled = 1,
				    .exclude_kernel = 1,
				    .exclude_guest = 1,
				    .exclude_hv = 1 } };
	int fd SCOPED(fd_close) = perf_open(&attr, 0, -1, -1, 0);

	return fd >= 0;
}

void event_default_set(struct buf *out)
{
	static const struct {
		const char *name;
		uint64_t config;
	} usual[] = {
		{ "instructions", PERF_COUNT_HW_INSTRUCTIONS },
		{ "branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ "branch-misses", PERF_COUNT_HW_BRANCH_MISSES },
	};
	bool cycles_sample = hardware_event_opens(PERF_COUNT_HW_CPU_CYCLES, 1000000);
	const char *profile = cycles_sample ? "cycles" : "cpu-clock";
	const struct tracer *tracer = tracer_preferred();

	buf_printf(out, "%s/freq=99,call-graph=fp,name=%s/", profile, profile);
	if (cycles_sample)
		buf_str(out, ",cpu-clock");
	else if (hardware_event_opens(PERF_COUNT_HW_CPU_CYCLES, 0))
		buf_str(out, ",cycles");
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (hardware_event_opens(usual[i].config, 0))
			buf_printf(out, ",%s", usual[i].name);
	buf_str(out, ",context-switches,cpu-migrations,page-faults");
	if (tracer)
		buf_printf(out, ",%s//", tracer->name);
}
