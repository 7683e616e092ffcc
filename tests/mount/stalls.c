/* Nothing hangs: not on a filesystem that has stopped answering, and not on our own mount. */
#include "tests/mount/samples.h"

#include <stdlib.h>

/* More than there are threads for decoding. */
#define READERS 40

/* Shows $TMP/back, which holds a program, as $TMP/slow. */
static struct job *mirror_start(void)
{
	struct job *mirror;

	sh("mkdir -p $TMP/back $TMP/slow; cp \"$TOOLS/workload\" $TMP/back/program");
	mirror = job_start("exec mirror-fs $TMP/back $TMP/slow");
	eventually(exists("$TMP/slow/program"));
	return mirror;
}

static void stall(const struct job *mirror)
{
	kill(mirror->pid, SIGSTOP);
	sh("while grep -L '^State:.T' /proc/%d/task/*/status | grep -q .; do sleep 0.01; done", mirror->pid);
}

static void sample_in(const char *control_path, const char *program)
{
	struct job *target = job_start("exec %s wait hot=30", program);

	workload_await(target, 1);
	control_at(control_path, "target pid %d; sample cpu-clock; start", target->pid);
	job_finish(target);
	control_at(control_path, "stop");
}

static long errands(void)
{
	return strtol(sh("cat /proc/%d/task/*/comm 2>/dev/null | grep -c errand || true", daemon_pid()), NULL, 10);
}

MountTest(stalls, leave_a_program_unnamed_until_its_filesystem_answers)
{
	struct job *mirror = mirror_start();

	sample_in("control", "$TMP/slow/program");
	stall(mirror);
	assert_same(sh("cut -f 9,10 samples | grep /program | sort -u"), "-\t$TMP/slow/program\n");
	assert_same(cell("dsos", "$TMP/slow/program", "found"), "0");
	assert_same(cell("dsos", "$TMP/slow/program", "reason"), "timeout");
	kill(mirror->pid, SIGCONT);
	eventually(!errands());
	assert_has(sample_columns("9,10"), "hot_loop\t$TMP/slow/program\n");
	assert_same(cell("dsos", "$TMP/slow/program", "reason"), "-");
}

MountTest(stalls, hold_up_neither_signals_nor_other_instances)
{
	struct job *mirror = mirror_start(), *readers[READERS];

	sample_in("control", "$TMP/slow/program");
	sample_in(instance_new("other"), "workload");
	stall(mirror);
	for (int i = 0; i < READERS; i++)
		readers[i] = reader_start("cat", "samples");
	eventually(errands());
	assert_has(slurp("instances/other/samples"), "hot_loop");
	for (int i = 0; i < READERS; i++) {
		if (job_running(readers[i]))
			kill(readers[i]->pid, SIGKILL);
		job_wait(readers[i]);
	}
	/* All of them together have cost one thread. */
	eventually(errands() == 1);
	kill(mirror->pid, SIGCONT);
}

MountTest(stalls, are_never_met_by_stat_or_ls)
{
	struct job *mirror = mirror_start();
	char *size;

	sample_in("control", "$TMP/slow/program");
	stall(mirror);
	sh("mkdir snapshots/a; ls -lR snapshots");
	size = sh("stat -c %%s snapshots/a/perf.data");
	check(!errands(), "stat has tried to open a program");
	kill(mirror->pid, SIGCONT);
	assert_same(sh("cat snapshots/a/perf.data | wc -c"), size);
	assert_has(sh("perf buildid-list -i snapshots/a/perf.data"),
		   sh("readelf -n $TMP/back/program | awk '/Build ID/ { printf \"%%s\", $3 }'"));
}

MountTest(stalls, refuse_a_cgroup_there)
{
	struct job *mirror = mirror_start();

	stall(mirror);
	assert_has(refused(ETIMEDOUT, "target cgroup $TMP/slow/group; cpu-clock"), "does not answer");
	control("cpu-clock");
	kill(mirror->pid, SIGCONT);
}

MountTest(stalls, refuse_a_probe_there)
{
	struct job *mirror;

	if (!exists("/sys/bus/event_source/devices/uprobe"))
		skip("this kernel has no uprobes");
	mirror = mirror_start();
	stall(mirror);
	assert_has(refused(ETIMEDOUT, "uprobe:$TMP/slow/program:hot_loop"), "does not answer");
	kill(mirror->pid, SIGCONT);
}

UnmountedTest(stalls, refuse_a_spool_there)
{
	struct job *mirror = mirror_start();

	mount_with("spool=$TMP/slow");
	stall(mirror);
	assert_has(refused(ETIMEDOUT, "sample $HIT; spool a"), "does not answer");
	kill(mirror->pid, SIGCONT);
}

UnmountedTest(stalls, fail_the_reads_of_a_recording_there)
{
	struct job *mirror = mirror_start();

	sh("perf record -q -N -e cpu-clock -o $TMP/back/perf.data workload hot=30");
	mount_by("\"$TRACEFS\" $TMP/slow/perf.data $MNT");
	stall(mirror);
	assert_has(sh_fails("cat samples"), "Input/output error");
	kill(mirror->pid, SIGCONT);
	eventually(!errands());
	assert_has(slurp("samples"), "hot_loop");
}

MountTest(stalls, cannot_come_from_a_path_into_the_mount)
{
	/* It is too large to be copied, so once it is emptied only its path is left to try. */
	sh("mkdir $TMP/bin; cp \"$TOOLS/workload\" $TMP/bin/perf.data; truncate -s 33M $TMP/bin/perf.data");
	sample_in("control", "$TMP/bin/perf.data");
	sh("mkdir snapshots/a; : > $TMP/bin/perf.data; rm -r $TMP/bin; ln -s $MNT/snapshots/a $TMP/bin");
	assert_same(cell("dsos", "$TMP/bin/perf.data", "reason"), "refused");
	assert_same(sh("stat -c %%s snapshots/a/perf.data"), sh("cat snapshots/a/perf.data | wc -c"));
	eventually(!errands());
}
