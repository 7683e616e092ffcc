/* The commands of the control language. Each edits a change, and opens nothing. */
#include "fs/script.h"

#include "machine.h"

#include <strings.h>

#define MAX_NAMED_EVENTS 32768
#define MAX_DWARF_BYTES 65528
#define SHORTEST_INTERVAL_NS NS_PER_MS

static struct config *config_of(const struct command_call *call)
{
	return &call->change->config;
}

static void mark(const struct command_call *call, struct cpuset *set)
{
	if (call->cpus)
		cpuset_or(set, call->cpus);
	else
		cpuset_fill(set);
}

/* A wildcard is short to write and slow to look up, so the size of a write does not bound its work. */
static int count_resolved(const struct command_call *call, const char *text, const event_list *events,
			  struct error *err)
{
	call->change->resolved += events->count;
	if (call->change->resolved > MAX_NAMED_EVENTS)
		return error_at(err, text, E2BIG, "one write may name at most %d events in all", MAX_NAMED_EVENTS);
	return 0;
}

static int parse_events(const struct command_call *call, const char *text, event_list *events, struct error *err)
{
	int result = event_list_parse(text, events, err);

	return result ? result : count_resolved(call, text, events, err);
}

static int set_events(struct command_call *call, const char *text, bool sampled, struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	int result = parse_events(call, text, &events, err);

	return result ? result : change_set_events(call->change, call->cpus, &events, sampled, err);
}

/* One of the lists that depend on the machine. */
static int set_ready_list(struct command_call *call, int (*make)(event_list *, struct error *), struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	int result = make(&events, err);

	result = result ? result : count_resolved(call, "", &events, err);
	return result ? result : change_set_events(call->change, call->cpus, &events, false, err);
}

int command_events(struct command_call *call, struct error *err)
{
	if (*call->arguments)
		return set_events(call, call->arguments, false, err);
	return set_ready_list(call, event_list_default, err);
}

static int command_count(struct command_call *call, struct error *err)
{
	word_list words SCOPED(word_list_fini) = { 0 };

	if (!*call->arguments)
		return set_ready_list(call, event_list_counters, err);
	if (event_split(call->arguments, &words, err))
		return error_result(err);
	vec_each(word, &words) {
		if (strcasecmp(word->text, "topdown") != 0)
			continue;
		if (words.count > 1)
			return error_at(err, word->text, EINVAL,
					"topdown is a list of its own; write `count topdown; add EVENTS`");
		return set_ready_list(call, event_list_topdown, err);
	}
	return set_events(call, call->arguments, false, err);
}

static int command_sample(struct command_call *call, struct error *err)
{
	return set_events(call, call->arguments, true, err);
}

static int command_add(struct command_call *call, struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	int result = parse_events(call, call->arguments, &events, err);

	return result ? result : change_add_events(call->change, call->cpus, &events, err);
}

static int command_remove(struct command_call *call, struct error *err)
{
	word_list words SCOPED(word_list_fini) = { 0 };
	int result = event_split(call->arguments, &words, err);

	return result ? result : change_remove_events(call->change, call->cpus, &words, err);
}

static int command_stop(struct command_call *call, struct error *err)
{
	(void)err;
	mark(call, &config_of(call)->stopped);
	call->change->halted = true;
	return 0;
}

static int command_start(struct command_call *call, struct error *err)
{
	struct cpuset scope = { 0 }, active;

	mark(call, &scope);
	config_active_cpus(config_of(call), &scope, &active);
	if (!cpuset_count(&active))
		return error_at(err, "start", EINVAL, "there is nothing to start; write some events first");
	cpuset_minus(&config_of(call)->stopped, &scope);
	return 0;
}

static int command_flush(struct command_call *call, struct error *err)
{
	(void)err;
	mark(call, &call->change->flushed);
	return 0;
}

static int command_reset(struct command_call *call, struct error *err)
{
	(void)err;
	mark(call, &call->change->reset);
	return 0;
}

static int command_clear(struct command_call *call, struct error *err)
{
	(void)err;
	change_clear(call->change);
	call->change->marks_size = 0;
	return 0;
}

