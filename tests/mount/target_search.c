/* Targets of several processes that must be searched for: a tree, and all that have one name. */
#include "tests/support/rig.h"

#define PROBE "uprobe:$TOOLS/workload:probed_function"
/* The rare call's number is this test's alone, and so is a name made from our pid. */
#define NAME text("n%d", getpid())

/* A workload that has that many threads at their first `wait`. */
static struct job *start_waiting(int threads, const char *steps)
{
	struct job *job = job_start("exec workload %s", steps);

	workload_await(job, threads);
	return job;
}

static struct job *start_named(const char *name, const char *steps)
{
	return start_waiting(1, text("name='%s' %s", name, steps));
}

/* Lets that many threads past their `wait`, and returns when `arriving` have reached the next. */
static void step(struct job *job, int leaving, int arriving)
{
	for (int i = 0; i < leaving; i++)
		assert_number(write(job->input, ".", 1), ==, 1);
	workload_await(job, arriving);
}

MountTest(target_search, a_tree_is_every_present_descendant_and_those_to_come)
{
	const char *settings[] = { "cpus all", "cpus any", "inherit off" };
	int expected[] = { 12 * 21, 12 * 21, 12 };

	for (int i = 0; i < 3; i++) {
		const char *steps = "forks=2 forks=3 threads=2 wait calls=1 forks=2 calls=10";
		struct job *tree = start_waiting(12, steps), *other = start_waiting(12, steps);

		control("clear; %s; target tree %d; $HIT", settings[i], tree->pid);
		job_finish(other);
		job_finish(tree);
		eventually(state_is("status", "stopped"));
		assert_number(count("counters", "$HIT"), ==, expected[i]);
	}
}

MountTest(target_search, trees_that_overlap_are_counted_once)
{
	struct job *tree = start_waiting(3, "forks=3 wait calls=5"),
		   *other = start_waiting(1, "forks=1 wait calls=100");

	control("target tree %s,%d %d; $HIT", split(slurp(tree->out), " \n")[1], tree->pid, other->pid);
	job_finish(tree);
	job_finish(other);
	assert_number(count("counters", "$HIT"), ==, 115);
}

MountTest(target_search, processes_born_during_the_attach_are_counted_once)
{
	control_at(instance_new("warm"), "$HIT");
	for (int round = 0; round < 4; round++) {
		struct job *tree =
			start_waiting(8, text("name=%s forks=4 rate=400 forks=20 threads=2 wait calls=10", NAME));

		control("target %s; $HIT", round % 2 ? text("tree %d", tree->pid) : text("comm %s", NAME));
		workload_await(tree, 152);
		job_finish(tree);
		assert_number(count("counters", "$HIT"), ==, 1600);
	}
}

MountTest(target_search, processes_that_die_during_the_attach_do_not_stop_it)
{
	struct job *tree =
		job_start("workload forks=2 wait calls=7 <&0 & while [ ! -e $TMP/done ]; do (true); done; wait");

	workload_await(tree, 2);
	for (int round = 0; round < 5; round++)
		control("target tree %d; $HIT", tree->pid);
	put_file("$TMP/done", "");
	job_finish(tree);
	assert_number(count("counters", "$HIT"), ==, 14);
}

MountTest(target_search, every_process_has_its_name_and_symbols)
{
	struct job *tree = job_start("cp $TOOLS/workload $TMP/second; $TMP/second threads=1 wait calls=3 <&0 & "
				     "workload name=first wait calls=20; wait");

	workload_await(tree, 2);
	control("target tree %d; stack fp; sample $HIT", tree->pid);
	job_finish(tree);
	eventually(state_is("status", "stopped"));
	assert_same(sh("perf script -i - -G -F comm < perf.data | sort | uniq -c | xargs"), "20 first 3 second\n");
	assert_number(occurrences(perf_script("perf.data", "ip,sym"), " walk_steps"), >=, 23);
	assert_has(slurp("where/comm=second/folded"), ";walk_steps;");
}

