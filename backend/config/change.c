/* The commands that edit the list of events. */
#include "config.h"

#include <fnmatch.h>
#include <strings.h>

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
		struct entry entry = { .event = item->event,
				       .uid = config_serial(),
				       .sampled = sampled,
				       .shared = !cpus,
				       .cpus = scope_of(cpus) };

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
