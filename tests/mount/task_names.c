/* Names that depend on the state of a process, and on whose JIT map is whose. */
#include "tests/mount/samples.h"

static struct job *sample_mode(const char *mode, const char *commands)
{
	struct job *target = job_start("exec odd-tasks %s", mode);

	workload_await(target, 1);
	control("target pid %d; %s", target->pid, commands);
	return target;
}

MountTest(task_names, a_process_whose_main_thread_has_exited_is_named)
{
	job_finish(sample_mode("headless", "sample cpu-clock:u"));
	assert_has(sample_columns("5,9"), "odd-tasks\todd_work\n");
}

MountTest(task_names, a_child_and_an_orphan_born_before_the_start_are_named)
{
	struct job *target = sample_mode("family", "sample cpu-clock:u; stop");

	workload_step(target);
	control("start");
	job_finish(target);
	assert_same(sh("awk -F'\t' '$5 == \"odd-tasks\" && $9 == \"odd_work\" { print $3 }' samples | sort -u | wc -l"),
		    "2\n");
}

MountTest(task_names, a_forked_child_gets_its_parents_jit_names)
{
	struct job *target = sample_mode("worker", "sample cpu-clock:u");
	const char *map = text("/tmp/perf-%d.map", target->pid), *names;

	job_finish(target);
	names = sample_columns("9,10");
	unlink(map);
	assert_has(names, text("compiled_0\t%s\n", map));
}

MountTest(task_names, a_map_that_is_too_old_or_another_users_is_not_trusted)
{
	struct job *target = job_start("exec moving-code wait listed wait");
	const char *map = text("/tmp/perf-%d.map", target->pid), *own, *foreign, *old, *old_after_exit;

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock:u", target->pid);
	workload_step(target);
	control("stop");
	sh("chown 6000 %s", map);
	foreign = sample_columns("9");
	sh("chown 0 %s; touch -d '1 minute ago' %s", map, map);
	old = sample_columns("9");
	sh("touch %s", map);
	own = sample_columns("9");
	job_finish(target);
	sh("touch -d 2001-01-01 %s", map);
	old_after_exit = sample_columns("9");
	unlink(map);
	assert_has(own, "listed\n");
	assert_lacks(foreign, "listed");
	assert_lacks(old, "listed");
	assert_lacks(old_after_exit, "listed");
}
