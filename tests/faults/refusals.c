/*
 * What the daemon gives up, and what it says, when a PMU's driver refuses an event. The drivers' rules are in pmus.c.
 */
#include "tests/support/rig.h"

#include "tests/faults/daemon.h"

#define PMUS "$TMP/sys/bus/event_source/devices"

static struct faults *faults;

static void put_core(const char *name, int type, const char *cpus)
{
	put_file(text(PMUS "/%s/type", name), text("%d\n", type));
	put_file(text(PMUS "/%s/format/event", name), "config:0-7\n");
	put_file(text(PMUS "/%s/format/umask", name), "config:8-15\n");
	if (cpus)
		put_file(text(PMUS "/%s/cpus", name), cpus);
}

static void mount_on(enum pmu_model model)
{
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		skip("it needs two CPUs");
	sh("cd /sys/bus/event_source/devices; for pmu in software tracepoint; do install -D $pmu/type " PMUS
	   "/$pmu/type; done");
	put_file("$TMP/sys/devices/system/cpu/online", "0-1\n");
	put_file("$TMP/sys/devices/system/cpu/present", "0-1\n");
	put_file("$TMP/sys/devices/system/cpu/possible", "0-1\n");
	faults = mount_faulty("sysfs=$TMP/sys");
	faults->tracepoint = to_number(sh("mkdir $TMP/kernel && mount -n -t tracefs none $TMP/kernel; "
					  "cat $TMP/kernel/events/${HIT/://}/id"));
	faults->pmu = model;
}

static void mount_zen3(void)
{
	put_core("cpu", 4, NULL);
	put_file(PMUS "/cpu/events/branch-brs", "event=0xc4\n");
	put_file(PMUS "/ibs_op/type", "1001\n");
	mount_on(PMU_ZEN3);
}

static void mount_hybrid(void)
{
	put_core("cpu_core", 4, "0\n");
	put_file(PMUS "/cpu_core/events/slots", "event=0x00,umask=0x4\n");
	put_file(PMUS "/cpu_core/events/topdown-retiring", "event=0x00,umask=0x80\n");
	put_file(PMUS "/cpu_core/events/topdown-bad-spec", "event=0x00,umask=0x81\n");
	put_file(PMUS "/cpu_core/events/topdown-fe-bound", "event=0x00,umask=0x82\n");
	put_file(PMUS "/cpu_core/events/topdown-be-bound", "event=0x00,umask=0x83\n");
	put_file(PMUS "/cpu_core/events/mem-loads", "event=0xcd,umask=0x1\n");
	put_file(PMUS "/cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82\n");
	put_core("cpu_atom", SMALL_CORE_TYPE, "1\n");
	mount_on(PMU_HYBRID);
}

/* What stock perf reads as the first event's attr after that write. */
static char *declared_by(const char *commands)
{
	control("clear; ring 64K; %s", commands);
	return sh("mkdir snapshots/s; perf evlist -v -i snapshots/s/perf.data | sed -n 1p; rmdir snapshots/s");
}

UnmountedTest(refusals, ibs_gets_guests_before_precision_is_lowered)
{
	const char *attr;

	mount_zen3();
	assert_has(declared_by("sample cycles"), "exclude_guest: 1");
	attr = declared_by("sample cycles:p");
	assert_has(attr, "precise_ip: 1");
	assert_lacks(attr, "exclude_guest");
	attr = declared_by("sample cycles:P");
	assert_has(attr, "precise_ip: 2");
	assert_lacks(attr, "exclude_guest");
}

UnmountedTest(refusals, nothing_is_given_up_in_vain)
{
	const char *attr;

	mount_zen3();
	attr = declared_by("sample cycles:Pu");
	assert_lacks(attr, "precise_ip");
	assert_has(attr, "exclude_guest: 1");
	attr = declared_by("branches any; cpu/branch-brs,period=1000003/");
	assert_has(attr, "branch_sample_type: USER|KERNEL|ANY");
	assert_lacks(attr, "TYPE_SAVE");
	assert_has(declared_by("branches any; r00c4/period=1000003/"), "exclude_guest: 1");
}

UnmountedTest(refusals, a_lower_precision_keeps_guests_out_and_the_branch_types)
{
	const char *attr;

	mount_hybrid();
	attr = declared_by("branches any; sample cycles:P");
	assert_has(attr, "precise_ip: 2");
	assert_has(attr, "exclude_guest: 1");
	assert_has(attr, "TYPE_SAVE");
}

