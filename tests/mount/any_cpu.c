/* `count`, and `cpus any`, which counts a target with one event for each thread. */
#include "tests/support/rig.h"

MountTest(any_cpu, count_is_the_default_set_without_a_profile)
{
	control("count");
	workload("forks=1");
	assert_number(count("counters", "page-faults"), >, 0);
	assert_number(count("counters", "cpu-clock"), >, 0);
	assert_number(number("stats", "data_size"), ==, 0);
	control("COUNT $HIT,; cpu0: count $EXIT");
	workload("cpu=0 calls=3");
	assert_number(count("counters", "$HIT"), ==, 0);
	assert_number(count("counters", "$EXIT"), ==, 3);
	assert_has(refused(EINVAL, "count topdown,cycles"), "count topdown; add");
}

MountTest(any_cpu, threads_and_children_are_counted_exactly_with_one_event_each)
{
	struct job *target = workload_paused("threads=2 wait cpu=0 calls=5 cpu=1 calls=7");
	long before;

	workload_await(target, 1);
	control("cpus any; target pid %d; count $HIT", target->pid);
	before = daemon_events();
	control("add {$EXIT,page-faults}");
	assert_number(daemon_events() - before, ==, 2 * to_number(sh("ls /proc/%d/task | wc -l", target->pid)));
	job_finish(target);
	eventually(state_is("status", "stopped"));
	assert_number(count("counters", "$HIT"), ==, 24);
	assert_number(count("counters", "$EXIT"), ==, 24);
	sh("tracefs-run -m $MNT -o $TMP/run -c \"cpus any; count $HIT\" workload forks=2 threads=2 calls=25");
	assert_number(count("$TMP/run", "$HIT"), ==, 100);
}

MountTest(any_cpu, no_file_gives_the_counts_to_a_cpu)
{
	struct job *target = workload_paused("wait cpu=0 calls=5 cpu=1 calls=7");

	control("cpus any; target pid %d; interval 1h; count $HIT", target->pid);
	job_finish(target);
	eventually(state_is("status", "stopped"));
	sh("mkdir snapshots/s");
	assert_number(count("snapshots/s/counters", "$HIT"), ==, 12);
	assert_same(cell("cpu0/counters", "$HIT", "value"), "-");
	assert_same(cell("snapshots/s/cpu0/counters", "$HIT", "value"), "-");
	assert_same(sh("tail -n +2 snapshots/s/intervals | cut -f 2-4"), "-\t$HIT\t12\n");
	assert_same(sh("grep ^tracefs_event_total metrics.prom"),
		    "tracefs_event_total{set=\"default\",cpu=\"any\",event=\"$HIT\"} 12\n");
}

MountTest(any_cpu, totals_follow_stop_start_reset_and_a_reopening_and_a_trigger_fires)
{
	struct job *target =
		workload_paused("cpu=1 wait calls=1 wait calls=2 wait calls=4 wait calls=8 wait calls=16 wait");

	control("cpus any; target pid %d; count $HIT", target->pid);
	workload_step(target);
	control("reset");
	workload_step(target);
	control("stop");
	workload_step(target);
	control("levels kernel; start");
	workload_step(target);
	assert_number(count("counters", "$HIT"), ==, 10);
	control("trigger $EXIT 16 stop");
	workload_step(target);
	eventually(state_is("status", "stopped"));
	assert_number(count("counters", "$HIT"), ==, 26);
}

MountTest(any_cpu, the_control_text_replays_line_by_line)
{
	const char *copy = instance_new("copy");

	control("cpus any; target pid %d; count; stop", getpid());
	assert_has(slurp("control"), "\ncpus any\n");
	sh("while read -r line; do echo \"$line\" > %s || exit; done < control", copy);
	assert_same(slurp(copy), slurp("control"));
	control("cpus all");
	assert_has(slurp("control"), "\ncpus all\n");
}

MountTest(any_cpu, what_needs_a_cpu_is_refused_with_the_reason)
{
	assert_has(refused(EINVAL, "cpus any; count"), "needs target pid, tid");
	control("target pid %d", getpid());
	assert_has(refused(EINVAL, "cpus any; events"), "write `count`");
	assert_has(refused(EINVAL, "cpus any; sample $HIT"), "only counts");
	assert_has(refused(EINVAL, "cpu0: count; cpus any"), "one list for all CPUs");
	assert_has(refused(EINVAL, "count; cpu0: stop; cpus any"), "only some CPUs stopped");
	control("cpus any; count");
	assert_has(refused(EINVAL, "cpu0: reset"), "cpus any");
	assert_has(refused_at("cpu0/control", EINVAL, "stop"), "cpus any");
	assert_has(refused(EINVAL, "target all"), "needs target pid, tid");
	assert_same(value("status", "state"), "running");
}