MountTest(target_search, a_name_takes_namesakes_and_their_future_children_alone)
{
	struct job *one = start_named(NAME, "wait calls=1 forks=1 name=child calls=10");
	struct job *two = start_waiting(2, text("name=%s threads=2 name=thread wait calls=100", NAME));
	struct job *parent = start_named(NAME, "forks=1 name=older wait calls=1000");
	struct job *longer = start_named(text("%sx", NAME), "wait calls=10000");

	control("target comm %s; $HIT", NAME);
	workload("name=%s calls=20000", NAME);
	job_finish(one);
	job_finish(two);
	job_finish(longer);
	job_finish(parent);
	eventually(state_is("status", "stopped"));
	assert_number(count("counters", "$HIT"), ==, 211);
	/* The same words again mean the processes of now. */
	one = start_named(NAME, "wait calls=4");
	control("target comm %s; start", NAME);
	job_finish(one);
	assert_number(count("counters", "$HIT"), ==, 4);
}

MountTest(target_search, events_added_later_go_on_the_same_processes)
{
	for (int inherit = 0; inherit < 2; inherit++) {
		struct job *first = start_named(NAME, "wait forks=2 name=child wait calls=1");
		struct job *stays = start_named(NAME, "wait calls=10");
		struct job *older = start_named(NAME, "forks=1 name=older wait calls=100");

		control("clear; inherit %s; target comm %s; $HIT", inherit ? "on" : "off", NAME);
		struct job *late = start_named(NAME, "wait calls=1000");

		step(first, 1, 2);
		control("add $EXIT/period=1/");
		job_finish(late);
		job_finish(older);
		job_finish(first);
		job_finish(stays);
		eventually(state_is("status", "stopped"));
		assert_number(count("counters", "$HIT"), ==, inherit ? 12 : 10);
		assert_number(count("counters", "$EXIT/period=1/"), ==, count("counters", "$HIT"));
		assert_number(occurrences(slurp("samples"), "\tchild\t"), ==, inherit ? 2 : 0);
	}
}

MountTest(target_search, an_orphan_stays_in_its_tree)
{
	struct job *tree = job_start("workload wait calls=9 <&0 & until [ -e $TMP/done ]; do sleep 0.01; done");

	workload_await(tree, 1);
	control("target tree %d; $HIT", tree->pid);
	put_file("$TMP/done", "");
	eventually(!job_running(tree));
	control("add $EXIT");
	job_finish(tree);
	eventually(state_is("status", "stopped"));
	assert_number(count("counters", "$HIT"), ==, 9);
	assert_number(count("counters", "$EXIT"), ==, 9);
}

MountTest(target_search, calls_waits_and_triggers_cover_the_whole_tree)
{
	struct job *tree = start_waiting(3, "forks=3 cpu=0 wait probes=5 calls=2 wait");

	control("target tree %d; sample off-cpu; time " PROBE "; trigger $HIT 6 snapshot", tree->pid);
	sh("for i in 1 2 3; do printf . > /proc/%d/fd/0; until [ $(wc -l < %s) = $((3 + i)) ]; do sleep 0.01; done; "
	   "done",
	   tree->pid, tree->out);
	eventually(exists("snapshots/trigger-1"));
	job_finish(tree);
	eventually(state_is("status", "stopped"));
	assert_has(slurp("where/event=off-cpu/folded"), "workload;");
	assert_number(to_number(cell("durations", "probed_function", "calls")), ==, 15);
}

MountTest(target_search, any_name_reads_back_and_replays)
{
	const char *names[][3] = {
		/* The process's, what is typed, and what is shown. */
		{ "two words", "two words", "two words" },
		{ "a;b #c", "\"a;b #c\"", "a\\x3bb \\x23c" },
		{ " edge) Z 1 ", "\" edge) Z 1 \"", "\" edge) Z 1 \"" },
		{ "a\t\"b\\,\xc2\xa0", "a\\x09\\x22b\\x5c,\\xc2\\xa0", "a\\x09\\x22b\\x5c,\\xc2\\xa0" },
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		struct job *job = start_named(names[i][0], "wait calls=3");

		control("TARGET Comm %s; $HIT", names[i][1]);
		assert_same(value("status", "target"), text("comm %s", names[i][2]));
		const char *saved = slurp("control");

		control("%s", saved);
		assert_same(slurp("control"), saved);
		job_finish(job);
		assert_number(count("counters", "$HIT"), ==, 3);
	}
	control("clear; target tree %d", getpid());
	control("%s", slurp("control"));
	assert_same(value("status", "target"), text("tree %d", getpid()));
}

