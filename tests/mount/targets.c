/* Whom an instance observes. */
#include "tests/support/rig.h"

/* Another process that fires the same event all the while. */
static void start_noise(void)
{
	close(workload_paused("wait rate=20000 calls=2000000000")->input);
}

static void await_stopped(void)
{
	eventually(state_is("status", "stopped"));
}

MountTest(targets, a_process_is_counted_with_its_threads_and_children_and_no_one_else)
{
	struct job *target = workload_paused("wait calls=1 forks=3 cpu=0 calls=10 threads=4 cpu=1 calls=1000");

	start_noise();
	control("target pid %d; $HIT", target->pid);
	assert_has(value("status", "target"), text("%d", target->pid));
	job_finish(target);
	await_stopped();
	assert_number(count("counters", "$HIT"), ==, 12031);
	assert_number(count("cpu0/counters", "$HIT") + count("cpu1/counters", "$HIT"), >=, 12030);
}

MountTest(targets, counts_are_split_by_cpu_and_not_scaled_for_time_spent_elsewhere)
{
	struct job *target = workload_paused("wait cpu=0 calls=300 hot=10 cpu=1 calls=700 hot=50");

	control("target pid %d; $HIT", target->pid);
	job_finish(target);
	assert_number(count("cpu0/counters", "$HIT"), ==, 300);
	assert_number(count("cpu1/counters", "$HIT"), ==, 700);
	assert_number(count("counters", "$HIT"), ==, 1000);
}

MountTest(targets, counts_agree_with_perf_stat)
{
	const char *events =
		"$HIT,syscalls:sys_enter_wait4,syscalls:sys_enter_sched_setaffinity,sched:sched_process_fork";
	const char *work = "workload calls=7 forks=1 threads=5 cpu=1 calls=1000";

	start_noise();
	sh("perf stat -x, -o $TMP/perf -e %s -- %s", events, work);
	sh("echo \"target self; onexec on; %s\" > control && exec %s", events, work);
	assert_same(sh("awk 'NR > 1 { print $1, $2 }' counters"), sh("awk -F, 'NF > 3 { print $3, $1 }' $TMP/perf"));
	assert_number(count("counters", "$HIT"), ==, 5007);
}

MountTest(targets, threads_that_start_during_the_attach_are_counted_once)
{
	/* A tracepoint's first use is so slow that the threads would all have started. */
	control_at(instance_new("warm"), "$HIT");
	for (int round = 0; round < 5; round++) {
		struct job *target = job_start("exec workload threads=8 rate=400 threads=40 rate=0 wait calls=10");

		workload_await(target, 40);
		control("target pid %d; $HIT", target->pid);
		workload_await(target, 280);
		job_finish(target);
		assert_number(count("counters", "$HIT"), ==, 3200);
	}
}

MountTest(targets, threads_born_as_the_events_start_are_counted)
{
	control_at(instance_new("warm"), "$HIT");
	for (int round = 0; round < 30; round++) {
		struct job *target = job_start("exec workload threads=8 rate=1500 threads=40 rate=0 wait calls=10");

		workload_await(target, 1);
		control("target pid %d; $HIT", target->pid);
		job_finish(target);
		assert_number(count("counters", "$HIT"), ==, 3200);
	}
}

MountTest(targets, tid_takes_one_thread_and_lists_take_several)
{
	struct job *threaded = job_start("exec workload threads=3 wait calls=100");
	struct job *one = workload_paused("wait calls=1"), *other = workload_paused("wait calls=20");

	workload_await(threaded, 3);
	char **words = split(slurp(threaded->out), " \n");

	control("target tid %s,%s; $HIT", words[1], words[3]);
	control_at(instance_new("pids"), "$HIT; target pid %d,%d", one->pid, other->pid);
	job_finish(threaded);
	job_finish(one);
	assert_same(value("instances/pids/status", "state"), "running");
	job_finish(other);
	assert_number(count("counters", "$HIT"), ==, 200);
	assert_number(count("instances/pids/counters", "$HIT"), ==, 21);
}

MountTest(targets, inherit_off_follows_threads_but_not_children)
{
	struct job *target = workload_paused("wait calls=1 threads=2 calls=10 forks=1 calls=100");

	control("inherit off; target pid %d; $HIT", target->pid);
	job_finish(target);
	assert_number(count("counters", "$HIT"), ==, 21);
}

