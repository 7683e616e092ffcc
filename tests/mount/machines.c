/* What the daemon says of this machine, and of other machines' shapes given through `sysfs=`. */
#include "tests/support/rig.h"

#include <stdlib.h>

#define PMUS "$TMP/sys/bus/event_source/devices"

static void put_cpus(const char *online)
{
	put_file("$TMP/sys/devices/system/cpu/online", text("%s\n", online));
	put_file("$TMP/sys/devices/system/cpu/present", text("%s\n", online));
	put_file("$TMP/sys/devices/system/cpu/possible", "0-127\n");
	sh("cd /sys/bus/event_source/devices; for pmu in software tracepoint; do install -D $pmu/type " PMUS
	   "/$pmu/type; done");
}

/* A PMU whose one event is, to the kernel, this test's tracepoint: so it really counts, and exactly. */
static void put_pmu(const char *name, const char *mask_file, const char *cpus)
{
	const char *folder = text(PMUS "/%s", name);
	long id = to_number(sh("mkdir -p $TMP/kernel && mount -n -t tracefs none $TMP/kernel; "
			       "cat $TMP/kernel/events/${HIT/://}/id"));

	put_file(text("%s/type", folder), slurp(PMUS "/tracepoint/type"));
	put_file(text("%s/%s", folder, mask_file), text("%s\n", cpus));
	put_file(text("%s/format/event", folder), "config:0-3,8-15\n");
	put_file(text("%s/format/umask", folder), "config:4-7\n");
	put_file(text("%s/events/energy", folder),
		 text("event=%#lx,umask=%#lx\n", (id & 0xf) | (id >> 8 << 4), id >> 4 & 0xf));
}

UnmountedTest(machines, folders_have_the_real_numbers_of_sparse_cpus)
{
	put_cpus("0-11,16-27");
	mount_with("sysfs=$TMP/sys");
	assert_same(sh("ls -vd cpu[0-9]*"), sh("printf 'cpu%%d\\n' {0..11} {16..27}"));
	check(exists("cpu27/counters") && !exists("cpu12"), "lookup should agree with the listing");
	control("cpus 0-1; $HIT");
	workload("cpu=1 calls=5");
	assert_number(count("cpu1/counters", "$HIT"), ==, 5);
	assert_same(cell("cpu16/counters", "$HIT", "value"), "-");
}

UnmountedTest(machines, a_cpus_number_is_not_its_position)
{
	put_cpus("1");
	mount_with("sysfs=$TMP/sys");
	control("sample $HIT");
	workload("cpu=0 calls=3 cpu=1 calls=5");
	control("stop");
	assert_same(sh("ls -d cpu[0-9]*"), "cpu1\n");
	assert_number(count("counters", "$HIT"), ==, 5);
	assert_calls("cpu1/perf.data", 3, 7);
}

UnmountedTest(machines, a_package_event_is_counted_only_on_its_cpumask)
{
	put_cpus("0-1");
	put_pmu("package", "cpumask", "1");
	mount_with("sysfs=$TMP/sys");
	control("$HIT,package/energy/");
	workload("cpu=0 calls=3 cpu=1 calls=5");
	assert_same(cell("cpu0/counters", "package/energy/", "value"), "-");
	assert_number(count("cpu1/counters", "package/energy/"), ==, 5);
	assert_number(count("counters", "package/energy/"), ==, 5);
	assert_number(count("counters", "$HIT"), ==, 8);
}

UnmountedTest(machines, an_event_of_one_kind_of_core_has_no_value_on_the_other)
{
	put_cpus("0-1");
	put_pmu("cpu_core", "cpus", "0");
	put_pmu("cpu_atom", "cpus", "1");
	mount_with("sysfs=$TMP/sys");
	control("cpu_core/energy/,cpu_atom/energy/");
	workload("cpu=0 calls=3 cpu=1 calls=5");
	assert_same(cell("cpu1/counters", "cpu_core/energy/", "value"), "-");
	assert_number(count("counters", "cpu_core/energy/"), ==, 3);
	assert_number(count("counters", "cpu_atom/energy/"), ==, 5);
}

UnmountedTest(machines, value_takes_the_pmus_scale_and_unit)
{
	put_cpus("0-1");
	put_pmu("package", "cpumask", "0");
	put_file(PMUS "/package/events/energy.scale", "2.5e-1\n");
	put_file(PMUS "/package/events/energy.unit", "Joules\n");
	mount_with("sysfs=$TMP/sys");
	control("package/energy/");
	workload("cpu=0 calls=1001");
	assert_number(strtod(cell("counters", "package/energy/", "value"), NULL) * 100, ==, 25025);
	assert_same(cell("counters", "package/energy/", "raw"), "1001");
	assert_same(cell("counters", "package/energy/", "unit"), "Joules");
	assert_has(slurp("available_events"), "package/energy/");
	assert_lacks(slurp("available_events"), "energy.scale");
	refused(EINVAL, "package/umask=0x10/");
}

MountTest(machines, available_events_has_every_tracepoint_and_names_that_control_takes)
{
	sh("awk '{ print $1 }' available_events | sort > $TMP/names");
	sh("mkdir $TMP/kernel && mount -n -t tracefs none $TMP/kernel");
	assert_same(sh("sort $TMP/kernel/available_events | comm -23 - $TMP/names"), "");
	assert_has(sh("grep $HIT available_events"), "tracepoint");
	const char *name = split(sh("grep -iE 'page.faults' $TMP/names"), "\n")[0];

	control("%s", name);
	workload("calls=1");
	assert_number(count("counters", name), >, 0);
}

UnmountedTest(machines, available_events_has_libpfm4s_unit_masks_with_descriptions)
{
	if (strcmp(sh("uname -m"), "x86_64\n") != 0)
		skip("libpfm4 has Skylake's events only on x86");
	mount_by("LIBPFM_FORCE_PMU=skl \"$TRACEFS\" none $MNT");
	const char *line = sh("grep -iE 'MEM_LOAD_RETIRED[.:]L3_MISS' available_events");

	assert_has(line, "skl");
	assert_has(line, "Retired load");
}

MountTest(machines, capabilities_describes_this_machine)
{
	const char *said = slurp("capabilities");

	for (char **pmu = split(sh("ls /sys/bus/event_source/devices"), "\n"); *pmu; pmu++)
		assert_has(said, *pmu);
	for (char **model = split(sh("sed -n 's/^model name.*: //p' /proc/cpuinfo"), "\n"); *model; model++)
		assert_has(said, *model);
	assert_has(sh("grep perf_event_paranoid capabilities"),
		   split(slurp("/proc/sys/kernel/perf_event_paranoid"), "\n")[0]);
	for (char **topic = split("intel_pt arm_spe lbr", " "); *topic; topic++)
		check(strcasestr(said, *topic), "nothing on %s in:\n%s", *topic, said);
}

UnmountedTest(machines, capabilities_gives_lbr_depth_and_a_tracers_caps)
{
	put_cpus("0-1");
	put_file(PMUS "/cpu/type", "4\n");
	put_file(PMUS "/cpu/caps/branches", "32\n");
	put_file(PMUS "/intel_pt/type", "4000\n");
	put_file(PMUS "/intel_pt/caps/mtc_periods", "249\n");
	mount_with("sysfs=$TMP/sys");
	assert_has(sh("grep -i lbr capabilities"), "32");
	assert_has(sh("grep mtc_periods capabilities"), "249");
	assert_has(sh("ls cpu0"), "pt.bin");
}
