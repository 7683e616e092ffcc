/* Creating and freeing events, and choosing the PMUs and CPUs on which each is opened. */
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
	event_put(event->memory_helper);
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

bool encoding_is_generic(const struct encoding *encoding)
{
	return encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE;
}

/*
 * Intel's hybrid PMUs, cpu_core and cpu_atom, need their type in the top half of the config. Arm's driver refuses that
 * in Linux 6.1, and in every version takes the plain form for the PMU of the CPU that the event is opened on.
 */
void encoding_set_generic(struct encoding *encoding, uint32_t type, uint64_t config)
{
	encoding->config[0] = config | (has_prefix(encoding->pmu, "cpu_") ? (uint64_t)encoding->type << 32 : 0);
	encoding->type = type;
}

bool encoding_needs_cpu(const struct encoding *encoding)
{
	struct cpuset others;

	machine_known_cpus(&others);
	cpuset_minus(&others, &encoding->cpus);
	return encoding_is_generic(encoding) && !(encoding->config[0] >> 32) && cpuset_count(&others);
}

int event_add_generic(struct event *event, const pmu_list *pmus, uint32_t type, const uint64_t config[4],
		      struct error *err)
{
	const struct pmu *only = NULL;

	event->kind = EVENT_CORE;
	if (pmu_core_kinds(pmus) < 2) {
		vec_each(pmu, pmus)
			only = pmu->core ? pmu : only;
		return event_add_encoding(event, only, type, config, err);
	}
	vec_each(pmu, pmus) {
		int result = pmu->core ? event_add_encoding(event, pmu, pmu->type, config, err) : 0;

		if (result)
			return result;
		if (pmu->core && type != PERF_TYPE_RAW)
			encoding_set_generic(vec_last(&event->encodings), type, config[0]);
	}
	return 0;
}

int encoding_try(const struct encoding *encoding, uint64_t period, int group_fd)
{
	/* Arm's driver leaves a disabled event out when it checks that a group fits, unless an exec would enable it. */
	union attr attr = { .pe = { .size = PERF_ATTR_SIZE_VER7,
				    .type = encoding->type,
				    .config = encoding->config[0],
				    .sample_period = period,
				    .disabled = group_fd < 0,
				    .enable_on_exec = group_fd < 0,
				    .exclude_kernel = 1,
				    .exclude_guest = 1,
				    .exclude_hv = 1 } };
	struct cpu_map cpus;

	machine_cpus(&cpus);
	if (cpuset_count(&encoding->cpus) == MAX_CPUS)
		return perf_open(&attr, 0, -1, group_fd, 0);
	cpuset_and(&cpus.online, &encoding->cpus);
	if (!cpuset_count(&cpus.online))
		return -ENODEV;
	return perf_open(&attr, 0, cpuset_next(&cpus.online, 0), group_fd, 0);
}

const char *core_pmu_absence(void)
{
	if (machine_identity()->virtual_machine)
		return "this is a virtual machine, and its hypervisor passes no PMU through";
	return "the kernel has no driver for this CPU's PMU, or firmware or a hypervisor keeps it";
}