static int command_mark(struct command_call *call, struct error *err)
{
	struct change *change = call->change;
	const char *text = call->arguments;
	const char *unclosed = NULL;
	size_t length = strlen(text);

	for (const char *quote = text; (quote = strchr(quote, '"')); quote++)
		unclosed = unclosed ? NULL : quote;
	if (unclosed && strchr(unclosed, ';'))
		return error_at(err, unclosed, EINVAL,
				"this quote is not closed, so the mark would swallow the next command");
	/* Quotes around the whole text are only there to protect a ; or a #. */
	if (length >= 2 && *text == '"' && strchr(text + 1, '"') == text + length - 1) {
		text++;
		length -= 2;
	}
	if (!length)
		return error_at(err, call->arguments, EINVAL, "a mark needs some text");
	if (length > MAX_MARK_BYTES || change->marks_size + length >= MARKS_BYTES)
		return error_at(err, "mark", E2BIG,
				"a mark may have at most %d bytes, and those of one write %d in all", MAX_MARK_BYTES,
				MARKS_BYTES);
	memcpy(change->marks + change->marks_size, text, length);
	change->marks_size += length;
	change->marks[change->marks_size++] = '\0';
	return 0;
}

static int command_cpus(struct command_call *call, struct error *err)
{
	struct cpuset *cpus = &config_of(call)->fixed.cpus, known, missing;
	SCOPED_BUF(list);

	config_of(call)->fixed.any_cpu = !strcasecmp(call->arguments, "any");
	if (config_of(call)->fixed.any_cpu || !strcasecmp(call->arguments, "all")) {
		cpuset_fill(cpus);
		return 0;
	}
	if (cpuset_parse(cpus, call->arguments, err))
		return error_result(err);
	if (!cpuset_count(cpus))
		return error_at(err, call->arguments, EINVAL, "the list names no CPU");
	machine_known_cpus(&known);
	missing = *cpus;
	cpuset_minus(&missing, &known);
	cpuset_print(&known, &list);
	if (cpuset_count(&missing))
		return error_at(err, call->arguments, ENODEV, "this machine has no CPU %d; it has %.200s",
				cpuset_next(&missing, 0), buf_text(&list));
	return 0;
}

static int command_target(struct command_call *call, struct error *err)
{
	struct target target;

	if (target_parse(call->arguments, call->origin->tid, &target, err))
		return error_result(err);
	config_set_target(config_of(call), &target);
	return 0;
}

static int set_choice(const char *word, const char *const *choices, uint32_t *setting, struct error *err)
{
	int choice = parse_choice(word, choices, err);

	if (choice >= 0)
		*setting = (uint32_t)choice;
	return choice < 0 ? choice : 0;
}

static int command_inherit(struct command_call *call, struct error *err)
{
	return set_choice(call->arguments, switch_names, &config_of(call)->fixed.inherit, err);
}

static int command_onexec(struct command_call *call, struct error *err)
{
	return set_choice(call->arguments, switch_names, &config_of(call)->fixed.onexec, err);
}

static int command_levels(struct command_call *call, struct error *err)
{
	return set_choice(call->arguments, levels_names, &config_of(call)->levels, err);
}

static int command_mode(struct command_call *call, struct error *err)
{
	return set_choice(call->arguments, mode_names, &config_of(call)->fixed.overwrite, err);
}

static int set_size(const char *text, uint64_t *bytes, bool ring, struct error *err)
{
	uint64_t size;

	if (!strcasecmp(text, "auto")) {
		*bytes = 0;
		return 0;
	}
	if (parse_size(text, &size, err))
		return error_result(err);
	if (!size)
		return error_at(err, text, EINVAL, "the size cannot be 0");
	if (ring && size > MAX_RING_BYTES)
		return error_at(err, text, ENOMEM, "a ring may have at most %s", size_text(MAX_RING_BYTES).text);
	for (*bytes = machine_page_size(); *bytes < size;)
		*bytes = ring ? *bytes * 2 : size;
	return 0;
}

static int command_ring(struct command_call *call, struct error *err)
{
	return set_size(call->arguments, &config_of(call)->fixed.ring_bytes, true, err);
}

static int command_aux(struct command_call *call, struct error *err)
{
	return set_size(call->arguments, &config_of(call)->fixed.aux_bytes, true, err);
}

static int command_backlog(struct command_call *call, struct error *err)
{
	return set_size(call->arguments, &config_of(call)->backlog_bytes, false, err);
}

