/*
 * `time`, `durations`, and the trigger on a slow call. A sleep gives a lower bound, and the program's clock an upper
 * one.
 */
#include "tests/mount/pt.h"

#include <sys/wait.h>

#define MS 1000000L
#define PROBE "uprobe:$TMP/slow:request"

/* A probe patches every process that runs the file, so it goes on a copy that only this test can see. */
static void copy_program(void)
{
	if (!exists("/sys/bus/event_source/devices/uprobe"))
		skip("the kernel has no uprobes");
	sh("test -e $TMP/slow || cp \"$TOOLS/slow-calls\" $TMP/slow");
}

static struct job *start_paused(const char *steps)
{
	copy_program();
	struct job *job = job_start("exec $TMP/slow %s", steps);

	workload_await(job, 1);
	return job;
}

static long timed(const char *field)
{
	return to_number(cell("durations", "request", field));
}

MountTest(durations, known_sleeps_give_every_column)
{
	copy_program();
	control("time " PROBE);
	char **slowest =
		split(sh("$TMP/slow sleep=1 sleep=40 sleep=2 | awk '{ print $3 - $2, $0 }' | sort -rn"), " \n");

	control("stop");
	assert_number(timed("calls"), ==, 3);
	assert_number(timed("min_ns"), >=, MS);
	assert_number(timed("max_ns"), >=, 40 * MS);
	assert_number(timed("max_ns"), <=, to_number(slowest[0]));
	assert_number(timed("p99_ns"), ==, timed("max_ns"));
	assert_number(timed("max_tid"), ==, to_number(slowest[1]));
	/* perf gives the same samples' times, from which the total and the median follow. */
	char **theirs = split(sh("perf script -i - --ns -F time < perf.data | tr -d ' .:' | xargs -n 2 | "
				 "while read -r a b; do echo $((10#$b - 10#$a)) $((10#$b)); done | sort -n"),
			      " \n");

	assert_number(timed("total_ns"), ==, to_number(theirs[0]) + to_number(theirs[2]) + to_number(theirs[4]));
	assert_number(labs(timed("p50_ns") - to_number(theirs[2])), <=, to_number(theirs[2]) / 256);
	assert_number(timed("max_time_ns"), ==, to_number(theirs[5]));
	assert_lacks(slurp("durations"), "#");
	sh("mkdir snapshots/a; cp snapshots/a/perf.data $TMP/run.data");
	char *live = slurp("durations");

	unmount();
	mount_recording("ro");
	assert_same(slurp("durations"), live);
}

MountTest(durations, recursion_longjmp_and_threads_that_move_are_paired)
{
	copy_program();
	control("stack dwarf,64; time " PROBE);
	sh("$TMP/slow nest=10");
	control("flush");
	assert_number(timed("calls"), ==, 3);
	assert_number(timed("min_ns"), >=, 10 * MS);
	assert_number(timed("p50_ns"), >=, 19 * MS);
	assert_number(timed("max_ns"), >=, timed("min_ns") + 20 * MS);
	control("reset");
	sh("$TMP/slow roam=10");
	control("flush");
	assert_number(timed("calls"), ==, 4);
	assert_number(timed("min_ns"), >=, 10 * MS);
	control("reset");
	char **own = split(sh("$TMP/slow jump=30 sleep=1"), " \n");

	control("flush");
	assert_number(timed("calls"), ==, 1);
	assert_number(timed("max_ns"), <=, to_number(own[2]) - to_number(own[1]));
}

/* Linux may swap the events of a target's children, and one that exits then takes the other's probe with it. */
MountTest(durations, children_that_exit_take_no_calls_from_their_siblings)
{
	struct job *job = start_paused("cpu=0 wait brood=12 wait fork brood=12 wait");

	control("target pid %d; time " PROBE, job->pid);
	workload_step(job);
	control("flush");
	assert_number(timed("calls"), ==, 390);
	if (to_number(sh("uname -r | awk -F . '{ print $1 * 100 + $2 }'")) < 612)
		return;
	workload_step(job);
	control("flush");
	assert_number(timed("calls"), ==, 2 * 390);
}

