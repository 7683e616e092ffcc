/* Each call that a change makes is failed in turn. The old configuration must run on, and nothing may leak. */
#include "tests/support/rig.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/faults/daemon.h"
#include "tests/tools/rare_calls.h"

#define SMALL "ring 64K; backlog 1M; "

static const char *const kind_names[] = { "perf_event_open", "mmap", "allocation" };
static struct faults *faults;

struct trial {
	const char *old, *change;
	const char *control, *changed; /* as the old configuration reads, and the new */
	long calls;
	long descriptors, blocks, mapped;
};

static long descriptors(void)
{
	DIR *list = opendir(text("/proc/%d/fd", daemon_pid()));
	long count = 0;

	check(list, "the daemon has gone");
	while (readdir(list))
		count++;
	closedir(list);
	return count;
}

static void call_once(struct trial *trial)
{
	for (size_t i = 0; i < RARE_CALLS; i++)
		if (!strcmp(rare_calls[i].name, expand("$RARE_CALL")))
			syscall(rare_calls[i].number, trial->calls++, 0L, 0L);
}

static void restore(struct trial *trial)
{
	control("clear; " SMALL "%s", trial->old);
	trial->control = slurp("control");
	trial->calls = 0;
}

/* Refusals and whatever is cached on first use are not leaks, so the measure is taken after both. */
static void warm_up(struct trial *trial)
{
	for (int i = 0; i < 40; i++)
		refused(EINVAL, "no-such-event");
	restore(trial);
	control("%s", trial->change);
	trial->changed = slurp("control");
	control("clear");
	/* Closing goes on in the background. */
	for (int calm = 0; calm < 20; usleep(5000)) {
		calm = trial->descriptors == descriptors() && trial->blocks == faults->blocks ? calm + 1 : 0;
		trial->descriptors = descriptors();
		trial->blocks = faults->blocks;
		trial->mapped = faults->mapped;
	}
}

static void assert_nothing_leaked(const struct trial *trial, const char *fault)
{
	control("clear");
	for (int64_t since_ns = monotonic_ns();
	     descriptors() > trial->descriptors || faults->blocks > trial->blocks || faults->mapped > trial->mapped;)
		check(nap(since_ns), "%s leaks %ld descriptors, %ld blocks and %ld mapped bytes", fault,
		      descriptors() - trial->descriptors, faults->blocks - trial->blocks,
		      faults->mapped - trial->mapped);
}

static void assert_old_runs_on(struct trial *trial, const char *fault)
{
	const char *now = slurp("control");

	check(!strcmp(now, trial->control), "%s changed control to:\n%s", fault, now);
	call_once(trial);
	control("stop");
	long counted = count("counters", "$HIT"), sampled = number("stats", "samples");

	check(counted == trial->calls && sampled == counted, "after %s, %ld of %ld calls are counted and %ld sampled",
	      fault, counted, trial->calls, sampled);
}

/* False if the change made fewer calls than that. */
static bool fail_call(struct trial *trial, enum fault kind, long which, long *refusals)
{
	const char *fault = text("failing %s %ld", kind_names[kind], which);

	restore(trial);
	call_once(trial);
	int fd = open_file("control", O_WRONLY);

	faults->kind = kind;
	faults->countdown = which;
	int error = write_errno(fd, text("%s\n", trial->change));
	bool injected = !faults->countdown;

	faults->countdown = 0;
	close(fd);
	check(!error || (injected && error == ENOMEM), "%s gave %s:\n%s", fault, strerrorname_np(error),
	      error == ENOTCONN || error == ECONNABORTED ? "" : sh("tail -n 4 error_log"));
	if (error)
		assert_old_runs_on(trial, fault);
	else
		assert_same(slurp("control"), trial->changed);
	*refusals += !!error;
	assert_nothing_leaked(trial, fault);
	return injected;
}

static void fail_each_call(const char *old, const char *change)
{
	struct trial trial = { .old = old, .change = change };
	long injected[FAULT_KINDS] = { 0 }, refusals = 0;

	sh("mkdir spool");
	faults = mount_faulty("spool=$TMP/spool");
	/* The kernel is slow to close a tracepoint's last event. */
	control_at(instance_new("holder"), "$HIT,$EXIT");
	warm_up(&trial);
	for (int kind = 0; kind < FAULT_KINDS; kind++)
		while (fail_call(&trial, kind, injected[kind] + 1, &refusals))
			injected[kind]++;
	assert_number(injected[FAULT_OPEN], >, 0);
	assert_number(refusals, >, 0);
	fprintf(stderr, "%s: failed %ld opens, %ld mappings and %ld allocations; %ld refusals\n",
		criterion_current_test->name, injected[FAULT_OPEN], injected[FAULT_MAP], injected[FAULT_ALLOCATION],
		refusals);
}

/* Following only this thread keeps other programs' sideband out of the measure. */
static char *sampling(const char *more)
{
	return text("target tid %d; inherit off; sample $HIT%s", gettid(), more);
}

UnmountedTest(faults, in_new_counters_do_no_harm)
{
	fail_each_call(sampling(""), "target all; events {task-clock,page-faults},$EXIT");
}

UnmountedTest(faults, in_new_sampling_do_no_harm)
{
	fail_each_call(sampling(""), "ring 128K; sample $EXIT; filter $EXIT ret == 0; interval 1s");
}

UnmountedTest(faults, in_attaching_to_a_process_do_no_harm)
{
	struct job *target = workload_paused("threads=2 wait");

	workload_await(target, 1);
	fail_each_call(sampling(""), text("inherit on; target pid %d; stack fp; sample cpu-clock", target->pid));
}

UnmountedTest(faults, in_replacing_a_breakpoint_do_no_harm)
{
	static long unwritten[2];

	if (!exists("/sys/bus/event_source/devices/breakpoint"))
		skip("it needs hardware breakpoints");
	fail_each_call(sampling(text(",mem:%p:w", (void *)&unwritten[0])),
		       text("sample $HIT,mem:%p:w", (void *)&unwritten[1]));
}

UnmountedTest(faults, in_adding_an_event_do_no_harm)
{
	fail_each_call(sampling(""), "add $EXIT,cpu-clock/freq=99/");
}

UnmountedTest(faults, in_arming_a_trigger_do_no_harm)
{
	fail_each_call(sampling(""), "trigger $EXIT 1000 snapshot");
}

UnmountedTest(faults, in_starting_a_spool_do_no_harm)
{
	fail_each_call(sampling(""), "sample $EXIT; spool kept size=1M keep=2 zstd");
}
