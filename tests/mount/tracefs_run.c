/* tracefs-run: counting, timing and repeating. */
#include "tests/support/rig.h"

#include <stdlib.h>

static int status_of(const char *arguments)
{
	int status = job_wait(job_start("tracefs-run -m $MNT %s", arguments));

	assert_same(sh("ls instances"), "");
	return status;
}

MountTest(tracefs_run, counts_the_program_alone_from_its_exec)
{
	sh("tracefs-run -m $MNT -c $HIT -c 'add syscalls:sys_enter_execve' -- workload forks=2 threads=2 calls=25 "
	   "2>&1 | sed -n '1,/^$/p' > $TMP/counters");
	assert_number(count("$TMP/counters", "$HIT"), ==, 100);
	assert_number(count("$TMP/counters", "syscalls:sys_enter_execve"), ==, 0);
	assert_same(sh("ls instances"), "");
	assert_same(value("status", "state"), "idle");
}

MountTest(tracefs_run, by_default_finds_the_mount_and_counts_the_default_set)
{
	if (occurrences(slurp("/proc/self/mounts"), " fuse.tracefs ") > 1)
		skip("this machine has a tracefs mount of its own");
	assert_has(sh("cd /; tracefs-run -o $TMP/counters ls $MNT/instances"), "run-");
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

/* The number in that column of the first line that begins with the key. */
static double figure(const char *said, const char *key, int column)
{
	for (char **line = split(said, "\n"); *line; line++) {
		char **words = split(*line, " ");

		if (!strcmp(words[0], expand(key)) && length_of(words) > column)
			return strtod(words[column], NULL);
	}
	fail_at(__FILE__, __LINE__, "no %s in:\n%s", key, said);
}

MountTest(tracefs_run, its_times_are_those_that_the_program_itself_sees)
{
	const char *said = sh("tracefs-run -m $MNT -o $TMP/table bash -c 'TIMEFORMAT=\"own %%R %%U %%S\"; "
			      "time { sleep .1; awk \"BEGIN { while (++i < 3000000); }\"; "
			      "dd if=/dev/zero of=/dev/null bs=1M count=1000 status=none; }' 2>&1");
	const char *keys[] = { "elapsed_seconds", "user_seconds", "system_seconds" };

	for (int i = 0; i < 3; i++) {
		long ours_ms = (long)(1000 * figure(said, keys[i], 1)),
		     own_ms = (long)(1000 * figure(said, "own", i + 1));

		/* The rest is the shell's start. Only the elapsed time grows with the machine's load. */
		assert_number(ours_ms, >=, own_ms - 10);
		assert_number(ours_ms, <=, own_ms + (i ? 40 : 2000));
	}
	assert_number(labs((long)(1000 * figure(said, "cpus_utilised", 1)) -
			   (long)((double)count("$TMP/table", "cpu-clock") / figure(said, keys[0], 1) / 1e6)),
		      <=, 2);
	assert_same(sh("awk '{ print NF }' $TMP/table | uniq"), "8\n");
	assert_lacks(said, "warning");
}

MountTest(tracefs_run, warns_if_most_of_the_cpu_time_went_unobserved)
{
	assert_has(sh("tracefs-run -m $MNT -c 'inherit off; count' sh -c 'awk \"BEGIN { while (++i < 8000000); }\"; :' "
		      "2>&1"),
		   "warning: the events saw only ");
}

MountTest(tracefs_run, leaves_the_program_its_environment_descriptors_and_ignored_signals)
{
	const char *probes[] = {
		"env -i output=1 mount=2 %s /usr/bin/env", "%s ls /proc/self/fd <&-",
		"env --ignore-signal=HUP,CHLD --block-signal=USR1 %s grep -E 'Sig(Ign|Blk)' /proc/self/status"
	};

	for (int i = 0; i < 3; i++) {
		char **around = split(text(" %s", probes[i]), "%");

		assert_same(sh("%s $(which tracefs-run) -m $MNT -w $TMP/data %s", around[0], around[1] + 1),
			    sh("%s %s", around[0], around[1] + 1));
	}
}

MountTest(tracefs_run, a_program_that_cannot_be_run_gives_one_message)
{
	put_file("$TMP/script", "#!/no/such/shell\n");
	sh("chmod +x $TMP/script");
	assert_same(sh_fails("tracefs-run -m $MNT -k -r 3 nowhere"),
		    "tracefs-run: cannot run nowhere: command not found\n");
	assert_same(sh_fails("tracefs-run -m $MNT /etc"), "tracefs-run: cannot run /etc: Permission denied\n");
	assert_has(sh_fails("tracefs-run -m $MNT $TMP/script"), "interpreter");
	assert_same(sh("ls instances"), "");
	assert_has(sh("tracefs-run -m $MNT -c $HIT sh -c 'exit 127' 2>&1; true"), "enabled_ns");
}

MountTest(tracefs_run, answers_help_and_version_and_refuses_bad_options)
{
	assert_has(sh("tracefs-run --help"), "-w FILE");
	assert_same(sh("tracefs-run --version"), sh("$TRACEFS --version | sed 's/ /-run /'"));
	for (char **bad = split("--nope|-r 0|-r 3x|-r ''|-w -|-o /no/file|-o /dev/full|-o $TMP/f -w $TMP/./f", "|");
	     *bad; bad++)
		assert_number(status_of(text("%s true", *bad)), ==, 125);
}

/* Each run of this script has the number of those before it in $n. */
#define NUMBERED "sh -c 'n=$(cat $TMP/runs 2>/dev/null | wc -l); echo >> $TMP/runs; "

MountTest(tracefs_run, r_gives_the_mean_and_its_standard_error)
{
	const char *said = sh("tracefs-run -m $MNT -r 3 -k -o $TMP/table -c $HIT " NUMBERED
			      "exec workload calls=$((10 + 10 * n))' 2>&1");

	assert_number(count("$TMP/table", "$HIT"), ==, 20);
	/* 10, 20 and 30 deviate by 10, and their mean by 10 over the root of 3. */
	assert_same(cell("$TMP/table", "$HIT", "spread_percent"), "28.87");
	assert_number(figure(said, "runs", 1), ==, 3);
	assert_number(100 * figure(said, "elapsed_seconds", 3), >, 0);
	assert_number(count(split(sh("ls -d $MNT/instances/*/counters | paste -s"), "\n")[0], "$HIT"), ==, 30);
}

MountTest(tracefs_run, r_ends_at_a_run_that_ends_otherwise_and_leaves_it_out)
{
	assert_number(
		status_of("-r 9 -c $HIT 2> $TMP/said " NUMBERED "[ $n -lt 2 ] || exit 7; exec workload calls=10'"), ==,
		7);
	assert_has(slurp("$TMP/said"), "run 3 of 9 ended with status 7");
	assert_number(figure(slurp("$TMP/said"), "$HIT", 1), ==, 10);
	assert_number(figure(slurp("$TMP/said"), "runs", 1), ==, 2);

	assert_number(status_of("-r 3 false 2> $TMP/said"), ==, 1);
	assert_number(figure(slurp("$TMP/said"), "runs", 1), ==, 3);
}

MountTest(tracefs_run, ctrl_c_ends_the_repeats_with_the_means_so_far)
{
	struct job *job = job_start("exec tracefs-run -m $MNT -r 9 -c $HIT " NUMBERED
				    "[ $n -lt 2 ] || exec workload wait; exec workload calls=10'");

	workload_await(job, 1);
	kill(-job->pid, SIGINT);
	eventually(!job_running(job));
	assert_number(job->status, ==, 128 + SIGINT);
	assert_number(figure(slurp(job->err), "$HIT", 1), ==, 10);
	assert_number(figure(slurp(job->err), "runs", 1), ==, 2);
	assert_same(sh("ls instances"), "");
}

static void enter_without_a_mount(void)
{
	if (strstr(slurp("/proc/self/mounts"), " fuse.tracefs "))
		skip("this machine has a tracefs mount of its own");
	sh("mkdir -m 1777 'own tmp'");
	setenv("TMPDIR", expand("$TMP/own tmp"), 1);
}

static void assert_nothing_is_left(void)
{
	assert_same(sh("ls -A 'own tmp'"), "");
	assert_lacks(slurp("/proc/self/mounts"), "fuse.tracefs");
	/* The daemons of other tests have the same arguments, in other namespaces. */
	eventually(!*sh("pgrep --ns $$ --nslist mnt -x tracefs -r R,S,D || true"));
}

UnmountedTest(tracefs_run, makes_a_mount_that_the_program_cannot_see_and_that_goes_however_it_ends)
{
	const char *look =
		"sh -c 'cat /proc/self/mountinfo; readlink /proc/self/ns/*; ls -A \"$TMPDIR\" /proc/self/fd'";

	enter_without_a_mount();
	assert_same(sh("tracefs-run %s", look), sh("%s", look));
	assert_nothing_is_left();
	for (const int *number = (const int[]){ SIGTERM, SIGKILL, 0 }; *number; number++) {
		struct job *job = job_start("exec tracefs-run -o table -w data -c $HIT workload calls=3 wait");

		workload_await(job, 1);
		sh("tracefs-run -o other -c $HIT workload calls=5");
		assert_number(count("other", "$HIT"), ==, 5);
		kill(job->pid, *number);
		eventually(!job_running(job));
		assert_nothing_is_left();
		if (*number == SIGTERM)
			assert_number(count("table", "$HIT"), ==, 3);
	}
}

UnmountedTest(tracefs_run, k_keeps_a_mount_of_its_own_and_says_how_to_remove_it)
{
	enter_without_a_mount();
	sh("tracefs-run -k -c $HIT workload calls=4 2> said");
	assert_number(count(sh("printf %%s/counters \"$(sed -n 's/^tracefs-run: kept //p' said)\""), "$HIT"), ==, 4);
	sh("eval \"$(sed -n 's/.*remove that with: //p' said)\"");
	assert_nothing_is_left();
}

UnmountedTest(tracefs_run, an_ordinary_user_gets_a_private_mount_too)
{
	enter_without_a_mount();
	if (to_number(slurp("/proc/sys/kernel/perf_event_paranoid")) > 2)
		skip("this kernel lets ordinary users count nothing");
	/* fusermount3 opens the device with the user's rights. */
	sh("cp $TRACEFS $TRACEFS-run .; mknod -m 666 fuse c 10 229; mount --bind fuse /dev/fuse; mkdir -m 777 out");
	sh("setpriv --reuid=65534 --regid=65534 --clear-groups ./tracefs-run -o out/table -w out/data "
	   "-c 'stack fp; sample page-faults/period=1/' true");
	assert_number(count("out/table", "page-faults/period=1/"), >, 0);
	assert_number(to_number(sh("perf script -f -F event -i out/data | wc -l")), ==,
		      count("out/table", "page-faults/period=1/"));
	assert_same(sh("ls out"), "data\ntable\n");
	assert_nothing_is_left();
}
