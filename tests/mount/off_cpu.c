/* `sample off-cpu`, against sleeps of known length. */
#include "tests/support/rig.h"

#define THREADS 3
#define MS 1000000L

static long sum_of(const char *path, const char *pattern)
{
	return to_number(sh("awk '/%s/ { sum += $NF } END { printf \"%%.0f\", sum }' %s", pattern, path));
}

/*
 * No wait can be longer than the thread's own clock says. It is shorter than the sleep that was asked for only by the
 * way from setting the timer to the switch, which a busy host can stretch.
 */
static void assert_naps(const char *folded)
{
	assert_number(sum_of(folded, "short_naps.*nanosleep"), >=, 50 * MS * THREADS * 3 / 4);
	assert_number(sum_of(folded, "short_naps.*nanosleep"), <=, sum_of("$TMP/clock", "short_naps"));
	assert_number(sum_of(folded, "long_nap.*nanosleep"), >=, 150 * MS * THREADS * 3 / 4);
	assert_number(sum_of(folded, "long_nap.*nanosleep"), <=, sum_of("$TMP/clock", "long_nap"));
}

static void record_naps(void)
{
	sh("echo 'target self; sample off-cpu' > control; exec $TOOLS/sleeper %d > $TMP/clock", THREADS);
	control("stop");
}

MountTest(off_cpu, sleeps_weigh_their_length_live_and_in_every_copy)
{
	record_naps();
	assert_naps("folded");
	assert_has(slurp("flame.svg"), "long_nap");
	assert_lacks(slurp("flame.svg"), "left out");
	sh("mkdir snapshots/s; cmp folded snapshots/s/folded; cp snapshots/s/perf.data $TMP/file; cat perf.data > "
	   "$TMP/pipe; "
	   "cp snapshots/s/cpu0/perf.data $TMP/one");
	assert_has(sh("perf script -i $TMP/file -F event,ip,sym"), "long_nap");
	assert_number(perf_samples("perf.data"), ==, number("stats", "samples"));
	unmount();
	for (char **copy = split("file pipe", " "); *copy; copy++) {
		mount_by(text("\"$TRACEFS\" $TMP/%s $MNT", *copy));
		assert_naps("folded");
		assert_number(number("stats", "throttles"), ==, 0);
		unmount();
	}
	mount_by("\"$TRACEFS\" $TMP/one $MNT");
	if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
		assert_same(slurp("folded"), "");
}

/* Stock perf lists the switches, and awk pairs them. No stacks are taken, since other programs share the CPUs. */
MountTest(off_cpu, whole_cpus_agree_with_the_switches_that_perf_lists)
{
	sh("cp $TOOLS/sleeper $TMP/own-sleeper");
	control("sample off-cpu/call-graph=no/");
	sh("$TMP/own-sleeper %d", THREADS);
	control("stop");
	if (!number("stats", "complete"))
		skip("the machine switched too often to record it all");
	sh("perf script -i - --ns --show-switch-events -F comm,tid,time,event < perf.data > $TMP/listed");
	long want = to_number(sh("awk '$1 == \"own-sleeper\" { split($3, t, /[.:]/); first = first ? first : t[1]; "
				 "now = (t[1] - first) * 1e9 + t[2]; if (/off-cpu/) away[$2] = now; "
				 "else if (/ IN / && $2 in away) { sum += now - away[$2]; delete away[$2] } } "
				 "END { printf \"%%.0f\", sum }' $TMP/listed"));

	assert_number(want, >=, 150 * MS * THREADS);
	assert_number(sum_of("folded", "^own-sleeper;"), ==, want);
	assert_number(sum_of("folded", "^swapper"), ==, 0);
}

MountTest(off_cpu, with_user_frames_alone_a_wait_belongs_to_the_call_that_blocked)
{
	sh("echo 'target self; sample off-cpu:u' > control; exec $TOOLS/sleeper 1");
	control("stop");
	assert_has(sh("sed -n 2p report"), "libc");
	assert_has(sh("sed -n 2p lines"), "libc");
	assert_lacks(sh("cat report lines"), "kernel");
}

MountTest(off_cpu, a_wait_across_a_stop_is_left_out)
{
	struct job *job = workload_paused("wait wait wait wait");

	control("target pid %d; sample off-cpu", job->pid);
	workload_step(job);
	job_await_call(job, SYS_read);
	control("stop");
	workload_step(job);
	job_await_call(job, SYS_read);
	control("start");
	workload_step(job);
	control("stop");
	assert_has(slurp("flame.svg"), "1 waits left out");
}

MountTest(off_cpu, what_would_miss_switches_is_refused)
{
	assert_has(refused(EINVAL, "sample off-cpu/period=10/"), "every switch");
	assert_has(refused(EINVAL, "sample off-cpu/freq=1/"), "every switch");
	if (exists("cpu1"))
		assert_has(refused(EINVAL, "cpus 0; sample off-cpu"), "any CPU");
}
