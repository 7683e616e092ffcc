/* What an event needs before its samples can hold a data address, a latency and a source. */
#include "backend/events/resolve.h"
#include "backend/tracers/tracer.h"

#include <stdio.h>

static bool needs_helper(const struct encoding *encoding)
{
	return !encoding_is_generic(encoding) && (encoding->config[0] & INTEL_EVENT_AND_UMASK) == INTEL_MEM_LOADS &&
	       pmu_has_event(encoding->pmu, "mem-loads-aux");
}

/*
 * From Sapphire Rapids and Alder Lake's large cores on, the source of a load is right only while mem-loads-aux counts
 * too. intel_pmu_hw_config() gives ENODATA unless that event comes earlier in the same group, and sysfs lists it on
 * exactly those PMUs.
 */
static int add_helper(struct event *event, const char *pmu, struct error *err)
{
	event_list parsed = { 0 };
	char text[128];
	int result;

	snprintf(text, sizeof(text), "%s/mem-loads-aux/", pmu);
	result = event_list_parse(text, &parsed, err);
	if (!result && parsed.count)
		event->memory_helper = event_get(parsed.items[0].event);
	event_list_fini(&parsed);
	return result;
}

void memory_imply(struct event *event)
{
	event->memory |= !event->names_memory;
}

int memory_finish(struct event *event, struct error *err)
{
	if (event->memory && event->tracer && event->tracer != &tracer_spe)
		return error_at(err, "mem", EINVAL, "%s records no data addresses; sample mem-loads, ibs_op or arm_spe",
				event->tracer->name);
	if (!event->memory || event->kind != EVENT_CORE)
		return 0;
	/* Only a precise sample has these fields. The plan sets the level, since a counted event must have none. */
	event->most_precise |= !event->attr.precise_ip;
	vec_each(encoding, &event->encodings)
		if (needs_helper(encoding))
			return add_helper(event, encoding->pmu, err);
	return 0;
}