static int command_stack(struct command_call *call, struct error *err)
{
	struct fixed_settings *fixed = &config_of(call)->fixed;
	char *size = call->arguments, *kind = trim(strsep(&size, ","));
	uint64_t bytes = DEFAULT_DWARF_BYTES;

	if (size && *size && size[strlen(size) - 1] == ',')
		size[strlen(size) - 1] = '\0';
	size = size && *trim(size) ? trim(size) : NULL;
	if (set_choice(kind, stack_names, &fixed->stack, err) || (size && parse_size(size, &bytes, err)))
		return error_result(err);
	if (size && (fixed->stack != STACK_DWARF || !bytes || bytes > MAX_DWARF_BYTES))
		return error_at(err, size, EINVAL, "only dwarf takes a size, of up to %d bytes", MAX_DWARF_BYTES);
	fixed->stack_bytes = fixed->stack == STACK_DWARF ? (uint32_t)round_up(bytes, 8) : 0;
	return 0;
}

static int command_branches(struct command_call *call, struct error *err)
{
	uint64_t *branches = &config_of(call)->fixed.branches;

	*branches = 0;
	if (!strcasecmp(call->arguments, "off"))
		return 0;
	for (char *word; (word = strsep(&call->arguments, ", "));) {
		int kind = *word ? parse_choice(word, branch_names, err) : 0;

		if (kind < 0)
			return kind;
		*branches |= *word ? branch_bits[kind] : 0;
	}
	return *branches ? 0 : error_at(err, ",", EINVAL, "the list names no kind of branch");
}

/* An event of the list by its name, else whatever the name resolves to. */
static int find_events(const struct command_call *call, const char *name, event_list *events, struct error *err)
{
	struct event *event = config_find_event(config_of(call), name);

	if (!event)
		return parse_events(call, name, events, err);
	if (!vec_push(events, (struct listed_event){ event, 0 }))
		return error_oom(err);
	event_get(event);
	return 0;
}

static int command_filter(struct command_call *call, struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	const char *name = event_take_word(&call->arguments);
	int result;

	if (!*call->arguments)
		return error_at(err, name, EINVAL, "usage: filter EVENT EXPR|off");
	result = find_events(call, name, &events, err);
	for (size_t i = 0; i < events.count && !result; i++)
		result = config_set_filter(config_of(call), events.items[i].event,
					   strcasecmp(call->arguments, "off") ? call->arguments : "", err);
	return result;
}

static int command_time(struct command_call *call, struct error *err)
{
	word_list words SCOPED(word_list_fini) = { 0 };

	if (event_split(call->arguments, &words, err))
		return error_result(err);
	if (!words.count)
		return error_at(err, call->arguments, EINVAL, "the list names nothing to time");
	vec_each(word, &words) {
		event_list events SCOPED(event_list_fini) = { 0 };

		if (timing_events(config_of(call), word->text, &events, err) ||
		    count_resolved(call, word->text, &events, err) ||
		    change_add_events(call->change, call->cpus, &events, err))
			return error_result(err);
	}
	return 0;
}

/* The arguments that are left are those after `longer`. */
static int set_slow_trigger(struct command_call *call, const char *name, struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	char *action = strrchr(call->arguments, ' ');
	struct trigger *trigger = &config_of(call)->trigger;
	uint64_t longer_ns;
	int choice;

	if (!action)
		return error_at(err, "longer", EINVAL, "usage: trigger uprobe:PATH:FUNCTION longer TIME stop|snapshot");
	*action++ = '\0';
	choice = parse_choice(action, trigger_names + 1, err);
	if (choice < 0 || parse_duration(trim(call->arguments), &longer_ns, err) ||
	    timing_probes(config_of(call), name, &events, err) || count_resolved(call, name, &events, err))
		return error_result(err);
	if (events.count != 2)
		return error_at(err, name, EINVAL, "a trigger takes one function");
	*trigger = (struct trigger){ .action = (enum trigger_action)(choice + 1),
				     .event = event_get(events.items[0].event),
				     .return_event = event_get(events.items[1].event),
				     .count = 1,
				     .longer_ns = longer_ns,
				     .serial = config_serial() };
	return 0;
}

