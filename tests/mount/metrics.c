/* metrics.prom, and the group that may read it. */
#include "tests/support/rig.h"

#define AS_READER "setpriv --reuid nobody --regid nogroup --clear-groups "

static long metric(const char *series)
{
	return to_number(sh("grep -F -- '%s ' metrics.prom | awk '{ print $NF }'", expand(series)));
}

MountTest(metrics, have_each_instances_exact_counts_for_each_cpu)
{
	control("$HIT");
	workload("cpu=0 calls=5");
	control_at(instance_new("second"), "$HIT");
	workload("cpu=0 calls=100 cpu=1 calls=23");
	assert_number(metric("tracefs_event_total{set=\"default\",cpu=\"0\",event=\"$HIT\"}"), ==, 105);
	assert_number(metric("tracefs_event_total{set=\"second\",cpu=\"0\",event=\"$HIT\"}"), ==, 100);
	assert_number(metric("tracefs_event_total{set=\"second\",cpu=\"1\",event=\"$HIT\"}"), ==, 23);
	assert_number(metric("tracefs_event_running_ratio{set=\"second\",cpu=\"1\",event=\"$HIT\"}"), ==, 1);
	assert_same(sh("grep '^# TYPE' metrics.prom | sort | uniq -d"), "");
}

MountTest(metrics, totals_never_go_down_while_the_configuration_is_adjusted)
{
	const char *series = "tracefs_event_total{set=\"default\",cpu=\"0\",event=\"$HIT\"}";
	long expected = 0;

	control("$HIT");
	for (char **step = split("add faults|stop; start|flush|remove faults|levels both|interval 10ms", "|"); *step;
	     step++) {
		workload("cpu=0 calls=10");
		control("%s", *step);
		expected += 10;
		assert_number(metric(series), ==, expected);
	}
	control("stop");
	assert_number(metric(series), ==, expected);
}

MountTest(metrics, count_lost_records_as_stats_does)
{
	control("ring 64K; backlog 256K; sample $HIT");
	workload("cpu=0 calls=50000");
	control("stop");
	assert_number(number("cpu0/stats", "lost_records"), >, 0);
	assert_number(metric("tracefs_lost_records_total{set=\"default\",cpu=\"0\"}"), ==,
		      number("cpu0/stats", "lost_records"));
}

MountTest(metrics, a_quote_in_a_name_stays_inside_its_label)
{
	sh("mkdir 'instances/a\",b'; echo $HIT > 'instances/a\",b/control'; workload cpu=0 calls=4");
	assert_number(metric("tracefs_event_total{set=\"a\\\",b\",cpu=\"0\",event=\"$HIT\"}"), ==, 4);
}

UnmountedTest(metrics, readers_may_read_five_files_and_change_nothing)
{
	mount_with("readers=nogroup");
	control("sample $HIT; stop");
	sh("mkdir instances/other snapshots/kept");
	assert_same(sh("find . -type f | " AS_READER "sh -c 'while read -r file; do "
		       "if true < \"$file\"; then basename \"$file\"; fi; "
		       "if true >> \"$file\"; then echo \"wrote $file\"; fi; done' | sort -u"),
		    "counters\nmetrics.prom\nratios\nstats\nstatus\n");
	assert_has(sh(AS_READER "cat $MNT/metrics.prom"), "# TYPE tracefs_event_total counter");
	assert_has(sh_fails(AS_READER "mkdir instances/mine"), "Permission denied");
	assert_has(sh_fails(AS_READER "rmdir snapshots/kept"), "Permission denied");
	assert_has(sh_fails("setpriv --reuid nobody --regid daemon --clear-groups cat metrics.prom"),
		   "Permission denied");
}
