/* What each command of `control` does to the events and their totals. */
#include "tests/support/rig.h"

MountTest(commands, events_replace_the_set_and_begin_at_zero)
{
	control("$HIT,$EXIT");
	workload("calls=10");
	control("events $HIT");
	workload("calls=3");
	assert_number(length_of(column("counters", "event")), ==, 1);
	assert_number(count("counters", "$HIT"), ==, 3);
	control("events $HIT");
	assert_number(count("counters", "$HIT"), ==, 0);
}

MountTest(commands, the_default_set_counts_and_profiles_with_stacks)
{
	struct job *target = workload_paused("wait hot=300");

	control("target pid %d; events", target->pid);
	job_finish(target);
	control("stop");
	assert_has(slurp("counters"), "page-faults");
	assert_has(perf_script("perf.data", "ip,sym"), "hot_loop");
	assert_has(perf_script("perf.data", "ip,sym"), "walk_steps");
}

MountTest(commands, only_events_with_a_period_are_sampled)
{
	control("$EXIT,$HIT/period=10/");
	workload("cpu=1 calls=1000");
	control("stop");
	assert_number(count("counters", "$EXIT"), ==, 1000);
	assert_number(count("counters", "$HIT/period=10/"), ==, 1000);
	assert_number(number("stats", "samples"), ==, 100);
	assert_number(occurrences(perf_script("perf.data", "event"), "$HIT"), ==, 100);
}

MountTest(commands, sample_takes_clocks_at_999_hz)
{
	control("sample cpu-clock; stop");
	assert_has(sh("perf evlist -v -i - < perf.data"), "sample_freq }: 999,");
}

MountTest(commands, add_and_remove_leave_the_other_totals)
{
	control("$HIT");
	workload("calls=10");
	control("add $EXIT page-faults");
	workload("calls=5");
	assert_number(count("counters", "$HIT"), ==, 15);
	assert_number(count("counters", "$EXIT"), ==, 5);
	control("remove $HIT,page-faults");
	workload("calls=2");
	assert_number(length_of(column("counters", "event")), ==, 1);
	assert_number(count("counters", "$EXIT"), ==, 7);
}

EngineTest(commands, stop_freezes_and_start_carries_on)
{
	struct job *program = workload_paused("cpu=1 wait calls=10 wait calls=20 wait calls=30");

	control("sample $HIT");
	workload_step(program);
	control("stop");
	const char *enabled_ns = cell("counters", "$HIT", "enabled_ns");

	workload_step(program);
	assert_same(value("cpu1/stats", "state"), "stopped");
	assert_same(cell("counters", "$HIT", "enabled_ns"), enabled_ns);
	control("start");
	assert_same(value("cpu1/stats", "state"), "running");
	job_finish(program);
	control("stop");
	assert_number(count("counters", "$HIT"), ==, 40);
	assert_same(call_ranges(perf_script("perf.data", "trace")), "0-9,30-59");
}

EngineTest(commands, flush_publishes_what_the_rings_hold_and_keeps_running)
{
	control("sample $HIT");
	for (int round = 1; round <= 5; round++) {
		workload("cpu=1 calls=3");
		control("flush");
		assert_number(number("cpu1/stats", "samples"), ==, 3 * round);
	}
	assert_same(value("status", "state"), "running");
}

EngineTest(commands, reset_zeroes_counts_times_and_statistics_and_drops_the_backlog)
{
	control("ring 4K; backlog 64K; sample $HIT");
	workload("cpu=1 calls=50000");
	control("flush");
	assert_number(number("stats", "complete"), ==, 0);
	int64_t before_ns = monotonic_ns();

	control("reset");
	long enabled_ns = to_number(cell("cpu1/counters", "$HIT", "enabled_ns"));

	assert_number(enabled_ns, <=, monotonic_ns() - before_ns + 1000000);
	workload("cpu=1 calls=4");
	control("stop");
	assert_number(count("counters", "$HIT"), ==, 4);
	assert_number(number("stats", "samples"), ==, 4);
	assert_number(number("stats", "lost_records"), ==, 0);
	assert_number(number("stats", "complete"), ==, 1);
	assert_number(length_of(column("gaps", "cause")), ==, 0);
	assert_calls("perf.data", 0, 3);
}

MountTest(commands, clear_restores_a_fresh_mount)
{
	const char *fresh = slurp("control");

	control("cpus 1; ring 64K; aux 1M; backlog 1M; stack fp; sample $HIT");
	workload("cpu=1 calls=10");
	control("clear");
	assert_same(value("status", "state"), "idle");
	assert_same(slurp("control"), fresh);
	assert_number(length_of(column("counters", "event")), ==, 0);
	assert_number(number("stats", "samples"), ==, 0);
	eventually(number("status", "memory_bytes") == 0);
}

