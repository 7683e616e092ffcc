/* What the tree holds, and what looking at it does. */
#include "tests/support/rig.h"

static void assert_lists(const char *folder, const char *names)
{
	const char *listing = sh("echo; ls %s", folder);

	for (char **name = split(names, " "); *name; name++)
		assert_has(listing, text("\n%s\n", *name));
}

MountTest(tree, lists_its_files_and_a_folder_for_each_cpu)
{
	assert_lists(".", "README error_log control status counters stats gaps perf.data");
	assert_lists("cpu1", "control counters stats gaps perf.data");
	assert_same(sh("ls -d cpu[0-9]* | sort"), sh("lscpu --online -p=cpu | sed -n 's/^[0-9]/cpu&/p' | sort"));
	assert_has(slurp("README"), "control");
	assert_same(slurp("error_log"), "");
}

MountTest(tree, has_only_one_name_for_a_cpu)
{
	for (char **name = split("cpu cpu01 cpu-1 cpu+1 cpu1x cpu99999 cpu4294967297 cpu0/README", " "); *name; name++)
		check(open_errno(*name, O_RDONLY) == ENOENT, "%s should not exist", *name);
}

MountTest(tree, cannot_be_changed_by_hand)
{
	const char *before = sh("find . | sort");

	for (char **command = split("touch new;mkdir new;rm -f control;mv stats old;rmdir cpu0;ln -s stats link;"
				    "echo 1 > counters;echo 1 > cpu0/perf.data",
				    ";");
	     *command; command++)
		sh_fails("%s", *command);
	assert_same(sh("find . | sort"), before);
}

MountTest(tree, an_idle_mount_holds_no_perf_event)
{
	sh("cat README status control counters stats gaps cpu0/counters capabilities");
	assert_number(daemon_events(), ==, 0);
	control("sample $HIT");
	assert_number(daemon_events(), >, 0);
	control("clear");
	eventually(daemon_events() == 0);
}

MountTest(tree, walking_it_starts_nothing_and_consumes_nothing)
{
	const char *walk = "ls -lR . && find . -ls && du -a . && df .";

	sh("%s", walk);
	assert_same(value("status", "state"), "idle");
	assert_number(daemon_events(), ==, 0);
	control("sample $HIT");
	workload("cpu=1 calls=100");
	sh("%s", walk);
	assert_same(value("status", "state"), "running");
	assert_number(number("stats", "readers"), ==, 0);
	control("stop");
	assert_calls("perf.data", 0, 99);
}

MountTest(tree, status_describes_the_instance)
{
	assert_same(value("status", "state"), "idle");
	assert_same(value("status", "mode"), "stream");
	assert_same(value("status", "target"), "all");
	assert_number(number("status", "triggered"), ==, 0);
	assert_number(number("status", "memory_bytes"), ==, 0);
	check(strcasestr(value("status", "clock"), "monotonic"), "the clock is %s", value("status", "clock"));
	long offset_ns = number("status", "realtime_offset_ns");
	long earliest_ns = monotonic_ns() + offset_ns, real_ns = to_number(sh("date +%%s%%N"));

	assert_number(real_ns, >, earliest_ns - 100000000);
	assert_number(real_ns, <, monotonic_ns() + offset_ns + 100000000);
}

MountTest(tree, a_missing_tracer_is_explained_and_counters_still_work)
{
	if (*sh("ls /sys/bus/event_source/devices | grep -E '^(intel_pt|intel_bts|arm_spe|cs_etm)' || true"))
		skip("this machine has a tracer");
	control("$HIT");
	assert_lacks(sh("ls cpu0"), ".bin");
	for (char **name = split("pt.bin spe.bin bts.bin etm.bin", " "); *name; name++) {
		assert_number(open_errno(text("cpu0/%s", *name), O_RDONLY), ==, ENODEV);
		assert_same(slurp("error_log"), "");
	}
	const char *why = refused(ENODEV, "intel_pt//u");

	check(strstr(why, "virtual") || strstr(why, "VM") || strstr(why, "hypervisor"), "no likely reason in:\n%s",
	      why);
	refused(ENODEV, "intel_pt");
	refused(ENODEV, "arm_spe/period=4096/");
	workload("calls=9");
	assert_number(count("counters", "$HIT"), ==, 9);
}