MountTest(targets, onexec_begins_at_the_next_exec)
{
	struct job *target = workload_paused("wait calls=5 wait exec calls=30");

	control("onexec on; target pid %d; sample $HIT", target->pid);
	workload_step(target);
	assert_same(cell("counters", "$HIT", "raw"), "0");
	job_finish(target);
	await_stopped();
	assert_number(count("counters", "$HIT"), ==, 30);
	assert_calls("perf.data", 0, 29);
}

MountTest(targets, self_is_the_writing_process_and_all_is_everyone)
{
	control("target self; $HIT");
	assert_has(slurp("control"), text("%d", getpid()));
	sh("echo \"target self; $HIT\" > control; workload calls=4; true");
	workload("calls=100");
	assert_number(count("counters", "$HIT"), ==, 4);
	control("target all; $HIT");
	workload("calls=100");
	assert_number(count("counters", "$HIT"), ==, 100);
}

EngineTest(targets, the_targets_exit_ends_its_stream)
{
	struct job *target = workload_paused("wait forks=2 threads=2 calls=500");

	start_noise();
	control("target pid %d; stack fp; sample $HIT", target->pid);
	struct job *reader = reader_start("cat", "perf.data");

	job_finish(target);
	job_finish(reader);
	assert_same(value("status", "state"), "stopped");
	assert_number(perf_samples(reader->out), ==, 2000);
	assert_number(occurrences(perf_script(reader->out, "ip,sym"), " walk_steps"), >=, 2000);
}

MountTest(targets, children_are_followed_after_their_parent_exits)
{
	struct job *parent = job_start("echo \"target self; sample $HIT\" > control; workload wait calls=9 <&0 &");

	eventually(!job_running(parent));
	workload_await(parent, 1);
	job_finish(parent);
	assert_calls("perf.data", 0, 8);
}

MountTest(targets, a_cgroup_is_counted_whoever_joins_it)
{
	/* The perf_event controller is in the unified hierarchy unless an old one has taken it. */
	const char *root = sh("awk '$4 ~ /perf_event/ { old = $2 } $3 == \"cgroup2\" { new = $2 } "
			      "END { printf old ? old : new }' /proc/self/mounts");
	const char *group = expand(text("%s/tracefs-test-$RARE_CALL", root));

	if (!*root || (mkdir(group, 0755) && errno != EEXIST))
		skip("no cgroup can be made here");
	start_noise();
	control("target cgroup %s; sample $HIT", group);
	sh("echo $$ > %s/cgroup.procs; workload forks=2 cpu=0 calls=30 cpu=1 calls=70 hot=10", group);
	control("stop");
	rmdir(group);
	assert_number(count("cpu0/counters", "$HIT"), ==, 60);
	assert_number(count("cpu1/counters", "$HIT"), ==, 140);
	assert_number(perf_samples("perf.data"), ==, 200);
}

MountTest(targets, a_missing_or_malformed_target_is_refused)
{
	control("$HIT");
	refused(ESRCH, "target pid 4194305");
	refused(ESRCH, "target tid %d,4194305", getpid());
	refused(ESRCH, "target cgroup /no/such/cgroup");
	for (char **command = split("target;target pid;target pid x;target pid -1;target pid 0;target me;target cgroup;"
				    "inherit;inherit maybe;onexec 2;levels;levels top",
				    ";");
	     *command; command++)
		refused(EINVAL, "%s", *command);
	assert_same(value("status", "target"), "all");
}

MountTest(targets, levels_apply_to_events_that_name_none_and_totals_carry_over)
{
	/* A context switch happens only in the kernel. */
	struct job *target = workload_paused("wait wait wait wait wait");
	const char *names = "cs,cs:k,cs:u";

	control("target pid %d; levels user; %s", target->pid, names);
	workload_step(target);
	workload_step(target);
	eventually(count("counters", "cs:k") > 0);
	assert_number(count("counters", "cs"), ==, 0);
	control("levels kernel");
	workload_step(target);
	job_await_call(target, SYS_read);
	eventually(count("counters", "cs") > 0);
	long before = count("counters", "cs");

	control("levels both");
	assert_number(count("counters", "cs"), >=, before);
	assert_number(count("counters", "cs:k"), >, count("counters", "cs"));
	assert_number(count("counters", "cs:u"), ==, 0);
}
