/* The commands that time calls: `time`, and a trigger with `longer`. Both need an entry event and a return event. */
#include "config.h"

#include <strings.h>

static bool is_syscall_pattern(const char *name)
{
	return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_*?")];
}

/* Sharing one probe lets the kernel record a return before the trigger can act on it, and costs less. */
static struct event *find_known(const struct config *config, const char *text)
{
	struct event *const armed[] = { config->trigger.event, config->trigger.return_event };

	for (size_t i = 0; i < COUNT_OF(armed); i++)
		if (armed[i] && !strcmp(armed[i]->text, text))
			return armed[i];
	return config_find_event(config, text);
}

static int add_event(const struct config *config, const char *prefix, const char *rest, event_list *events,
		     struct error *err)
{
	struct event *known;
	SCOPED_BUF(text);

	buf_printf(&text, "%s%s" EVERY_HIT, prefix, rest);
	if (text.failed)
		return error_oom(err);
	known = find_known(config, buf_text(&text));
	if (!known)
		return event_list_parse(buf_text(&text), events, err);
	if (!vec_push(events, (struct listed_event){ known, 0 }))
		return error_oom(err);
	event_get(known);
	return 0;
}

int timing_probes(const struct config *config, const char *name, event_list *events, struct error *err)
{
	const char *place = strchr(name, ':');

	if (!has_prefix_nocase(name, "uprobe:") || name[event_probe_length(name)] || !strchr(place + 1, ':'))
		return error_at(err, name, EINVAL,
				"name the function as uprobe:/FULL/PATH:FUNCTION, with no +BYTES, modifier or term");
	return add_event(config, "uprobe", place, events, err) ?: add_event(config, "uretprobe", place, events, err);
}

int timing_events(const struct config *config, const char *name, event_list *events, struct error *err)
{
	const char *call = has_prefix_nocase(name, "syscalls:") ? strchr(name, ':') + 1 : NULL;

	if (!strcasecmp(name, "syscalls"))
		return add_event(config, "raw_syscalls:sys_enter", "", events, err)
			       ?: add_event(config, "raw_syscalls:sys_exit", "", events, err);
	if (call && has_prefix_nocase(call, "sys_enter_"))
		call += strlen("sys_enter_");
	if (call && is_syscall_pattern(call))
		return add_event(config, "syscalls:sys_enter_", call, events, err)
			       ?: add_event(config, "syscalls:sys_exit_", call, events, err);
	if (has_prefix_nocase(name, "uprobe:"))
		return timing_probes(config, name, events, err);
	return error_at(err, name, EINVAL, "time takes uprobe:/FULL/PATH:FUNCTION, syscalls or syscalls:NAME");
}

bool config_times_calls(const struct config *config)
{
	vec_each(entry, &config->entries) {
		const struct event *event = entry->event;

		if (entry_is_sampled(entry) && event->tracepoint &&
		    (has_prefix_nocase(event->text, "uretprobe:") || strstr(event->tracepoint, "syscalls/sys_exit")))
			return true;
	}
	return false;
}

void trigger_clear(struct trigger *trigger)
{
	event_put(trigger->event);
	event_put(trigger->return_event);
	*trigger = (struct trigger){ 0 };
}
