/* A configuration as the commands that recreate it. */
#include "config.h"
#include "machine.h"

#include <inttypes.h>

const char *const run_state_names[] = { "idle", "running", "stopped", "offline" };
const char *const stack_names[] = { "off", "fp", "dwarf", "lbr", NULL };
const char *const levels_names[] = { "auto", "user", "kernel", "both", NULL };
const char *const mode_names[] = { "stream", "overwrite", NULL };
const char *const switch_names[] = { "off", "on", NULL };
const char *const trigger_names[] = { "off", "stop", "snapshot", NULL };

const char *const branch_names[] = { "any", "call", "return", "cond", "indirect", NULL };

const uint64_t branch_bits[] = {
	PERF_SAMPLE_BRANCH_ANY,
	PERF_SAMPLE_BRANCH_ANY_CALL,
	PERF_SAMPLE_BRANCH_ANY_RETURN,
	PERF_SAMPLE_BRANCH_COND,
	PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_IND_JUMP,
};

/* Escapes what would end the command, and the first bytes of the odd spaces that a script is cleaned of. */
static void print_comm(const char *name, struct buf *out)
{
	size_t length = strlen(name);
	const char *quote = name[0] == ' ' || name[length - 1] == ' ' ? "\"" : "";

	buf_printf(out, "comm %s", quote);
	buf_escaped(out, name, length, ";#\"\xc2\xe2\xef");
	buf_str(out, quote);
}

void target_print(const struct target *target, struct buf *out)
{
	if (target->kind == TARGET_ALL)
		buf_str(out, "all");
	else if (target->kind == TARGET_CGROUP)
		buf_printf(out, strpbrk(target->name, ";#") ? "cgroup \"%s\"" : "cgroup %s", target->name);
	else if (target->kind == TARGET_COMM)
		print_comm(target->name, out);
	else
		buf_str(out, target->kind == TARGET_PID ? "pid" : target->kind == TARGET_TID ? "tid" : "tree");
	for (size_t i = 0; i < target->count; i++)
		buf_printf(out, "%c%d", i ? ',' : ' ', target->ids[i]);
}

static void print_size(struct buf *out, const char *verb, uint64_t bytes)
{
	if (bytes)
		buf_printf(out, "%s %s\n", verb, size_text(bytes).text);
}

static void print_sampling(const struct fixed_settings *fixed, struct buf *out)
{
	char separator = ' ';

	buf_printf(out, "stack %s", stack_names[fixed->stack]);
	if (fixed->stack == STACK_DWARF)
		buf_printf(out, ",%u", fixed->stack_bytes);
	buf_str(out, fixed->branches ? "\nbranches" : "");
	for (size_t i = 0; branch_names[i]; i++) {
		if (fixed->branches & branch_bits[i]) {
			buf_printf(out, "%c%s", separator, branch_names[i]);
			separator = ',';
		}
	}
	buf_char(out, '\n');
}

static void print_spool(const struct spool_settings *spool, struct buf *out)
{
	if (!spool->name[0])
		return;
	buf_printf(out, "spool %s", spool->name);
	if (spool->size_bytes)
		buf_printf(out, " size=%s", size_text(spool->size_bytes).text);
	if (spool->keep)
		buf_printf(out, " keep=%" PRIu64, spool->keep);
	buf_str(out, spool->zstd ? " zstd\n" : "\n");
}

static void print_settings(const struct config *config, struct buf *out)
{
	const struct fixed_settings *fixed = &config->fixed;

	buf_str(out, "clear\ncpus ");
	if (fixed->any_cpu)
		buf_str(out, "any");
	else if (cpuset_count(&fixed->cpus) == MAX_CPUS)
		buf_str(out, "all");
	else
		cpuset_print(&fixed->cpus, out);
	buf_str(out, "\ntarget ");
	target_print(&config->target, out);
	buf_printf(out, "\ninherit %s\nonexec %s\nmode %s\n", switch_names[fixed->inherit], switch_names[fixed->onexec],
		   mode_names[fixed->overwrite]);
	if (config->levels)
		buf_printf(out, "levels %s\n", levels_names[config->levels]);
	print_size(out, "ring", fixed->ring_bytes);
	print_size(out, "aux", fixed->aux_bytes);
	print_size(out, "backlog", config->backlog_bytes);
	print_sampling(fixed, out);
	if (config->interval_ns)
		buf_printf(out, "interval %s\n", duration_text(config->interval_ns).text);
	if (config->window_ns)
		buf_printf(out, "window %s\n", duration_text(config->window_ns).text);
	print_spool(&config->spool, out);
	vec_each(filter, &config->filters)
		buf_printf(out, "filter %s %s\n", filter->event->text, filter->text);
}

