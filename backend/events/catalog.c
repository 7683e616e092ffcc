/* The events this machine can name. */
#include "backend/events/resolve.h"
#include "backend/tracers/tracer.h"
#include "machine.h"

#include <stdio.h>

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
	visit(context, "off-cpu", "software", "the stack at each switch away, weighed by the time until it runs again");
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
