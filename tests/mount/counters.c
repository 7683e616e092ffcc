/* The `counters` files, and the ways to name an event. */
#include "tests/support/rig.h"

static void assert_names_count(const char *names)
{
	control("%s", names);
	workload("calls=1");
	for (char **name = split(names, " "); *name; name++)
		assert_number(count("counters", *name), >, 0);
}

MountTest(counters, calls_are_counted_exactly_on_the_cpu_that_made_them)
{
	control("$HIT");
	workload("cpu=1 calls=12345");
	assert_number(count("cpu1/counters", "$HIT"), ==, 12345);
	assert_number(count("cpu0/counters", "$HIT"), ==, 0);
	workload("cpu=0 calls=55");
	assert_number(count("cpu0/counters", "$HIT"), ==, 55);
	assert_number(count("counters", "$HIT"), ==, 12400);
}

MountTest(counters, a_row_has_the_raw_count_and_monotonic_times)
{
	int64_t start_ns = monotonic_ns();

	control("$HIT");
	workload("cpu=1 calls=9 hot=20");
	int64_t read_ns = monotonic_ns();

	sh("cat cpu1/counters > $TMP/counters");
	assert_same(sh("head -1 $TMP/counters | xargs | cut -d' ' -f1-8"),
		    "event value raw enabled_ns running_ns time_ns unit group\n");
	long enabled_ns = to_number(cell("$TMP/counters", "$HIT", "enabled_ns"));
	long time_ns = to_number(cell("$TMP/counters", "$HIT", "time_ns"));

	assert_same(cell("$TMP/counters", "$HIT", "raw"), "9");
	assert_same(cell("$TMP/counters", "$HIT", "unit"), "-");
	assert_same(cell("$TMP/counters", "$HIT", "group"), "-");
	assert_number(to_number(cell("$TMP/counters", "$HIT", "running_ns")), ==, enabled_ns);
	assert_number(enabled_ns, >=, 19000000);
	assert_number(enabled_ns, <=, monotonic_ns() - start_ns);
	assert_number(time_ns, >=, read_ns);
	assert_number(time_ns, <=, monotonic_ns());
}

MountTest(counters, a_read_from_offset_0_is_fresh_and_later_offsets_agree_with_it)
{
	char bytes[4096] = "";

	control("$HIT");
	int fd = open_file("counters", O_RDONLY);

	workload("calls=1111");
	assert_number(read(fd, bytes, 3), ==, 3);
	workload("calls=1111");
	assert_number(read(fd, bytes + 3, sizeof(bytes) - 4), >, 0);
	assert_has(bytes, " 1111 ");
	assert_number(pread(fd, bytes, sizeof(bytes) - 1, 0), >, 0);
	assert_has(bytes, " 2222 ");
}

MountTest(counters, an_event_absent_from_a_cpu_has_no_value_there)
{
	control("cpus 1; $HIT");
	assert_same(cell("cpu0/counters", "$HIT", "value"), "-");
	assert_same(cell("cpu1/counters", "$HIT", "value"), "0");
}

MountTest(counters, names_take_any_case_and_are_shown_as_written)
{
	assert_names_count(text("PAGE-FAULTS Cpu-Clock %s", split(sh("echo ${HIT^^}"), "\n")[0]));
}

MountTest(counters, libpfm4s_spellings_work)
{
	assert_names_count(
		"PERF_COUNT_SW_PAGE_FAULTS perf::PERF_COUNT_SW_TASK_CLOCK minor-faults:u:k faults:period=100003");
}

MountTest(counters, perfs_spellings_work)
{
	assert_names_count("faults page-faults:uk task-clock/freq=99/ software/config=2/");
	control("software/config=2,name=mine/,cs");
	workload("calls=1");
	assert_number(count("counters", "mine"), >, 0);
}

MountTest(counters, a_pmus_named_events_and_terms_come_from_sysfs)
{
	if (!exists("/sys/bus/event_source/devices/msr/events/tsc"))
		skip("this machine has no msr PMU");
	assert_names_count("msr/tsc/ msr/event=0x00/");
	assert_has(refused(EINVAL, "msr/colour=1/"), "colour");
}

MountTest(counters, hardware_events_count_or_are_refused_as_absent)
{
	if (strstr(sh("perf stat -x, -e instructions true 2>&1"), "not supported"))
		assert_has(refused(ENODEV, "page-faults,instructions"), "instructions");
	else
		assert_names_count("instructions");
}

MountTest(counters, a_groups_members_share_a_label_and_are_read_at_one_instant)
{
	control("{$HIT,$EXIT},page-faults");
	struct job *program = workload_paused("cpu=1 wait calls=2000000000");

	close(program->input);
	eventually(count("cpu1/counters", "$HIT") > 0);
	for (int i = 0; i < 50; i++) {
		char **values = column("cpu1/counters", "value");

		/* A call may be under way. */
		assert_number(to_number(values[0]) - to_number(values[1]), <=, 1);
		assert_number(to_number(values[0]), >=, to_number(values[1]));
	}
	kill(program->pid, SIGKILL);
	char **groups = column("counters", "group");

	assert_lacks(groups[0], "-");
	assert_same(groups[1], groups[0]);
	assert_same(groups[2], "-");
}

MountTest(counters, a_wildcard_counts_every_tracepoint_that_it_matches)
{
	control("syscalls:sys_*_$RARE_CALL");
	workload("calls=21");
	assert_number(length_of(column("counters", "event")), ==, 2);
	assert_number(count("counters", "$HIT"), ==, 21);
	assert_number(count("counters", "$EXIT"), ==, 21);
	refused(EINVAL, "syscalls:no_such_*");
}

MountTest(counters, the_rows_of_one_tick_share_their_time)
{
	control("task-clock,page-faults; interval 1000s");
	control("stop");
	assert_number(length_of(column("intervals", "time_ns")), >=, 2);
	assert_same(sh("sed 1d intervals | cut -f 1 | uniq | wc -l"), "1\n");
}

MountTest(counters, cpus_utilised_is_cpu_time_over_the_time_started)
{
	struct job *job = workload_paused("wait hot=50 wait");
	int64_t before_ns = monotonic_ns(), least_ns, most_ns;

	control("target pid %d; task-clock", job->pid);
	least_ns = -monotonic_ns();
	workload_step(job);
	usleep(50000);
	least_ns += monotonic_ns();
	control("stop");
	most_ns = monotonic_ns() - before_ns;
	usleep(50000);
	long thousandths = to_number(sh("awk '$1 == \"cpus_utilised\" { printf \"%%.0f\", $2 * 1000 }' ratios"));

	assert_number(thousandths, >=, count("counters", "task-clock") * 1000 / most_ns - 1);
	assert_number(thousandths, <=, count("counters", "task-clock") * 1000 / least_ns + 1);
}
