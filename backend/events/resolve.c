/* From a name to an event: finds the source that knows it. */
#include "backend/events/resolve.h"

#include "backend/tracers/tracer.h"
#include "machine.h"

#include <stdio.h>
#include <strings.h>

static const uint64_t no_config[4];

static void spell(char *text, struct spelling *spelling)
{
	char *rest = text + name_literal_length(text);

	strsep(&rest, "/");
	spelling->base = text;
	spelling->terms = rest ? strsep(&rest, "/") : NULL;
	spelling->modifiers = rest ? rest + (*rest == ':') : NULL;
}

/* Cuts a last part like ":ukpp" off a name. NULL if it has none. */
static char *cut_modifiers(char *base)
{
	char *colon = strrchr(base, ':');

	if (!colon || !modifiers_valid(colon + 1))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static bool pmu_is_well_known(const char *name)
{
	static const char *const prefixes[] = { "cpu",  "power", "msr",  "uncore_", "cstate_",
						"armv", "arm_",  "amd_", "ibs_" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (has_prefix_nocase(name, prefixes[i]) && !strchr(name, '-'))
			return true;
	return false;
}

static int resolve_pmu(struct event *event, const struct spelling *name, const pmu_list *pmus, struct error *err)
{
	const struct tracer *tracer = tracer_of_pmu(name->base);
	int result = 0;

	if (!tracer && !name->terms && strcasecmp(name->base, "ibs_op") != 0)
		return -ENOENT;
	vec_each(pmu, pmus) {
		/* As in perf, "cpu" stands for every kind of core. */
		if (result || !(pmu_answers_to(pmu->name, name->base) || (pmu->core && !strcasecmp(name->base, "cpu"))))
			continue;
		event->kind = event_kind_of(pmu);
		result = event_add_encoding(event, pmu, pmu->type, no_config, err);
		if (!strcmp(pmu->name, "ibs_op"))
			memory_imply(event);
		if (!result && tracer && tracer->defaults)
			tracer->defaults(vec_last(&event->encodings), &event->attr);
	}
	event->tracer = tracer;
	if (result || event->encodings.count)
		return result;
	if (tracer)
		return error_at(err, name->base, ENODEV, "this machine has no %s: %s", name->base,
				tracer_absence(tracer));
	return -ENOENT;
}

/* A name in the events/ of the cores' PMUs, or of the others, written without the PMU. */
static int resolve_alias(struct event *event, const char *name, const pmu_list *pmus, bool core, struct error *err)
{
	char spelling[256], text[512];

	vec_each(pmu, pmus) {
		int result = pmu->core == core ? pmu_lookup(pmu->name, "events", name, spelling, text) : -ENOENT;

		if (result == -ENOMEM)
			return error_oom(err);
		if (result || (event->encodings.count && event->kind != event_kind_of(pmu)))
			continue;
		event->kind = event_kind_of(pmu);
		result = event_add_encoding(event, pmu, pmu->type, no_config, err);
		if (result)
			return result;
	}
	return event->encodings.count ? terms_apply(event, name, err) : -ENOENT;
}

/* perf's software events that libpfm4 lacks. */
static int resolve_software(struct event *event, const char *name, struct error *err)
{
	static const struct {
		const char *name;
		uint64_t config[4];
	} extras[] = {
		{ "alignment-faults", { PERF_COUNT_SW_ALIGNMENT_FAULTS } },
		{ "emulation-faults", { PERF_COUNT_SW_EMULATION_FAULTS } },
		{ "dummy", { PERF_COUNT_SW_DUMMY } },
	};

	for (size_t i = 0; i < COUNT_OF(extras); i++) {
		if (!strcasecmp(name, extras[i].name)) {
			event->kind = EVENT_SOFTWARE;
			return event_add_encoding(event, NULL, PERF_TYPE_SOFTWARE, extras[i].config, err);
		}
	}
	return -ENOENT;
}

/* A sample gives the stack at each switch away, and the switch records say when the thread came back. */
static int resolve_off_cpu(struct event *event, struct error *err)
{
	event->kind = EVENT_SOFTWARE;
	event->off_cpu = true;
	event->stack = STACK_FP;
	event->attr.sample_period = 1;
	event->attr.context_switch = 1;
	return event_add_encoding(event, NULL, PERF_TYPE_SOFTWARE,
				  (const uint64_t[4]){ PERF_COUNT_SW_CONTEXT_SWITCHES, OFF_CPU_MARK }, err);
}

static int resolve_tracepoint(struct event *event, const char *name, struct error *err)
{
	SCOPED_NAMES(matches);

	if (tracepoints_match(name, &matches) == -ENOMEM)
		return error_oom(err);
	return matches.count == 1 ? tracepoint_resolve(event, matches.items[0], err) : -ENOENT;
}

static int resolve_base(struct event *event, const struct spelling *name, const pmu_list *pmus, struct error *err)
{
	const char *base = name->base, *colon = strchr(base, ':');
	int result;

	if (!strcasecmp(base, "off-cpu"))
		return resolve_off_cpu(event, err);
	if (colon && has_prefix_nocase(base, "mem:"))
		return breakpoint_resolve(event, colon + 1, err);
	if (colon && (has_prefix_nocase(base, "uprobe:") || has_prefix_nocase(base, "uretprobe:")))
		return probe_resolve(event, colon + 1, has_prefix_nocase(base, "uret"), err);
	result = colon ? resolve_tracepoint(event, base, err) : resolve_pmu(event, name, pmus, err);
	if (result == -ENOENT)
		result = pfm_resolve(event, base, pmus, err);
	if (result == -ENOENT)
		result = resolve_software(event, base, err);
	/* The cores come first, since an Arm cluster's PMU repeats some of their names. */
	if (result == -ENOENT && !colon)
		result = resolve_alias(event, base, pmus, true, err);
	if (result == -ENOENT && !colon)
		result = resolve_alias(event, base, pmus, false, err);
	return result;
}

static void offer(void *context, const char *name, const char *pmu, const char *description)
{
	(void)pmu;
	(void)description;
	suggestions_offer(context, name);
}

static int absent_pmu(const char *name, const pmu_list *pmus, struct error *err)
{
	if (!pmu_core_kinds(pmus))
		return error_at(err, name, ENODEV, "this machine has no PMU '%.64s': %s", name, core_pmu_absence());
	error_format(err, ENODEV, "this machine has no PMU '%.64s'; capabilities lists them all, and its cores have",
		     name);
	error_blame(err, name);
	vec_each(pmu, pmus)
		if (pmu->core)
			error_append(err, " %s", pmu->name);
	return -ENODEV;
}

/* Explains a name that no source accepted. `result` is libpfm4's error if it knew the event but not what follows it. */
static int unknown(const struct spelling *name, int result, const pmu_list *pmus, struct error *err)
{
	struct suggestions near = { .wanted = name->base };
	const char *colon = strchr(name->base, ':');
	const char *no_table = result == -ENOENT && pmu_core_kinds(pmus) ? pfm_model_absence() : NULL;

	if (result == -ENOENT && name->terms && pmu_is_well_known(name->base))
		return absent_pmu(name->base, pmus, err);
	if (result == -ENOENT && colon && colon[1] != ':' && machine_tracing() < 0) {
		result = tracing_unreachable(name->base, err);
		if (no_table)
			error_append(err, "; if it is no tracepoint, %s", no_table);
		return result;
	}
	if (result == -ENOENT)
		error_format(err, EINVAL, "unknown event '%.100s'", name->base);
	error_blame(err, name->base);
	events_visit(offer, &near);
	suggestions_append(&near, err);
	error_append(err, "; available_events lists them all");
	if (no_table)
		error_append(err, "; %s", no_table);
	return -EINVAL;
}

static int resolve_with_modifiers(struct event *event, struct spelling *name, const pmu_list *pmus, struct error *err)
{
	/* A probe's symbol may look like modifiers; anything else is first tried whole, as libpfm4 would spell it. */
	bool probe = name_literal_length(name->base) && !has_prefix_nocase(name->base, "mem:");
	char *letters = probe ? cut_modifiers(name->base + name_literal_length(name->base)) : NULL,
	     all[MAX_NAME_BYTES] = "";
	int result = resolve_base(event, name, pmus, err);

	snprintf(all, sizeof(all), "%s", letters ? letters : "");
	while ((result == -ENOENT || result == -EINVAL) && !probe && !event->encodings.count &&
	       (letters = cut_modifiers(name->base))) {
		snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s", letters);
		result = resolve_base(event, name, pmus, err);
	}
	if (result == -ENOENT || (result == -EINVAL && !name_literal_length(name->base) && !event->encodings.count))
		return unknown(name, result, pmus, err);
	return result ? result : modifiers_apply(event, all, err);
}

static int finish(struct event *event, struct error *err)
{
	const struct encoding *first = &event->encodings.items[0];

	if (event->kind == EVENT_SOFTWARE && first->config[0] <= PERF_COUNT_SW_TASK_CLOCK)
		snprintf(event->unit, sizeof(event->unit), "ns");
	if (event->kind == EVENT_PACKAGE && event->attr.sample_period)
		return error_at(err, event->text, EINVAL, "%s counts for a whole package, and cannot be sampled",
				first->pmu);
	if (event->off_cpu && (event->attr.freq || event->attr.sample_period != 1 || !event->attr.context_switch))
		return error_at(err, event->text, EINVAL,
				"off-cpu needs every switch, so it takes no period, freq or switch-events");
	if (event->tracer && event->attr.freq)
		return error_at(err, "freq", EINVAL, "a tracer takes no frequency");
	vec_each(encoding, &event->encodings) {
		int result =
			event->tracer && event->tracer->check ? event->tracer->check(encoding, &event->attr, err) : 0;

		if (result)
			return result;
	}
	return memory_finish(event, err);
}

static int add_event(const char *text, int group, const pmu_list *pmus, event_list *list, struct error *err)
{
	char copy[MAX_NAME_BYTES];
	struct spelling name;
	struct event *event;
	int result;

	if (list->count >= MAX_EVENTS)
		return error_at(err, text, E2BIG, "a list may have at most %d events", MAX_EVENTS);
	if (!vec_reserve(list, 1) || !(event = event_new(text)))
		return error_oom(err);
	list->items[list->count++] = (struct listed_event){ event, group };
	snprintf(copy, sizeof(copy), "%s", text);
	spell(copy, &name);
	result = resolve_with_modifiers(event, &name, pmus, err);
	if (!result && name.terms)
		result = terms_apply(event, name.terms, err);
	if (!result && name.modifiers)
		result = modifiers_apply(event, name.modifiers, err);
	if (!result && event->tracer && group)
		return error_at(err, text, EINVAL, "a tracer cannot be part of a group");
	return result ? result : finish(event, err);
}

/* Each match keeps the pattern's modifiers and terms. */
static int add_wildcard(const struct event_word *word, const pmu_list *pmus, event_list *list, struct error *err)
{
	const char *name = strchr(word->text, ':') + 1, *suffix = name + strcspn(name, ":/");
	char text[MAX_NAME_BYTES];
	SCOPED_NAMES(matches);
	int result;

	if (machine_tracing() < 0)
		return tracing_unreachable(word->text, err);
	snprintf(text, sizeof(text), "%.*s", (int)(suffix - word->text), word->text);
	result = tracepoints_match(text, &matches);
	if (result)
		return error_at(err, word->text, -result, "cannot list the tracepoints: %s", strerror(-result));
	if (!matches.count)
		return error_at(err, word->text, EINVAL, "no tracepoint matches '%.100s'", text);
	for (size_t i = 0; i < matches.count && !result; i++) {
		snprintf(text, sizeof(text), "%s%s", matches.items[i], suffix);
		result = add_event(text, word->group, pmus, list, err);
	}
	return result;
}

static bool is_wildcard(const char *text)
{
	size_t base = strcspn(text, "/");

	return !name_literal_length(text) && strcspn(text, ":") < base && strcspn(text, "*?[") < base;
}

int event_list_parse(const char *text, event_list *list, struct error *err)
{
	word_list words SCOPED(word_list_fini) = { 0 };
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };
	int result = event_split(text, &words, err);

	if (result)
		return result;
	if (!words.count)
		return error_at(err, text, EINVAL, "no event is named");
	result = pmu_list_read(&pmus);
	if (result)
		return error_set(err, -result, "cannot list the PMUs: %s", strerror(-result));
	for (size_t i = 0; i < words.count && !result; i++) {
		const struct event_word *word = &words.items[i];

		result = is_wildcard(word->text) ? add_wildcard(word, &pmus, list, err)
						 : add_event(word->text, word->group, &pmus, list, err);
	}
	return result;
}