MountTest(durations, siblings_keep_their_calls_when_another_cpu_loses_its_probes)
{
	struct job *job = start_paused("cpu=1 wait brood=12 wait");

	control("target pid %d; time " PROBE, job->pid);
	control("cpu0: events page-faults");
	workload_step(job);
	control("flush");
	assert_number(timed("calls"), ==, 390);
}

/* The ring of CPU 0 fills inside one call, and so loses its return and the entry of the next, which ends on CPU 1. */
MountTest(durations, a_lost_return_and_entry_do_not_join_two_calls)
{
	struct job *job = start_paused("cpu=0 wait flood=300 idle=50 leave=1 wait sleep=1");

	control("target pid %d; ring 4K; time " PROBE, job->pid);
	kill(daemon_pid(), SIGSTOP);
	waitid(P_PID, (id_t)daemon_pid(), &(siginfo_t){ 0 }, WSTOPPED);
	workload_step(job);
	kill(daemon_pid(), SIGCONT);
	control("stop");
	assert_number(number("stats", "lost_records"), >, 0);
	assert_has(slurp("durations"), "left out 1 calls");
	assert_number(to_number(sh("awk '$1 == \"request\" { print $2 }' durations")), ==,
		      (number("cpu0/stats", "samples") - 1) / 2);
}

MountTest(durations, percentiles_of_many_calls_are_close_to_those_of_the_samples)
{
	copy_program();
	control("time " PROBE);
	sh("$TMP/slow quick=1000");
	control("stop");
	char **sorted = split(
		sh("sed 1d samples | cut -f 1 | paste - - | while read -r a b; do echo $((b - a)); done | sort -n"),
		"\n");

	assert_number(length_of(sorted), ==, 1000);
	assert_number(timed("min_ns"), ==, to_number(sorted[0]));
	assert_number(labs(timed("p50_ns") - to_number(sorted[499])), <=, to_number(sorted[499]) / 256);
	assert_number(labs(timed("p99_ns") - to_number(sorted[989])), <=, to_number(sorted[989]) / 256);
}

/* The first call's return and the second's entry are on CPU 1, whose backlog has since dropped them. */
MountTest(durations, a_backlog_that_has_wrapped_does_not_join_two_calls)
{
	copy_program();
	control("mode overwrite; backlog 1M; time " PROBE);
	sh("$TMP/slow cpu=0 leave=1 leave=0 cpu=1 quick=12000");
	sh("mkdir snapshots/a");
	assert_has(slurp("snapshots/a/durations"), "left out 1 calls");
}

MountTest(durations, a_stop_does_not_join_two_calls)
{
	struct job *job = start_paused("wait hold hold wait");

	control("target pid %d; time syscalls:read", job->pid);
	workload_step(job);
	job_await_call(job, SYS_read);
	control("stop");
	workload_step(job);
	job_await_call(job, SYS_read);
	control("start");
	workload_step(job);
	control("stop");
	assert_has(slurp("durations"), "left out 1 calls");
	assert_lacks(slurp("durations"), "syscalls:read");
}

MountTest(durations, system_calls_have_their_names_and_count_once)
{
	/* The second is added to the first, so each sleep is then recorded twice. */
	for (char **what = split("syscalls syscalls:clock_nanosleep", " "); *what; what++) {
		struct job *job = start_paused("wait idle=5 idle=20 wait");

		control("target pid %d; time %s", job->pid, *what);
		workload_step(job);
		control("flush");
		assert_same(cell("durations", "syscalls:clock_nanosleep", "calls"), "2");
		assert_number(to_number(cell("durations", "syscalls:clock_nanosleep", "max_ns")), >=, 20 * MS);
	}
}

