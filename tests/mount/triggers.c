/* `trigger ... stop`, and the ways to learn of a change: poll() on `status`, `notices` and `intervals`. */
#include "tests/support/rig.h"

#include <poll.h>

static void await_triggered(long times)
{
	eventually(number("status", "triggered") == times);
}

/* Long enough for the drain to have seen an overflow, had there been one. */
static void assert_still_running(void)
{
	usleep(150000);
	control("flush");
	assert_same(value("status", "state"), "running");
}

EngineTest(triggers, stop_freezes_the_instance_at_the_count_and_not_before)
{
	control("sample $HIT; trigger $HIT 500 stop");
	struct job *reader = reader_start("cat", "perf.data");

	workload("cpu=1 calls=499");
	assert_still_running();
	workload("cpu=1 calls=1");
	job_finish(reader);
	workload("cpu=1 calls=50");
	assert_same(value("status", "state"), "stopped");
	assert_number(number("status", "triggered"), ==, 1);
	assert_number(count("counters", "$HIT"), ==, 500);
	assert_number(perf_samples(reader->out), ==, 500);
}

MountTest(triggers, the_count_is_for_one_cpu)
{
	control("$HIT; trigger $HIT 100 stop");
	workload("cpu=0 calls=99 cpu=1 calls=99");
	assert_still_running();
	workload("cpu=0 calls=1");
	await_triggered(1);
}

EngineTest(triggers, a_targets_children_count_together)
{
	struct job *target = workload_paused("cpu=1 wait forks=10 calls=400 wait");

	control("target pid %d; $HIT; trigger $HIT 4000 stop", target->pid);
	workload_step(target);
	await_triggered(1);
	assert_same(value("status", "state"), "stopped");
	assert_number(count("counters", "$HIT"), ==, 4000);
}

MountTest(triggers, acts_once_until_it_is_armed_again)
{
	control("$HIT; trigger $HIT stop");
	workload("calls=1");
	await_triggered(1);
	control("start");
	workload("calls=10");
	assert_still_running();
	control("trigger $HIT stop");
	workload("calls=1");
	await_triggered(2);
	assert_number(count("counters", "$HIT"), ==, 12);
}

MountTest(triggers, off_disarms_and_bad_forms_are_refused)
{
	control("$HIT; trigger $HIT stop");
	for (char **rest = split("$HIT;$HIT 0 stop;$HIT -1 stop;$HIT 5;$HIT 5 explode;no-such-event stop;off now", ";");
	     *rest; rest++)
		refused(EINVAL, "trigger %s", *rest);
	control("trigger off");
	workload("calls=10");
	assert_still_running();
}

MountTest(triggers, poll_on_status_wakes_on_a_change)
{
	char bytes[4096] = "";

	control("$HIT; trigger $HIT stop");
	struct pollfd status = { open_file("status", O_RDONLY), POLLIN | POLLPRI, 0 };

	assert_number(read(status.fd, bytes, sizeof(bytes) - 1), >, 0);
	assert_number(poll(&status, 1, 0), ==, 0);
	job_start("sleep 0.1; workload calls=1");
	int64_t since_ns = monotonic_ns();

	assert_number(poll(&status, 1, PATIENCE_MS), ==, 1);
	check(nap(since_ns), "poll was never woken");
	assert_number(pread(status.fd, bytes, sizeof(bytes) - 1, 0), >, 0);
	assert_has(bytes, "stopped");
	assert_number(poll(&status, 1, 0), ==, 0);
}

MountTest(notices, has_a_line_for_each_change_and_outlasts_stop)
{
	int64_t start_ns = monotonic_ns();

	control("$HIT; trigger $HIT stop");
	struct job *reader = reader_start("cat", "notices");

	workload("calls=1");
	eventually(strstr(slurp(reader->out), "stopped"));
	control("start");
	eventually(occurrences(slurp(reader->out), "running") == 2);
	assert_has(slurp(reader->out), "time_ns\tkind\tdetail");
	assert_number(occurrences(slurp(reader->out), "\ttrigger\t"), ==, 1);
	for (char **time = column(reader->out, "time_ns"); *time; time++) {
		assert_number(to_number(*time), >=, start_ns);
		start_ns = to_number(*time);
	}
	assert_number(start_ns, <, monotonic_ns());
}

MountTest(notices, a_late_reader_gets_what_happened_since_the_last_clear)
{
	control("$HIT; trigger $HIT stop");
	workload("calls=1");
	await_triggered(1);
	sh("grep -q trigger notices");
	control("clear");
	control("faults");
	assert_lacks(sh("sed /running/q notices"), "trigger");
}

EngineTest(intervals, deltas_add_up_to_each_cpus_count)
{
	control("interval 20ms; $HIT,$EXIT");
	struct job *reader = reader_start("cat", "intervals");

	workload("rate=5000 cpu=0 calls=300 cpu=1 calls=700");
	control("stop");
	assert_has(job_finish(reader), "time_ns\tcpu\tevent\tdelta\trunning_share");
	assert_same(sh("awk -v e=$HIT '$3 == e { n[$2] += $4 } END { print n[0], n[1] }' %s", reader->out),
		    "300 700\n");
	assert_same(sh("awk 'NR > 1 && $4 > 0 { print $5 + 0 }' %s | sort -u", reader->out), "1\n");
	assert_same(slurp("intervals"), slurp(reader->out));
}

/* A busy machine makes some ticks late, but only drift moves most of them off the beat. */
EngineTest(intervals, ticks_keep_to_the_beat)
{
	const long period_ns = 10000000, slots = 20;
	long in_slot[20] = { 0 }, best = 0;

	control("cpus 0; interval 10ms; faults");
	sh("head -n 151 intervals > $TMP/rows");
	for (char **time = column("$TMP/rows", "time_ns"); *time; time++)
		in_slot[to_number(*time) % period_ns * slots / period_ns]++;
	for (long i = 0; i < slots; i++)
		if (in_slot[i] + in_slot[(i + 1) % slots] > best)
			best = in_slot[i] + in_slot[(i + 1) % slots];
	assert_number(best, >, 45);
}

MountTest(intervals, a_period_needs_a_number_and_a_unit)
{
	for (char **period = split("0ms -1s fast 10parsecs 99999999999999999999s", " "); *period; period++)
		refused(EINVAL, "interval %s", *period);
	control("interval 100ms; faults");
	assert_has(slurp("control"), "interval 100ms");
	control("interval off");
	assert_lacks(slurp("control"), "100ms");
}
