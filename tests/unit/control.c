/* The control language, as far as the configuration. */
#include "tests/unit/machines.h"

#include <unistd.h>

static const char *const per_cpu_commands[] = {
	"cycles",
	"events instructions:u,cpu-clock/freq=99/",
	"sample sched:*",
	"sample {cycles,instructions}",
	"add page-faults",
	"add {branches,r01c2}:k",
	"add cpu/event=0x3c,name=x/",
	"add intel_pt/cyc=1/u",
	"add cycles",
	"remove cycles",
	"remove page-faults",
	"remove sched:*",
	"remove x",
	"stop",
	"start",
	"reset",
};

static const char *const settings[] = {
	"clear",
	"cpus 1-2",
	"cpus all",
	"target all",
	"target pid $PID",
	"target tid $PID",
	"inherit off",
	"onexec on",
	"levels user",
	"levels auto",
	"mode overwrite",
	"ring 100K",
	"aux 1.5M",
	"backlog 1000000",
	"ring auto",
	"stack dwarf,100",
	"stack lbr",
	"stack off",
	"branches call,indirect",
	"branches off",
	"interval 1.5s",
	"interval off",
	"filter sched:sched_switch prev_comm == \"a;b#c\"",
	"filter sched:* off",
	"filter intel_pt filter 0x1000/0x20",
	"trigger irq:softirq 5 snapshot",
	"trigger cycles stop",
	"trigger off",
};

static char *random_command(void)
{
	if (!random_below(3))
		return expand(random_of(settings));
	return text("%s%s", random_below(2) ? text("cpu%d: ", (int)random_below(4)) : "", random_of(per_cpu_commands));
}

static void describe_cpu(const struct config *config, int cpu, struct buf *out)
{
	uint64_t group = 0;
	bool any = false;

	vec_each(entry, &config->entries) {
		if (!cpuset_has(&entry->cpus, cpu))
			continue;
		buf_printf(out, " %s%s%s",
			   !entry->group           ? ""
			   : entry->group == group ? "+"
						   : "{",
			   entry->event->text, entry->sampled ? "!" : "");
		group = entry->group;
		any = true;
	}
	buf_str(out,
		any && cpuset_has(&config->fixed.cpus, cpu) && cpuset_has(&config->stopped, cpu) ? " stopped\n" : "\n");
}

/* All that decides what runs, worked out without the printer under test. */
static char *meaning(const struct config *config)
{
	struct buf out = { 0 };

	for (int cpu = 0; cpu < 4; cpu++)
		describe_cpu(config, cpu, &out);
	vec_each(filter, &config->filters)
		buf_printf(&out, "%s: %s\n", filter->event->text, filter->kernel_text);
	buf_printf(&out, "%d %zu %u %" PRIu64 " %" PRIu64 " %d %" PRIu64 " %s", config->target.kind,
		   config->target.count, config->levels, config->backlog_bytes, config->interval_ns,
		   config->trigger.action, config->trigger.count,
		   config->trigger.event ? config->trigger.event->text : "");
	return buf_kept(&out);
}

static void assert_clones(const struct config *config, const char *history)
{
	struct config clone SCOPED(config_fini);
	struct error err;
	SCOPED_BUF(printed);

	config_init(&clone);
	config_print(config, ALL_CPUS, &printed);
	check(!configure(&clone, buf_text(&printed), &err), "after %s\n%s\n%s", history, buf_text(&printed), err.text);
	check(!strcmp(meaning(&clone), meaning(config)) && !memcmp(&clone.fixed, &config->fixed, sizeof(clone.fixed)),
	      "after %s\n%s\nmeans\n%s\nand not\n%s", history, buf_text(&printed), meaning(&clone), meaning(config));
}

UnitTest(control, what_is_read_back_recreates_the_configuration)
{
	intel_machine();
	setenv("PID", text("%d", getpid()), 1);
	for (int round = 0; round < 150; round++) {
		struct config config SCOPED(config_fini);
		const char *history = "";
		struct error err;

		config_init(&config);
		for (int step = 0; step < 10; step++) {
			const char *command = random_command();

			if (configure(&config, command, &err)) {
				check(strstr(command, "remove") || strstr(command, "start"), "%s: %s", command,
				      err.text);
				continue;
			}
			history = text("%s%s; ", history, command);
			assert_clones(&config, history);
		}
	}
}

UnitTest(control, a_command_with_a_typo_is_taken_or_refused_with_a_reason)
{
	static const char typos[] = " ,;:/{}=#\"*-.0x@\n\xff";

	intel_machine();
	setenv("PID", "0", 1);
	for (int i = 0; i < 400; i++) {
		struct config config SCOPED(config_fini);
		char *command = random_command();
		struct error err = { 0 };
		int result;

		command[random_below(strlen(command))] = random_of(typos);
		config_init(&config);
		result = configure(&config, command, &err);
		check(!result || (result == -err.code && *err.text), "'%s' gives %d and no reason", command, result);
	}
}

UnitTest(control, case_comments_and_pasted_spaces_change_nothing)
{
	const char *plain;

	intel_machine();
	plain = meaning(&plan("levels user; cycles; cpu1: stop")->config);
	assert_same(
		meaning(&plan("\xef\xbb\xbfLEVELS\xc2\xa0User # note; clear\r\n\tEvents cycles;;CPU1 : Stop")->config),
		plain);
}

UnitTest(control, a_filter_on_the_triggers_event_reopens_it)
{
	struct config before SCOPED(config_fini), *config;
	struct error err;

	intel_machine();
	config = &plan("cycles; trigger sched:sched_switch stop")->config;
	config_copy(&before, config);
	assert_number(configure(config, "filter sched:sched_switch prev_pid == 1", &err), ==, 0);
	check(!config_same_events(&before, config), "the trigger would go on without its filter");
}
