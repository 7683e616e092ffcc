/* Independent configurations, and the limits on descriptors. */
#include "tests/support/rig.h"

MountTest(instances, are_independent_of_each_other_and_of_the_root)
{
	control("$HIT");
	control_at(instance_new("a"), "sample $HIT");
	workload("cpu=1 calls=10");
	control_at(instance_new("b"), "cpus 1; $EXIT");
	control_at("instances/a/control", "stop");
	workload("cpu=0 calls=2 cpu=1 calls=3");
	assert_number(count("counters", "$HIT"), ==, 15);
	control("clear");
	assert_number(count("instances/b/counters", "$EXIT"), ==, 3);
	assert_calls("instances/a/cpu1/perf.data", 0, 9);
	assert_same(sh("ls instances"), "a\nb\n");
	check(!exists("instances/a/README") && !exists("instances/a/error_log"), "these belong to the root alone");
}

MountTest(instances, mkdir_and_rmdir_behave_as_usual)
{
	instance_new("a b");
	check(mkdir("instances/a b", 0755) && errno == EEXIST, "%m");
	check(rmdir("instances/absent") && errno == ENOENT, "%m");
	check(rmdir("instances/a b/cpu0") && rmdir("instances"), "only an instance can be removed");
	int old = open_file("instances/a b/control", O_WRONLY);

	check(!rmdir("instances/a b") && !exists("instances/a b"), "%m");
	instance_new("a b");
	assert_number(write_errno(old, "$HIT\n"), !=, 0);
	assert_same(value("instances/a b/status", "state"), "idle");
}

MountTest(instances, control_clones_every_setting)
{
	struct job *target = workload_paused("wait calls=100");

	control("target pid %d; inherit off; levels both; interval 1s; sample $HIT; filter $HIT $FIELD < 40; "
		"trigger $HIT 500 stop",
		target->pid);
	sh("cat control > %s", instance_new("copy"));
	assert_same(slurp("instances/copy/control"), slurp("control"));
	for (char **setting = split("inherit off,interval 1s,trigger $HIT 500 stop", ","); *setting; setting++)
		assert_has(slurp("control"), *setting);
	job_finish(target);
	assert_calls("instances/copy/perf.data", 0, 39);
}

MountTest(instances, there_can_be_256_at_once)
{
	for (int i = 0; i < 256; i++)
		control_at(instance_new(text("i%d", i)), "$HIT");
	workload("calls=42");
	assert_number(occurrences(sh("ls instances"), "\n"), ==, 256);
	for (int i = 0; i < 256; i++)
		assert_number(count(text("instances/i%d/counters", i), "$HIT"), ==, 42);
	sh("rmdir instances/*");
	eventually(daemon_events() == 0);
}

EngineTest(instances, rmdir_ends_readers_and_frees_everything)
{
	control_at(instance_new("busy"), "interval 1s; sample $HIT");
	instance_new("idle");
	struct job *readers[] = {
		reader_start("cat", "instances/busy/perf.data"),
		reader_start("cat", "instances/busy/notices"),
		reader_start("cat", "instances/busy/intervals"),
		reader_start("cat", "instances/idle/cpu0/perf.data"),
	};

	workload("calls=10");
	sh("rmdir instances/busy instances/idle");
	for (size_t i = 0; i < sizeof(readers) / sizeof(*readers); i++)
		job_finish(readers[i]);
	assert_calls(readers[0]->out, 0, 9);
	eventually(daemon_events() == 0);
}

UnmountedTest(instances, share_the_memory_cap)
{
	mount_with("memory=48M");
	control_at(instance_new("a"), "cpus 0; ring 16M; backlog 1M; sample $HIT");
	refused_at(instance_new("b"), ENOMEM, "cpus 0; ring 16M; backlog 1M; sample $HIT");
	sh("rmdir instances/a");
	eventually(daemon_events() == 0);
	control_at("instances/b/control", "cpus 0; ring 16M; backlog 1M; sample $HIT");
}

static char *many_events(int events)
{
	return split(sh("printf 'software/config=2,name=e%%d/,' {1..%d} | sed 's/,$//'", events), "\n")[0];
}

/* Without CAP_SYS_RESOURCE, not even root can raise a hard limit. */
static void mount_with_descriptors(const char *limits)
{
	mount_by(text("prlimit --nofile=%s setpriv --bounding-set=-sys_resource \"$TRACEFS\" none $MNT", limits));
}

UnmountedTest(descriptors, a_low_soft_limit_is_raised)
{
	mount_with_descriptors("64:1024");
	control("cpus 0-1; %s", many_events(100));
	assert_number(daemon_events(), >=, 200);
}

UnmountedTest(descriptors, at_the_hard_limit_the_error_gives_the_need_and_the_old_set_runs_on)
{
	mount_with_descriptors("128:128");
	control("cpus 0-1; $HIT");
	const char *entry = refused(EMFILE, "%s", many_events(111));

	assert_has(entry, "222");
	assert_has(entry, "128");
	workload("cpu=1 calls=5");
	assert_number(count("counters", "$HIT"), ==, 5);
}

UnmountedTest(descriptors, a_target_with_too_many_threads_is_refused_with_alternatives)
{
	struct job *target = job_start("exec workload threads=100 wait");

	mount_with_descriptors("256:256");
	workload_await(target, 100);
	const char *entry = refused(EMFILE, "target pid %d; faults,cs", target->pid);

	assert_has(entry, "target cgroup");
	assert_has(entry, "cpus");
	assert_number(daemon_events(), ==, 0);
}
