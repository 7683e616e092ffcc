/* Tracepoints, by the ids in the kernel's tracefs. */
#include "backend/events/resolve.h"
#include "machine.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

static bool has_id(const char *system, const char *name)
{
	char path[MAX_NAME_BYTES + 300];

	snprintf(path, sizeof(path), "events/%s/%s/id", system, name);
	return !faccessat(machine_tracing(), path, F_OK, AT_EACCESS);
}

static int add_match(name_list *matches, const char *system, const char *name)
{
	char full[MAX_NAME_BYTES + 300];

	snprintf(full, sizeof(full), "%s:%s", system, name);
	return name_list_add(matches, full);
}

static int match_in_system(const char *system, const char *pattern, name_list *matches)
{
	SCOPED_NAMES(names);
	int result = dir_list(machine_tracing(), &names, "events/%s", system);

	vec_each(name, &names)
		if (!result && !fnmatch(pattern, *name, FNM_CASEFOLD) && has_id(system, *name))
			result = add_match(matches, system, *name);
	return result == -ENOTDIR ? 0 : result;
}

int tracepoints_match(const char *pattern, name_list *matches)
{
	char system[MAX_NAME_BYTES], *name;
	SCOPED_NAMES(systems);
	int result;

	snprintf(system, sizeof(system), "%s", pattern);
	name = strchr(system, ':');
	if (!name || strpbrk(pattern, "/.") || machine_tracing() < 0)
		return 0;
	*name++ = '\0';
	if (*system && *name && has_id(system, name))
		return add_match(matches, system, name);
	result = dir_list(machine_tracing(), &systems, "events");
	vec_each(found, &systems) {
		/* ftrace's own entries have ids too, but are not tracepoints. */
		if (!result && !fnmatch(system, *found, FNM_CASEFOLD) && strcmp(*found, "ftrace") != 0)
			result = match_in_system(*found, name, matches);
	}
	return result;
}

int tracepoint_resolve(struct event *event, const char *name, struct error *err)
{
	uint64_t config[4] = { 0 };
	int64_t id;
	int result;

	event->tracepoint = strdup(name);
	if (!event->tracepoint)
		return error_oom(err);
	*strchr(event->tracepoint, ':') = '/';
	result = file_number(machine_tracing(), 10, &id, "events/%s/id", event->tracepoint);
	if (result)
		return error_at(err, name, result == -ENOENT ? ENODEV : -result, "cannot read the id of %.100s: %s",
				name, strerror(-result));
	config[0] = (uint64_t)id;
	event->kind = EVENT_TRACEPOINT;
	return event_add_encoding(event, NULL, PERF_TYPE_TRACEPOINT, config, err);
}

int tracing_unreachable(const char *part, struct error *err)
{
	if (machine_tracing() == -ENODEV)
		return error_at(err, part, ENODEV, "'%.100s' needs the kernel's tracefs, which this kernel lacks",
				part);
	return error_at(
		err, part, EACCES,
		"'%.100s' needs /sys/kernel/tracing, which this user cannot read (kernel.perf_event_paranoid is "
		"%d); mount tracefs as root, or have root open that folder to you",
		part, (int)machine_sysctl("perf_event_paranoid", 2));
}