static char *calls_where(const char *conditions)
{
	return sh("sed 1d where/%s/durations | cut -f 1,2 | sort | xargs", conditions);
}

MountTest(durations, every_condition_selects_calls)
{
	copy_program();
	sh("ln -s slow $TMP/other; echo \"target self; stack dwarf; sample cpu-clock;"
	   "time " PROBE ",syscalls:sys_enter_clock_nanosleep\" > control;"
	   "$TMP/slow cpu=0 sleep=1 quick=2 idle=1; $TMP/other cpu=1 quick=4; echo stop > control");
	assert_same(calls_where("from=0"), "request 7 syscalls:clock_nanosleep 2\n");
	assert_same(calls_where("comm=other"), "request 4\n");
	assert_same(calls_where("cpu=0"), "request 3 syscalls:clock_nanosleep 2\n");
	assert_same(calls_where("event=syscalls:sys_enter_clock_nanosleep"), "syscalls:clock_nanosleep 2\n");
	assert_same(calls_where("event=cpu-clock"), "\n");
	assert_same(calls_where("symbol=request"), "request 7 syscalls:clock_nanosleep 1\n");
	assert_same(calls_where("symbol=absent"), "\n");
}

MountTest(durations, control_reads_back_and_bad_forms_are_refused)
{
	copy_program();
	control("target self; time " PROBE "; time " PROBE "; trigger " PROBE " LONGER 1.5s snapshot");
	char *saved = slurp("control");

	assert_number(occurrences(saved, "uretprobe:"), ==, 1);
	assert_has(saved, "trigger " PROBE " longer 1500ms snapshot\n");
	control("%s", saved);
	assert_same(slurp("control"), saved);
	for (char **bad =
		     split("time cycles|time syscalls:|time syscalls:no_such|time " PROBE "+4|time uprobe:$TMP/slow|"
			   "trigger cs longer 1ms stop|trigger " PROBE " longer stop|trigger " PROBE " longer 1ms|"
			   "trigger " PROBE " longer soon stop",
			   "|");
	     *bad; bad++)
		refused(EINVAL, "%s", *bad);
	assert_same(slurp("control"), saved);
}

EngineTest(durations, a_trigger_catches_the_one_slow_call)
{
	/* Before it, only a wrong pairing would make a call that is long enough. */
	struct job *job = start_paused("wait quick=200 jump=400 quick=1 wait roam=400 wait");

	control("target pid %d; mode overwrite; time " PROBE "; trigger " PROBE " longer 399ms snapshot", job->pid);
	workload_step(job);
	assert_number(number("status", "triggered"), ==, 0);
	workload_step(job);
	const char *notice = sh("grep -m 1 duration_ns notices");

	assert_number(to_number(cell("snapshots/trigger-1/durations", "request", "calls")), >=, 202);
	assert_number(to_number(cell("snapshots/trigger-1/durations", "request", "max_ns")), >=, 400 * MS);
	assert_has(notice, PROBE " snapshot cpu=1 count=1 delay_ns=");
}

MountTest(durations, a_trigger_that_fell_behind_says_so_and_joins_no_calls)
{
	struct job *job = start_paused("cpu=0 wait hold flood=7000 idle=300 leave=1 wait sleep=300 wait");

	control("target pid %d; cs; trigger " PROBE " longer 299ms stop", job->pid);
	workload_step(job);
	kill(daemon_pid(), SIGSTOP);
	waitid(P_PID, (id_t)daemon_pid(), &(siginfo_t){ 0 }, WSTOPPED);
	workload_step(job);
	kill(daemon_pid(), SIGCONT);
	assert_has(sh("grep -m 1 -e warning -e trigger notices"), "may miss a slow one");
	assert_same(value("status", "state"), "running");
	workload_step(job);
	eventually(state_is("status", "stopped"));
	assert_has(sh("grep -m 1 duration_ns notices"), text(" tid=%d ", job->pid));
}
