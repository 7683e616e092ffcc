#include "config.h"

#include "backend/tracers/tracer.h"

#include <fnmatch.h>
#include <strings.h>

uint64_t config_serial(void)
{
	static uint64_t last;

	return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

void config_init(struct config *config)
{
	*config = (struct config){ .fixed.inherit = true };
	cpuset_fill(&config->fixed.cpus);
}

static void filter_fini(struct filter *filter)
{
	event_put(filter->event);
	free(filter->text);
	free(filter->kernel_text);
}

static bool add_filter(struct config *config, struct event *event, const char *text, const char *kernel_text)
{
	struct filter filter = { event_get(event), strdup(text), strdup(kernel_text) };

	if (filter.text && filter.kernel_text && vec_push(&config->filters, filter))
		return true;
	filter_fini(&filter);
	return false;
}

bool config_copy(struct config *copy, const struct config *config)
{
	*copy = *config;
	memset(&copy->entries, 0, sizeof(copy->entries));
	memset(&copy->filters, 0, sizeof(copy->filters));
	event_get(copy->trigger.event);
	vec_each(entry, &config->entries) {
		if (!vec_push(&copy->entries, *entry))
			return false;
		event_get(entry->event);
	}
	vec_each(filter, &config->filters)
		if (!add_filter(copy, filter->event, filter->text, filter->kernel_text))
			return false;
	return true;
}

void config_fini(struct config *config)
{
	vec_each(entry, &config->entries)
		event_put(entry->event);
	vec_each(filter, &config->filters)
		filter_fini(filter);
	vec_fini(&config->entries);
	vec_fini(&config->filters);
	event_put(config->trigger.event);
	config->trigger.event = NULL;
}

static struct cpuset scope_of(const struct cpuset *cpus)
{
	struct cpuset all;

	cpuset_fill(&all);
	return cpus ? *cpus : all;
}

static bool is_named(const struct event *event, const char *name)
{
	/* Paths and symbols have their own case. */
	int (*compare)(const char *, const char *) = event->probe ? strcmp : strcasecmp;

	return !compare(event->name, name) || !compare(event->text, name);
}

static bool matches(const struct event *event, const char *pattern)
{
	return is_named(event, pattern) ||
	       (event->tracepoint && !event->probe && !fnmatch(pattern, event->text, FNM_CASEFOLD));
}

/* Takes the CPUs from the entries that match, or from all entries. */
static void withdraw(struct config *config, const struct cpuset *cpus, const char *name)
{
	size_t kept = 0;

	vec_each(entry, &config->entries) {
		if (!name || matches(entry->event, name))
			cpuset_minus(&entry->cpus, cpus);
		if (cpuset_next(&entry->cpus, 0) >= 0)
			config->entries.items[kept++] = *entry;
		else
			event_put(entry->event);
	}
	config->entries.count = kept;
}

static int append(struct config *config, const struct cpuset *cpus, const event_list *events, bool sampled,
		  struct error *err)
{
	size_t earlier = config->entries.count;
	uint64_t group = 0;
	int last_group = 0;

	vec_each(item, events) {
		struct entry entry = { item->event, config_serial(), 0, sampled, !cpus, scope_of(cpus) };

		if (item->group != last_group)
			group = item->group ? entry.uid : 0;
		last_group = item->group;
		entry.group = group;
		/* Adding what is there already changes nothing, so a script can be run again. */
		for (size_t i = 0; i < earlier && !group; i++)
			if (is_named(config->entries.items[i].event, item->event->text))
				cpuset_minus(&entry.cpus, &config->entries.items[i].cpus);
		if (cpuset_next(&entry.cpus, 0) < 0)
			continue;
		if (config->entries.count == MAX_EVENTS)
			return error_at(err, item->event->text, E2BIG, "an instance may have at most %d events",
					MAX_EVENTS);
		if (!vec_push(&config->entries, entry))
			return error_oom(err);
		event_get(item->event);
	}
	return 0;
}

int change_set_events(struct change *change, const struct cpuset *cpus, const event_list *events, bool sampled,
		      struct error *err)
{
	struct cpuset scope = scope_of(cpus);

	vec_each(item, events)
		if (sampled && item->event->kind == EVENT_PACKAGE)
			return error_at(
				err, item->event->text, EINVAL,
				"this event counts for a whole package and cannot be sampled; give it with `add`");
	withdraw(&change->config, &scope, NULL);
	cpuset_or(&change->renewed, &scope);
	cpuset_minus(&change->config.stopped, &scope);
	return append(&change->config, cpus, events, sampled, err);
}

int change_add_events(struct change *change, const struct cpuset *cpus, const event_list *events, struct error *err)
{
	struct cpuset empty = scope_of(cpus);

	/* On a CPU that had no events, this begins a capture. */
	vec_each(entry, &change->config.entries)
		cpuset_minus(&empty, &entry->cpus);
	cpuset_or(&change->renewed, &empty);
	cpuset_minus(&change->config.stopped, &empty);
	return append(&change->config, cpus, events, false, err);
}

static int check_present(const struct config *config, const struct cpuset *cpus, const char *name, struct error *err)
{
	struct suggestions near = { .wanted = name };

	vec_each(entry, &config->entries) {
		struct cpuset both = entry->cpus;

		cpuset_and(&both, cpus);
		if (matches(entry->event, name) && cpuset_next(&both, 0) >= 0)
			return 0;
	}
	vec_each(entry, &config->entries)
		suggestions_offer(&near, entry->event->name);
	error_format(err, EINVAL, "'%.100s' is not among the events that are set", name);
	error_blame(err, name);
	suggestions_append(&near, err);
	return -EINVAL;
}

int change_remove_events(struct change *change, const struct cpuset *cpus, const word_list *names, struct error *err)
{
	struct cpuset scope = scope_of(cpus);

	vec_each(name, names)
		if (check_present(&change->config, &scope, name->text, err))
			return error_result(err);
	vec_each(name, names)
		withdraw(&change->config, &scope, name->text);
	return 0;
}

void change_clear(struct change *change)
{
	config_fini(&change->config);
	*change = (struct change){ .cleared = true, .resolved = change->resolved };
	config_init(&change->config);
	cpuset_fill(&change->renewed);
}

struct event *config_find_event(const struct config *config, const char *name)
{
	vec_each(entry, &config->entries)
		if (is_named(entry->event, name))
			return entry->event;
	return NULL;
}

/* However each was spelt. */
static bool same_source(const struct event *a, const struct event *b)
{
	if (a->tracer || b->tracer)
		return a->tracer == b->tracer;
	if (a->probe && b->probe)
		return !strcmp(a->text, b->text) || !strcmp(a->name, b->name);
	return a->tracepoint && b->tracepoint && !strcmp(a->tracepoint, b->tracepoint);
}

const struct filter *config_filter_of(const struct config *config, const struct event *event)
{
	vec_each(filter, &config->filters)
		if (same_source(filter->event, event))
			return filter;
	return NULL;
}

int config_set_filter(struct config *config, struct event *event, const char *text, struct error *err)
{
	const struct filter *old = config_filter_of(config, event);
	size_t index = old ? (size_t)(old - config->filters.items) : 0;
	SCOPED_BUF(translated);

	if (event->tracer ? !event->tracer->address_filters : !event->tracepoint)
		return error_at(
			err, event->text, EINVAL,
			"only tracepoints, probes, Intel PT and CoreSight take a filter; SPE's are terms of the event");
	if (*text && event->tracer && address_filter_translate(text, &translated, err))
		return error_result(err);
	if (!old && config->filters.count == MAX_EVENTS)
		return error_at(err, event->text, E2BIG, "an instance may have at most %d filters", MAX_EVENTS);
	if (*text && !add_filter(config, event, text, event->tracer ? buf_text(&translated) : text))
		return error_oom(err);
	if (old) {
		filter_fini(&config->filters.items[index]);
		vec_remove(&config->filters, index, 1);
	}
	/* A trigger's event is opened apart from the list, so it is armed anew. */
	if (config->trigger.action && same_source(config->trigger.event, event))
		config->trigger.serial = config_serial();
	return 0;
}

static const char *filter_text(const struct config *config, const struct event *event)
{
	const struct filter *filter = config_filter_of(config, event);

	return filter ? filter->kernel_text : "";
}

bool config_filters_equal(const struct config *a, const struct config *b)
{
	vec_each(entry, &a->entries)
		if (strcmp(filter_text(a, entry->event), filter_text(b, entry->event)) != 0)
			return false;
	return true;
}

bool config_same_events(const struct config *a, const struct config *b)
{
	if (a->entries.count != b->entries.count || a->target.serial != b->target.serial || a->levels != b->levels ||
	    a->trigger.serial != b->trigger.serial || a->backlog_bytes != b->backlog_bytes ||
	    memcmp(&a->fixed, &b->fixed, sizeof(a->fixed)) != 0 || !config_filters_equal(a, b))
		return false;
	for (size_t i = 0; i < a->entries.count; i++)
		if (a->entries.items[i].uid != b->entries.items[i].uid ||
		    !cpuset_equal(&a->entries.items[i].cpus, &b->entries.items[i].cpus))
			return false;
	return true;
}

void config_set_target(struct config *config, const struct target *target)
{
	const struct target *old = &config->target;

	if (old->kind == target->kind && old->count == target->count && !strcmp(old->cgroup, target->cgroup) &&
	    !memcmp(old->ids, target->ids, old->count * sizeof(pid_t)))
		return;
	config->target = *target;
	config->target.serial = config_serial();
}

void config_active_cpus(const struct config *config, const struct cpuset *known, struct cpuset *active)
{
	*active = (struct cpuset){ 0 };
	vec_each(entry, &config->entries)
		cpuset_or(active, &entry->cpus);
	cpuset_and(active, &config->fixed.cpus);
	cpuset_and(active, known);
}

bool entry_is_sampled(const struct entry *entry)
{
	return !entry->event->tracer && (entry->sampled || entry->event->attr.sample_period);
}

bool target_is_tasks(const struct target *target)
{
	return target->kind == TARGET_PID || target->kind == TARGET_TID;
}
