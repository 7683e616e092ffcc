/* `mode overwrite`, `trigger ... snapshot`, and the sideband that keeps old samples readable. */
#include "tests/support/rig.h"

#include <stdlib.h>

/* The ring holds any burst here, however late it is drained; the backlog sets how much history is kept. */
#define SMALL_RECORDER "mode overwrite; ring 8M; backlog 64K"

/* The ranges must be one unbroken run that ends at `last`, of most of a 64 KiB backlog, and far less than all. */
static void assert_newest(const char *ranges, long last)
{
	long first = strtol(ranges, NULL, 10);

	assert_same(ranges, text("%ld-%ld", first, last));
	assert_number(last - first, >, 300);
	assert_number(last - first, <, 3000);
}

EngineTest(flight_recorder, a_snapshot_holds_the_newest_samples)
{
	struct job *program = workload_paused("cpu=1 wait calls=50000 wait calls=50000");

	control(SMALL_RECORDER "; sample $HIT");
	assert_same(value("status", "mode"), "overwrite");
	workload_step(program);
	sh("mkdir snapshots/early");
	job_finish(program);
	sh("mkdir snapshots/late");
	assert_newest(snapshot_calls("snapshots/early/perf.data"), 49999);
	assert_newest(snapshot_calls("snapshots/late/cpu1/perf.data"), 99999);
	assert_number(number("snapshots/late/stats", "complete"), ==, 1);
}

EngineTest(flight_recorder, streams_give_nothing_until_stop_and_then_the_newest)
{
	control(SMALL_RECORDER "; sample $HIT");
	struct job *reader = reader_start("cat", "perf.data");

	workload("cpu=1 calls=50000");
	control("stop");
	job_finish(reader);
	assert_newest(call_ranges(perf_script(reader->out, "trace")), 49999);
	assert_newest(call_ranges(perf_script("cpu1/perf.data", "trace")), 49999);
	assert_number(count("counters", "$HIT"), ==, 50000);
	assert_number(number("stats", "complete"), ==, 1);
}

MountTest(flight_recorder, history_is_not_repeated_or_lost_by_snapshots_and_stops)
{
	struct job *program = workload_paused("wait cpu=0 calls=10 wait cpu=1 calls=10 wait cpu=0 calls=10");

	control(SMALL_RECORDER "; sample $HIT");
	workload_step(program);
	sh("mkdir snapshots/first");
	workload_step(program);
	control("stop");
	control("start");
	job_finish(program);
	sh("mkdir snapshots/last");
	assert_same(snapshot_calls("snapshots/last/perf.data"), "0-29");
	control("reset");
	workload("calls=2");
	sh("mkdir snapshots/afresh");
	assert_same(snapshot_calls("snapshots/afresh/perf.data"), "0-1");
}

MountTest(flight_recorder, names_survive_thousands_of_later_processes)
{
	run_alone();
	control(SMALL_RECORDER "; stack fp; sample $HIT");
	workload("name=long-gone cpu=0 calls=20");
	for (int i = 0; i < 40; i++)
		workload("cpu=1 forks=100 exec name=passer-by");
	workload("name=newcomer cpu=1 calls=20");
	sh("mkdir snapshots/s");
	const char *script = sh("perf script -i snapshots/s/perf.data -F comm,ip,sym");

	assert_number(occurrences(script, "long-gone"), ==, 20);
	assert_number(occurrences(script, "newcomer"), ==, 20);
	assert_number(occurrences(script, " walk_steps"), ==, 40);
}

EngineTest(flight_recorder, a_trigger_takes_the_next_unused_snapshot_and_reports_its_delay)
{
	control(SMALL_RECORDER "; sample $HIT; trigger $HIT 20000 snapshot");
	sh("mkdir snapshots/trigger-1");
	int64_t start_ns = monotonic_ns();

	workload("cpu=1 calls=20000");
	eventually(exists("snapshots/trigger-2"));
	assert_newest(snapshot_calls("snapshots/trigger-2/perf.data"), 19999);
	assert_same(value("status", "state"), "running");
	assert_number(number("status", "triggered"), ==, 1);
	long delay_ns = to_number(sh("grep -m1 -o 'delay_ns=[0-9]*' notices | cut -d= -f2"));

	assert_number(delay_ns, >, 0);
	assert_number(delay_ns, <, monotonic_ns() - start_ns);
	sh("grep -q trigger-2 notices");
}

MountTest(flight_recorder, arming_a_trigger_again_keeps_history)
{
	struct job *program = workload_paused("cpu=1 wait calls=10 wait calls=5 wait calls=10");

	control("mode overwrite; sample $HIT; trigger $HIT 10 snapshot");
	workload_step(program);
	eventually(exists("snapshots/trigger-1"));
	workload_step(program);
	control("trigger $HIT 10 snapshot");
	job_finish(program);
	eventually(exists("snapshots/trigger-2"));
	assert_same(snapshot_calls("snapshots/trigger-1/perf.data"), "0-9");
	assert_same(snapshot_calls("snapshots/trigger-2/perf.data"), "0-24");
}

UnmountedTest(flight_recorder, arming_a_trigger_reserves_its_snapshots_memory)
{
	mount_with("memory=40M");
	control("cpus 1; mode overwrite; ring 4M; backlog 24M; sample $HIT");
	assert_has(refused(ENOMEM, "trigger $HIT snapshot"), "memory=");
	control("trigger $HIT stop");
}

EngineTest(flight_recorder, lost_sideband_is_counted)
{
	run_alone();
	control("sample $HIT");
	/* With the daemon held, renames on one CPU overflow any sideband ring. They make no samples. */
	kill(daemon_pid(), SIGSTOP);
	sh("cd /; workload cpu=1 renames=200000");
	kill(daemon_pid(), SIGCONT);
	control("stop");
	assert_number(number("stats", "samples"), ==, 0);
	assert_number(number("stats", "complete"), ==, 0);
	assert_has(slurp("gaps"), "sideband");
}

MountTest(flight_recorder, bad_modes_are_refused)
{
	refused(EINVAL, "mode");
	refused(EINVAL, "mode circular");
	refused(EINVAL, "branches sideways");
	refused(EINVAL, "branches any,sideways");
}

MountTest(flight_recorder, branch_records_are_refused_without_lbr)
{
	if (*sh("cat /sys/bus/event_source/devices/*/caps/branches 2> /dev/null | grep -vx 0 || true"))
		skip("this machine has LBR");
	control("$HIT");
	for (char **setting = split("branches any;branches call,return;stack lbr", ";"); *setting; setting++)
		assert_has(refused(ENODEV, "%s; sample $EXIT", *setting), "LBR");
	control("branches off");
	workload("calls=3");
	assert_number(count("counters", "$HIT"), ==, 3);
}
