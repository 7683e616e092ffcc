#include "config.h"

#include "backend/tracers/tracer.h"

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

int config_copy(struct config *copy, const struct config *config)
{
	*copy = *config;
	memset(&copy->entries, 0, sizeof(copy->entries));
	memset(&copy->filters, 0, sizeof(copy->filters));
	event_get(copy->trigger.event);
	event_get(copy->trigger.return_event);
	vec_each(entry, &config->entries) {
		if (!vec_push(&copy->entries, *entry))
			return -ENOMEM;
		event_get(entry->event);
	}
	vec_each(filter, &config->filters)
		if (!add_filter(copy, filter->event, filter->text, filter->kernel_text))
			return -ENOMEM;
	return 0;
}

void config_fini(struct config *config)
{
	vec_each(entry, &config->entries)
		event_put(entry->event);
	vec_each(filter, &config->filters)
		filter_fini(filter);
	vec_fini(&config->entries);
	vec_fini(&config->filters);
	trigger_clear(&config->trigger);
}

/* Whether both are the same tracer, probe or tracepoint, however their names were spelt. */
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

	if (!target_is_looked_up(target) && old->kind == target->kind && old->count == target->count &&
	    !strcmp(old->name, target->name) && !memcmp(old->ids, target->ids, old->count * sizeof(pid_t)))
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
	return target->kind == TARGET_PID || target->kind == TARGET_TID || target_is_looked_up(target);
}

bool target_is_looked_up(const struct target *target)
{
	return target->kind == TARGET_TREE || target->kind == TARGET_COMM;
}
