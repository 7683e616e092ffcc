/* An event's life, and its place on the machine's PMUs. */
#include "backend/events/resolve.h"
#include "backend/tracers/tracer.h"
#include "machine.h"

#include <stdio.h>

struct event *event_new(const char *text)
{
	struct event *event = calloc(1, sizeof(*event));

	if (!event)
		return NULL;
	*event = (struct event){ .refs = 1, .scale = 1, .text = strdup(text), .name = strdup(text) };
	if (event->text && event->name)
		return event;
	event_put(event);
	return NULL;
}

struct event *event_get(struct event *event)
{
	if (event)
		ref_take(&event->refs);
	return event;
}

void event_put(struct event *event)
{
	if (!event || !ref_drop(&event->refs))
		return;
	probe_free(event->probe);
	vec_fini(&event->encodings);
	free(event->tracepoint);
	free(event->name);
	free(event->text);
	free(event);
}

void event_list_fini(event_list *list)
{
	vec_each(item, list)
		event_put(item->event);
	vec_fini(list);
}

bool event_is_discrete(const struct event *event)
{
	if (event->kind == EVENT_SOFTWARE)
		return event->encodings.items[0].config[0] > PERF_COUNT_SW_TASK_CLOCK;
	return event->kind == EVENT_TRACEPOINT || event->kind == EVENT_BREAKPOINT;
}

enum event_kind event_kind_of(const struct pmu *pmu)
{
	if (tracer_of_pmu(pmu->name))
		return EVENT_TRACER;
	if (pmu->core)
		return EVENT_CORE;
	if (pmu->masked)
		return EVENT_PACKAGE;
	return pmu->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_OTHER;
}

int event_add_encoding(struct event *event, const struct pmu *pmu, uint32_t type, const uint64_t config[4],
		       struct error *err)
{
	struct encoding encoding = { .type = type };

	memcpy(encoding.config, config, sizeof(encoding.config));
	cpuset_fill(&encoding.cpus);
	if (pmu) {
		encoding.cpus = pmu->cpus;
		memcpy(encoding.pmu, pmu->name, sizeof(encoding.pmu));
	}
	return vec_push(&event->encodings, encoding) ? 0 : error_oom(err);
}

int event_add_generic(struct event *event, const pmu_list *pmus, uint32_t type, const uint64_t config[4],
		      struct error *err)
{
	const struct pmu *only = NULL;
	int kinds = 0, result = 0;

	event->kind = EVENT_CORE;
	vec_each(pmu, pmus) {
		kinds += pmu->core;
		only = pmu->core ? pmu : only;
	}
	if (kinds < 2)
		return event_add_encoding(event, only, type, config, err);
	vec_each(pmu, pmus) {
		uint64_t own[4] = { config[0], config[1], config[2], config[3] };

		if (type != PERF_TYPE_RAW)
			own[0] |= (uint64_t)pmu->type << 32;
		if (pmu->core && !result)
			result = event_add_encoding(event, pmu, type == PERF_TYPE_RAW ? pmu->type : type, own, err);
	}
	return result;
}

const char *core_pmu_absence(void)
{
	if (machine_identity()->virtual_machine)
		return "this is a virtual machine, and its hypervisor passes no PMU through";
	return "the kernel has no driver for this CPU's PMU, or firmware or a hypervisor keeps it";
}