/* CPU -1 stands for the list that was given for all. */
static bool listed(const struct entry *entry, int cpu)
{
	return cpu < 0 ? entry->shared : cpuset_has(&entry->cpus, cpu);
}

/* Those from `sample` come first in any list, since that command replaces it. */
static void print_list(const struct config *config, int cpu, const char *prefix, const char *verb, struct buf *out)
{
	const struct entry *previous = NULL;

	vec_each(entry, &config->entries) {
		bool opens_group = entry->group && (!previous || previous->group != entry->group);

		if (!listed(entry, cpu))
			continue;
		if (previous && previous->group && previous->group != entry->group)
			buf_char(out, '}');
		if (!previous)
			buf_printf(out, "%s%s ", prefix, verb ? verb : entry->sampled ? "sample" : "events");
		else if (!verb && previous->sampled != entry->sampled)
			buf_printf(out, "; %sadd ", prefix);
		else
			buf_char(out, ',');
		buf_printf(out, "%s%s", opens_group ? "{" : "", entry->event->text);
		previous = entry;
	}
	if (previous && previous->group)
		buf_char(out, '}');
}

static bool has_own_list(const struct config *config, int cpu)
{
	vec_each(entry, &config->entries)
		if (listed(entry, cpu) != entry->shared)
			return true;
	return false;
}

/* On the same line as the events, so that a copy made line by line never runs before it stops. */
static void end_list(struct buf *out, size_t start, const char *prefix, bool stopped)
{
	if (out->size > start)
		buf_printf(out, stopped ? "; %sstop\n" : "\n", prefix);
}

static void print_cpu(const struct config *config, int cpu, bool all_stopped, struct buf *out)
{
	bool stopped = cpuset_has(&config->stopped, cpu);
	size_t start = out->size;
	SCOPED_BUF(prefix);

	buf_printf(&prefix, "cpu%d: ", cpu);
	if (!has_own_list(config, cpu)) {
		if (stopped && !all_stopped)
			buf_printf(out, "%sstop\n", buf_text(&prefix));
		return;
	}
	print_list(config, cpu, buf_text(&prefix), NULL, out);
	if (out->size == start)
		print_list(config, -1, buf_text(&prefix), "remove", out);
	end_list(out, start, buf_text(&prefix), stopped);
}

void config_print(const struct config *config, int cpu, struct buf *out)
{
	struct cpuset known, running;
	size_t start;

	if (cpu < 0)
		print_settings(config, out);
	machine_known_cpus(&known);
	config_active_cpus(config, &known, &running);
	cpuset_minus(&running, &config->stopped);
	start = out->size;
	print_list(config, cpu, "", NULL, out);
	end_list(out, start, "", cpu < 0 ? !cpuset_count(&running) : cpuset_has(&config->stopped, cpu));
	if (cpu >= 0)
		return;
	cpuset_each(each, &known)
		if (config->entries.count)
			print_cpu(config, each, !cpuset_count(&running), out);
	if (config->trigger.action && config->trigger.return_event)
		buf_printf(out, "trigger %.*s longer %s %s\n", (int)event_probe_length(config->trigger.event->text),
			   config->trigger.event->text, duration_text(config->trigger.longer_ns).text,
			   trigger_names[config->trigger.action]);
	else if (config->trigger.action)
		buf_printf(out, "trigger %s %" PRIu64 " %s\n", config->trigger.event->text, config->trigger.count,
			   trigger_names[config->trigger.action]);
}
