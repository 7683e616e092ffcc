/* The sets that `events` and `count` give when no event is named. */
#include "backend/events/resolve.h"
#include "backend/tracers/tracer.h"

#include <stdio.h>

#define TRIAL_PERIOD 1000000

/* Only the kernel knows which generic events a PMU has, and whether it can interrupt, so each kind of core is asked. */
struct support {
	bool on_some, on_all;
};

static int try_generic(uint64_t config, uint64_t period, struct support *support, struct error *err)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };
	struct event trial = { 0 };
	int result = pmu_list_read(&pmus);

	*support = (struct support){ .on_all = true };
	if (result)
		return error_set(err, -result, "cannot list the PMUs: %s", strerror(-result));
	result = event_add_generic(&trial, &pmus, PERF_TYPE_HARDWARE, (const uint64_t[4]){ config }, err);
	vec_each(encoding, &trial.encodings) {
		int fd SCOPED(fd_close) = encoding_try(encoding, period, -1);

		support->on_some |= fd >= 0;
		/* A kind of core whose CPUs are all offline cannot be asked, and is ignored. */
		support->on_all &= fd >= 0 || fd == -ENODEV;
	}
	support->on_all &= support->on_some;
	vec_fini(&trial.encodings);
	return result;
}

/* Appends the usual counters, except the one that is already in the list as the sampled event. */
static int add_counters(const char *profile, event_list *list, struct error *err)
{
	static const struct {
		const char *name;
		int generic; /* or -1 for a software event, which every kernel has */
	} usual[] = {
		{ "cpu-clock", -1 },
		{ "cycles", PERF_COUNT_HW_CPU_CYCLES },
		{ "instructions", PERF_COUNT_HW_INSTRUCTIONS },
		{ "branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ "branch-misses", PERF_COUNT_HW_BRANCH_MISSES },
		{ "context-switches", -1 },
		{ "cpu-migrations", -1 },
		{ "page-faults", -1 },
	};
	int result = 0;

	for (size_t i = 0; i < COUNT_OF(usual) && !result; i++) {
		struct support support = { .on_some = true };

		if (!strcmp(usual[i].name, profile))
			continue;
		if (usual[i].generic >= 0)
			result = try_generic((uint64_t)usual[i].generic, 0, &support, err);
		if (!result && support.on_some)
			result = event_list_parse(usual[i].name, list, err);
	}
	return result;
}

static int add_tracer(event_list *list, struct error *err)
{
	const struct tracer *tracer = tracer_preferred();
	char text[64];
	int result;

	if (!tracer)
		return 0;
	snprintf(text, sizeof(text), "%s//", tracer->name);
	result = event_list_parse(text, list, err);
	if (!result)
		vec_last(list)->event->optional = true;
	return result;
}

int event_list_counters(event_list *list, struct error *err)
{
	return add_counters("", list, err);
}

int event_list_default(event_list *list, struct error *err)
{
	struct support cycles;
	int result = try_generic(PERF_COUNT_HW_CPU_CYCLES, TRIAL_PERIOD, &cycles, err);
	/* A profile that left out one kind of core would mislead. */
	const char *profile = cycles.on_all ? "cycles" : "cpu-clock";
	char text[64];

	snprintf(text, sizeof(text), "%s/freq=99,call-graph=fp,name=%s/", profile, profile);
	result = result ? result : event_list_parse(text, list, err);
	result = result ? result : add_counters(profile, list, err);
	return result ? result : add_tracer(list, err);
}