static int command_trigger(struct command_call *call, struct error *err)
{
	event_list events SCOPED(event_list_fini) = { 0 };
	struct trigger *trigger = &config_of(call)->trigger;
	const char *name = event_take_word(&call->arguments), *second = take_word(&call->arguments);
	const char *action = *call->arguments ? call->arguments : second;
	uint64_t count = 1;
	int choice;

	trigger_clear(trigger);
	if (!strcasecmp(second, "longer"))
		return set_slow_trigger(call, name, err);
	if (!*second)
		return strcasecmp(name, "off") ? error_at(err, name, EINVAL, "say what to do: stop or snapshot") : 0;
	if (action != second && (!parse_u64(second, &count) || !count || count > INT64_MAX))
		return error_at(err, second, EINVAL, "the count must be a number from 1 to 2^63");
	choice = parse_choice(action, trigger_names + 1, err);
	if (choice < 0 || find_events(call, name, &events, err))
		return error_result(err);
	if (events.count != 1 || events.items[0].event->tracer || events.items[0].event->kind == EVENT_PACKAGE)
		return error_at(err, name, EINVAL, "a trigger takes one event, of a kind that can be sampled");
	*trigger = (struct trigger){ .action = (enum trigger_action)(choice + 1),
				     .event = event_get(events.items[0].event),
				     .count = count,
				     .serial = config_serial() };
	return 0;
}

static int set_duration(const char *text, uint64_t *ns, struct error *err)
{
	*ns = 0;
	if (!strcasecmp(text, "off"))
		return 0;
	if (parse_duration(text, ns, err))
		return error_result(err);
	return *ns < SHORTEST_INTERVAL_NS ? error_at(err, text, EINVAL, "the time must be at least 1ms") : 0;
}

static int command_interval(struct command_call *call, struct error *err)
{
	return set_duration(call->arguments, &config_of(call)->interval_ns, err);
}

static int command_window(struct command_call *call, struct error *err)
{
	return set_duration(call->arguments, &config_of(call)->window_ns, err);
}

static int command_spool(struct command_call *call, struct error *err)
{
	return spool_settings_parse(call->arguments, &config_of(call)->spool, err);
}

const struct command commands[] = {
	{ "events", "events [EVENTS]", command_events, true, MAY_TAKE_ARGUMENTS },
	{ "count", "count [EVENTS|topdown]", command_count, true, MAY_TAKE_ARGUMENTS },
	{ "sample", "sample EVENTS", command_sample, true, TAKES_ARGUMENTS },
	{ "add", "add EVENTS", command_add, true, TAKES_ARGUMENTS },
	{ "time", "time uprobe:PATH:FUNCTION|syscalls[:NAME]", command_time, true, TAKES_ARGUMENTS },
	{ "remove", "remove EVENTS", command_remove, true, TAKES_ARGUMENTS },
	{ "stop", "stop", command_stop, true, TAKES_NOTHING },
	{ "start", "start", command_start, true, TAKES_NOTHING },
	{ "flush", "flush", command_flush, true, TAKES_NOTHING },
	{ "reset", "reset", command_reset, true, TAKES_NOTHING },
	{ "clear", "clear", command_clear, false, TAKES_NOTHING },
	{ "mark", "mark TEXT", command_mark, false, TAKES_ARGUMENTS },
	{ "cpus", "cpus LIST|all|any", command_cpus, false, TAKES_ARGUMENTS },
	{ "target", TARGET_USAGE, command_target, false, TAKES_ARGUMENTS },
	{ "inherit", "inherit on|off", command_inherit, false, TAKES_ARGUMENTS },
	{ "onexec", "onexec on|off", command_onexec, false, TAKES_ARGUMENTS },
	{ "levels", "levels user|kernel|both|auto", command_levels, false, TAKES_ARGUMENTS },
	{ "mode", "mode stream|overwrite", command_mode, false, TAKES_ARGUMENTS },
	{ "ring", "ring SIZE|auto", command_ring, false, TAKES_ARGUMENTS },
	{ "aux", "aux SIZE|auto", command_aux, false, TAKES_ARGUMENTS },
	{ "backlog", "backlog SIZE|auto", command_backlog, false, TAKES_ARGUMENTS },
	{ "stack", "stack off|fp|dwarf[,BYTES]|lbr", command_stack, false, TAKES_ARGUMENTS },
	{ "branches", "branches off|any|call|return|cond|indirect[,...]", command_branches, false, TAKES_ARGUMENTS },
	{ "filter", "filter EVENT EXPR|off", command_filter, false, TAKES_ARGUMENTS },
	{ "trigger", "trigger EVENT [COUNT|longer TIME] stop|snapshot, trigger off", command_trigger, false,
	  TAKES_ARGUMENTS },
	{ "interval", "interval TIME|off", command_interval, false, TAKES_ARGUMENTS },
	{ "window", "window TIME|off", command_window, false, TAKES_ARGUMENTS },
	{ "spool", "spool NAME [size=SIZE] [keep=N] [zstd], spool off", command_spool, false, TAKES_ARGUMENTS },
	{ 0 },
};