MountTest(commands, cpus_chooses_where_to_count)
{
	control("$HIT; cpus 1");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	assert_number(count("counters", "$HIT"), ==, 4);
	control("cpus 0-1; reset");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	assert_number(count("counters", "$HIT"), ==, 7);
	control("cpus 0; cpus all; reset");
	workload("cpu=0 calls=5 cpu=1 calls=6");
	assert_number(count("counters", "$HIT"), ==, 11);
	sh_fails("echo cpus 0,4000 > control");
}

MountTest(commands, ring_rounds_up_and_begins_a_new_capture)
{
	control("sample $HIT");
	workload("cpu=1 calls=10");
	control("ring 300K");
	workload("cpu=1 calls=4");
	control("stop");
	assert_number(number("cpu1/stats", "data_size"), ==, 512 << 10);
	assert_calls("perf.data", 0, 3);
}

static char *stacks_with(const char *setting)
{
	control("stack %s; sample $HIT", setting);
	workload("calls=3");
	control("stop");
	return perf_script("perf.data", "ip,sym --no-inline");
}

MountTest(commands, stack_puts_callers_in_samples)
{
	assert_number(occurrences(stacks_with("fp"), " walk_steps"), ==, 3);
	assert_number(occurrences(stacks_with("off"), " walk_steps"), ==, 0);
	/* Not the nearest caller: perf 6.1 misses that one in half of its own CPU-wide recordings too. */
	assert_number(occurrences(stacks_with("dwarf,16384"), " walk_steps"), ==, 3);
	assert_has(sh("perf evlist -v -i - < perf.data"), "sample_stack_user: 16384");
}

MountTest(commands, a_cpus_control_sets_that_cpu_alone)
{
	control("$HIT");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	control_at("cpu1/control", "$EXIT");
	workload("cpu=0 calls=10 cpu=1 calls=20");
	assert_number(count("cpu0/counters", "$HIT"), ==, 13);
	assert_number(count("cpu1/counters", "$EXIT"), ==, 20);
	assert_number(count("counters", "$HIT"), ==, 13);
	assert_number(count("counters", "$EXIT"), ==, 20);
	refused_at("cpu1/control", EINVAL, "ring 64K");
}

MountTest(commands, a_cpu_prefix_stops_resets_and_adds_on_that_cpu_alone)
{
	control("$HIT; cpu0: stop; cpu1: add $EXIT");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	assert_same(value("cpu0/stats", "state"), "stopped");
	assert_same(value("cpu1/stats", "state"), "running");
	assert_number(count("counters", "$HIT"), ==, 4);
	control("cpu0: start");
	workload("cpu=0 calls=10 cpu=1 calls=20");
	assert_number(count("counters", "$EXIT"), ==, 24);
	control("cpu1: reset");
	assert_number(count("counters", "$HIT"), ==, 10);
}

EngineTest(commands, new_events_on_one_cpu_leave_anothers_reader_alone)
{
	struct job *program = workload_paused("cpu=1 wait calls=10 wait calls=10");

	control("sample $HIT");
	struct job *left = reader_start("cat", "cpu0/perf.data"), *right = reader_start("cat", "cpu1/perf.data");

	workload_step(program);
	control_at("cpu0/control", "sample $EXIT");
	job_finish(left);
	job_finish(program);
	control("stop");
	job_finish(right);
	assert_calls(right->out, 0, 19);
}

MountTest(commands, reading_control_gives_commands_that_recreate_it)
{
	control("cpus 0-1; ring 128K; aux 2M; backlog 3M; stack dwarf,512; sample $HIT; cpu0: events {$EXIT,faults}; "
		"stop");
	const char *saved = slurp("control");

	sh("cat control > $TMP/saved && echo clear > control && cat $TMP/saved > control");
	assert_same(slurp("control"), saved);
	for (char **setting = split("aux 2M,backlog 3M", ","); *setting; setting++)
		assert_has(saved, *setting);
	assert_same(value("status", "state"), "stopped");
	control("start");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	control("stop");
	assert_number(count("counters", "$EXIT"), ==, 3);
	assert_number(number("stats", "samples"), ==, 4);
	assert_number(number("cpu1/stats", "data_size"), ==, 128 << 10);
	assert_has(sh("perf evlist -v -i - < cpu1/perf.data"), "sample_stack_user: 512");
}

MountTest(commands, one_cpus_control_clones_to_another)
{
	control("cpu0: sample $HIT");
	sh("cat cpu0/control > cpu1/control");
	workload("cpu=1 calls=4");
	control("stop");
	assert_calls("cpu1/perf.data", 0, 3);
}

EngineTest(commands, repeated_captures_leave_no_descriptors_or_memory_behind)
{
	/* Opening the first tracepoint takes the kernel tens of milliseconds, so this uses a software event. */
	const char *cycle =
		"for c in 'ring 64K; sample alignment-faults' stop start reset clear; do echo $c > control; done";

	sh("%s", cycle);
	eventually(daemon_events() == 0);
	long descriptors = daemon_descriptors("\n");

	sh("set -e; for _ in {1..25}; do %s; done", cycle);
	eventually(daemon_descriptors("\n") <= descriptors);
	eventually(number("status", "memory_bytes") == 0);
}