MountTest(target_search, a_name_longer_than_the_kernels_is_told_from_one_that_begins_alike)
{
	const char *stem = text("long-%010d", getpid());

	sh("for end in server client; do cp $TOOLS/workload $TMP/%s-$end; done", stem);
	struct job *server = job_start("exec $TMP/%s-server wait calls=1", stem);
	struct job *client = job_start("exec $TMP/%s-client wait calls=10", stem);

	workload_await(server, 1);
	workload_await(client, 1);
	control("target comm %s-server; $HIT", stem);
	control_at(instance_new("cut"), "target comm %s; $HIT", stem);
	refused(ESRCH, "target comm %s-serv", stem);
	job_finish(server);
	job_finish(client);
	assert_number(count("counters", "$HIT"), ==, 1);
	assert_number(count("instances/cut/counters", "$HIT"), ==, 11);
}

MountTest(target_search, what_names_no_process_is_refused_with_the_cause)
{
	start_named(text("%sd", NAME), "wait");
	assert_has(refused(ESRCH, "target comm %sD", NAME), text("near names: %sd", NAME));
	assert_has(refused(ESRCH, "target comm /usr/bin/%sd", NAME), text("near names: %sd", NAME));
	assert_has(refused(EINVAL, "target comm %02000d", 0), "at most 255 bytes");
	assert_has(refused(EINVAL, "target comm a\\b"), "backslash");
	refused(ESRCH, "target tree 4194305");
	for (char **words = split("tree;tree x;tree 0;comm;comm \"\"", ";"); *words; words++)
		refused(EINVAL, "target %s", *words);
	assert_same(value("status", "target"), "all");
}

UnmountedTest(target_search, the_daemon_is_taken_only_by_its_id)
{
	sh("cp $TRACEFS $TMP/%s", NAME);
	mount_by(text("$TMP/%s none $MNT", NAME));
	assert_has(refused(ESRCH, "target comm %s", NAME), "only the daemon");
	start_named(NAME, "wait");
	control("target comm %s; syscalls:sys_enter_openat", NAME);
	/* The harness has adopted the daemon, so it is in our tree. To read /proc, it lists folders; we do not. */
	control_at(instance_new("tree"), "target tree %d; syscalls:sys_enter_getdents64", getpid());
	control_at(instance_new("meant"), "target tree %d; syscalls:sys_enter_getdents64", daemon_pid());
	refused(ESRCH, "target comm nothing-at-all");
	assert_same(cell("counters", "syscalls:sys_enter_openat", "raw"), "0");
	assert_same(cell("instances/tree/counters", "syscalls:sys_enter_getdents64", "raw"), "0");
	assert_number(count("instances/meant/counters", "syscalls:sys_enter_getdents64"), >, 0);
}

MountTest(target_search, a_writer_in_a_pid_namespace_names_only_what_it_sees)
{
	const char *targets[] = { "tree 1", text("comm %s", NAME) };

	for (int i = 0; i < 2; i++) {
		struct job *outside = start_named(NAME, "wait calls=100");
		struct job *inside =
			job_start("unshare --pid --fork bash -c 'workload name=%s forks=2 wait calls=3 <&0 & "
				  "until [ -e $TMP/go%d ]; do sleep 0.01; done; "
				  "echo \"target %s; $HIT\" > control; echo ready 1; wait'",
				  NAME, i, targets[i]);

		workload_await(inside, 2);
		put_file(text("$TMP/go%d", i), "");
		workload_await(inside, 1);
		if (strstr(slurp("error_log"), "cannot be translated"))
			skip("this kernel does not translate ids between pid namespaces");
		job_finish(outside);
		job_finish(inside);
		assert_number(count("counters", "$HIT"), ==, 6);
	}
}

/* With so many, the probe is put into every process for a moment. */
MountTest(target_search, a_probe_on_a_large_tree_counts_it_and_no_one_else)
{
	sh("cp $TOOLS/workload $TMP/program");
	struct job *tree = job_start("exec $TMP/program forks=150 wait probes=2");
	struct job *other = job_start("exec $TMP/program wait probes=1000");

	workload_await(tree, 150);
	workload_await(other, 1);
	control("target tree %d; uprobe:$TMP/program:probed_function", tree->pid);
	job_finish(other);
	job_finish(tree);
	assert_number(count("counters", "uprobe:$TMP/program:probed_function"), ==, 300);
}
