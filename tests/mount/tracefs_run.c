/* contrib/tracefs-run. */
#include "tests/support/rig.h"

static int status_of(const char *arguments)
{
	int status = job_wait(job_start("tracefs-run -m $MNT %s", arguments));

	assert_same(sh("ls instances"), "");
	return status;
}

MountTest(tracefs_run, counts_the_program_alone_from_its_exec)
{
	sh("tracefs-run -m $MNT -c $HIT -c 'add syscalls:sys_enter_execve' -- workload forks=2 threads=2 calls=25 "
	   "2> $TMP/counters");
	assert_number(count("$TMP/counters", "$HIT"), ==, 100);
	assert_number(count("$TMP/counters", "syscalls:sys_enter_execve"), ==, 0);
	assert_same(sh("ls instances"), "");
	assert_same(value("status", "state"), "idle");
}

MountTest(tracefs_run, by_default_finds_the_mount_and_counts_the_default_set)
{
	if (occurrences(slurp("/proc/self/mounts"), " fuse.tracefs ") > 1)
		skip("this machine has a tracefs mount of its own");
	sh("cd /; tracefs-run -o $TMP/counters true");
	assert_number(count("$TMP/counters", "page-faults"), >, 0);
}

MountTest(tracefs_run, only_counts_unless_it_is_given_commands_or_keeps_the_instance)
{
	const char *plain = sh("tracefs-run -m $MNT -o $TMP/plain sh -c 'cat instances/*/control'");

	assert_has(plain, "\ncpus any\n");
	assert_lacks(plain, "freq=");
	assert_has(sh("tracefs-run -m $MNT -o $TMP/full -c 'ring 64K' sh -c 'cat instances/*/control'"), "freq=99");
	assert_same(sh("cut -d ' ' -f 1 $TMP/plain"), sh("cut -d ' ' -f 1 $TMP/full | grep -v //"));
	assert_has(sh("tracefs-run -m $MNT -k sh -c 'cat instances/*/control'"), "freq=99");
}

MountTest(tracefs_run, leaves_the_program_its_arguments_and_streams)
{
	assert_same(sh("echo in | tracefs-run -m $MNT sh -c 'cat; printf \"[%%s]\" \"$@\"' sh -k 'a b' ''"),
		    "in\n[-k][a b][]");
	assert_same(sh("tracefs-run -m $MNT grep -E 'Sig(Ign|Blk)' /proc/self/status"),
		    sh("grep -E 'Sig(Ign|Blk)' /proc/self/status"));
}

MountTest(tracefs_run, returns_the_programs_status_or_says_why_it_did_not_run)
{
	assert_number(status_of("sh -c 'exit 7'"), ==, 7);
	assert_number(status_of("sh -c 'kill -USR1 $$'"), ==, 128 + SIGUSR1);
	assert_number(status_of("no-such-program"), ==, 127);
	assert_number(status_of("/etc/passwd"), ==, 126);
	assert_number(status_of(""), ==, 125);
	assert_number(status_of("-m $TMP true"), ==, 125);
}

MountTest(tracefs_run, a_refused_command_is_explained_and_nothing_runs)
{
	refused(EINVAL, "ring earlier");
	assert_number(status_of("-c context-swatches -c faults touch $TMP/ran 2> $TMP/said"), ==, 125);
	assert_has(slurp("$TMP/said"), "unknown event");
	assert_lacks(slurp("$TMP/said"), "earlier");
	assert_lacks(slurp("$TMP/said"), "enabled_ns");
	check(!exists("$TMP/ran"), "the program ran");
}

MountTest(tracefs_run, k_keeps_the_instance_and_names_it)
{
	const char *said = sh("tracefs-run -k -m $MNT -c \"sample $HIT\" workload calls=15 2>&1");
	const char *instance = split(sh("echo $MNT/instances/*"), "\n")[0];

	assert_has(said, instance);
	assert_calls(text("%s/perf.data", instance), 0, 14);
}

MountTest(tracefs_run, still_reports_after_ctrl_c_or_sigterm)
{
	for (int interrupt = 0; interrupt < 2; interrupt++) {
		struct job *job = job_start("exec tracefs-run -m $MNT -o $TMP/counters -c $HIT workload calls=3 wait");

		workload_await(job, 1);
		kill(interrupt ? -job->pid : job->pid, interrupt ? SIGINT : SIGTERM);
		eventually(!job_running(job));
		assert_number(job->status, ==, 128 + (interrupt ? SIGINT : SIGTERM));
		assert_number(count("$TMP/counters", "$HIT"), ==, 3);
		assert_same(sh("ls instances"), "");
	}
}