UnmountedTest(refusals, an_event_that_fell_back_is_settled_for_all_threads_and_later_writes)
{
	struct job *target = workload_paused("threads=4 wait calls=5");

	workload_await(target, 3);
	mount_zen3();
	control("ring 64K; target pid %d; sample cycles:p", target->pid);
	control("add page-faults");
	assert_number(faults->refusals, ==, 2);
	job_finish(target);
	assert_number(count("counters", "cycles:p"), ==, 20);
}

UnmountedTest(refusals, amds_limits_are_named)
{
	mount_zen3();
	assert_has(refused(EINVAL, "sample cycles:pu"), "IBS, which cannot tell levels apart");
	assert_has(refused(EINVAL, "levels user; sample cycles:pp"), "cannot tell levels apart");
	assert_has(refused(EINVAL, "levels user; sample ibs_op"), "cannot tell levels apart");
	assert_has(refused(EINVAL, "sample cycles:pH"), "drop the G, H or I");
	assert_has(refused(EINVAL, "cycles:p"), "give it with `sample`");
	assert_has(refused(EINVAL, "cycles/period=100003/p"), "multiple of 16");
	assert_has(refused(ENODEV, "sample instructions:p"), "takes only cycles");
	assert_has(refused(ENODEV, "sample cycles:ppp"), "at most two p");
	assert_has(refused(EINVAL, "branches any; sample cycles"), "cpu/branch-brs,period=");
	assert_has(refused(EINVAL, "branches any; sample branch-brs"), "with a period");
}

UnmountedTest(refusals, loads_are_sampled_under_a_helper_that_has_no_row)
{
	mount_hybrid();
	assert_has(declared_by("sample mem-loads"), "DATA_SRC|WEIGHT_STRUCT");
	control("clear; ring 64K; sample cpu/mem-loads,period=1,name=loads/");
	sh("workload cpu=0 calls=7");
	control("add page-faults; stop");
	assert_number(count("counters", "loads"), ==, 7);
	assert_number(occurrences(slurp("samples"), "\tloads\t"), ==, 7);
	assert_lacks(slurp("counters"), "aux");
}

UnmountedTest(refusals, a_lone_topdown_metric_is_sent_to_its_group)
{
	mount_hybrid();
	assert_has(refused(EINVAL, "topdown-retiring"), "{slots,topdown-retiring}");
	assert_has(refused(EINVAL, "{cycles,topdown-retiring}"), "{slots,topdown-retiring}");
	control("{slots,topdown-retiring}");
	control("count topdown");
	workload("cpu=0 calls=3");
	assert_number(count("counters", "cpu_core/topdown-be-bound/"), ==, 3);
}

UnmountedTest(refusals, an_event_that_one_kind_of_core_lacks_is_counted_on_the_other)
{
	long refusals;

	mount_hybrid();
	control("L1-icache-loads,{L1-dcache-load-misses,cycles}; trigger L1-dcache-load-misses 1000 stop");
	refusals = faults->refusals;
	workload("cpu=0 calls=3 cpu=1 calls=5");
	control("add page-faults");
	assert_number(faults->refusals, ==, refusals);
	assert_number(count("counters", "L1-dcache-load-misses"), ==, 3);
	assert_number(count("counters", "cycles"), ==, 8);
	assert_same(cell("cpu1/counters", "L1-dcache-load-misses", "value"), "-");
	assert_same(cell("cpu1/counters", "L1-icache-loads", "value"), "-");
	assert_has(sh("mkdir snapshots/s; cat snapshots/s/notices"), "\tleft_out\tL1-icache-loads cpus=1 cannot open");
}

UnmountedTest(refusals, an_event_that_no_observed_cpu_has_is_refused)
{
	mount_hybrid();
	assert_has(refused(ENODEV, "node-loads"), "does not support it");
	refused(ENODEV, "cpus 1; L1-dcache-load-misses");
	refused(ENODEV, "cpu1: L1-dcache-load-misses");
	assert_lacks(sh("mkdir snapshots/s; cat snapshots/s/notices"), "left_out");
}

UnmountedTest(refusals, cpus_any_does_not_take_the_other_kind_of_core_for_multiplexing)
{
	struct job *target = workload_paused("wait cpu=0 calls=30 cpu=1 calls=50");

	mount_hybrid();
	control("cpus any; target pid %d; count cycles,L1-dcache-load-misses", target->pid);
	job_finish(target);
	assert_number(count("counters", "cycles"), ==, 80);
	assert_number(count("counters", "L1-dcache-load-misses"), ==, 30);
}
