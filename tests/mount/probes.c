/* Breakpoints, uprobes and tracepoint filters. */
#include "tests/support/rig.h"

static void require_pmu(const char *name)
{
	if (!exists(text("/sys/bus/event_source/devices/%s", name)))
		skip(text("the kernel has no %s PMU", name));
}

/* A probe patches every process that runs the file, so it goes on a copy that only this test can see. */
static void copy_workload(void)
{
	require_pmu("uprobe");
	sh("cp \"$TOOLS/workload\" $TMP/Probed");
}

MountTest(probes, a_breakpoint_counts_and_samples_each_write)
{
	require_pmu("breakpoint");
	struct job *target = workload_paused("address wait probes=123");
	const char *event = text("mem:%s:w", value(target->out, "address"));

	control("target pid %d; sample %s", target->pid, event);
	job_finish(target);
	assert_number(count("counters", event), ==, 123);
	assert_number(occurrences(perf_script("perf.data", "ip,sym"), "probed_function"), ==, 123);
	refused(EINVAL, "target all; mem:0x1000:q");
	refused(EINVAL, "target all; mem:banana");
}

MountTest(probes, uprobes_find_a_function_by_name)
{
	copy_workload();
	control("sample uprobe:$TMP/Probed:probed_function,uretprobe:$TMP/Probed:probed_function");
	sh("$TMP/Probed cpu=0 probes=11 cpu=1 probes=200");
	control("stop");
	assert_number(count("cpu1/counters", "uprobe:$TMP/Probed:probed_function"), ==, 200);
	assert_number(count("counters", "uretprobe:$TMP/Probed:probed_function"), ==, 211);
	assert_number(perf_samples("perf.data"), ==, 422);
	assert_number(occurrences(perf_script("perf.data", "ip,sym"), " probed_function\n"), ==, 211);
}

MountTest(probes, a_uprobe_follows_a_target_into_its_threads_and_children)
{
	copy_workload();
	struct job *target = job_start("exec $TMP/Probed wait probes=1 forks=2 threads=2 probes=10");

	workload_await(target, 1);
	control("target pid %d; uprobe:$TMP/Probed:probed_function", target->pid);
	sh("$TMP/Probed probes=1000");
	job_finish(target);
	assert_number(count("counters", "uprobe:$TMP/Probed:probed_function"), ==, 41);
}

MountTest(probes, a_uprobe_needs_an_executable_that_has_the_symbol)
{
	copy_workload();
	sh("mkfifo $TMP/fifo; echo text > $TMP/text; head -c 200 $TMP/Probed > $TMP/cut");
	assert_has(refused(EINVAL, "uprobe:$TMP/Probed:PROBED_FUNCTION"), "PROBED_FUNCTION");
	refused(EINVAL, "uprobe:$TMP/Probed");
	for (char **path = split("$TMP/absent $TMP/fifo $TMP/text $TMP/cut $TMP $MNT/perf.data", " "); *path; path++)
		assert_has(refused(EINVAL, "uprobe:%s:main", *path), *path);
}

MountTest(probes, a_filter_selects_what_is_counted_and_sampled)
{
	control("sample $HIT; add $EXIT; filter $HIT $FIELD >= 10 && $FIELD < 25");
	workload("calls=100");
	control("stop");
	assert_number(count("counters", "$HIT"), ==, 15);
	assert_number(count("counters", "$EXIT"), ==, 100);
	assert_calls("perf.data", 10, 24);
}

MountTest(probes, a_bad_filter_is_refused_and_the_old_one_stays)
{
	control("filter $HIT $FIELD < 5; $HIT,faults");
	assert_has(refused(EINVAL, "filter $HIT no_such_field == 1"), "no_such_field");
	refused(EINVAL, "filter faults x == 1");
	refused(EINVAL, "filter");
	workload("calls=100");
	assert_number(count("counters", "$HIT"), ==, 5);
}
