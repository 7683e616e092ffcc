/* tracefs-run: the report, the warnings of loss, and the perf.data of -w. */
#include "tests/support/rig.h"

#define RUN "tracefs-run -m $MNT -o $TMP/table -c \"sample $HIT\" "

static void assert_file_format(const char *path)
{
	assert_number(to_number(sh("od -An -j8 -N8 -tu8 %s", path)), ==, 104);
}

MountTest(tracefs_run, prints_the_top_of_the_report_only_if_it_sampled)
{
	const char *said = sh(RUN "-k workload calls=15 2>&1");
	const char *top = sh("awk 'NR == 2 { print $1, $2, $5, $6, $7 }' instances/*/report");

	put_file("$TMP/said", said);
	assert_has(top, "100.00 100.00 15 ");
	assert_has(sh("tr -s ' ' < $TMP/said"), top);
	assert_lacks(said, "warning");
	assert_lacks(sh("tracefs-run -m $MNT workload calls=15 2>&1"), "self_percent");
}

MountTest(tracefs_run, warns_of_what_a_full_backlog_lost_and_says_what_to_do)
{
	const char *said = sh(RUN "-k -c 'ring 64K; backlog 1M' workload calls=100000 2>&1");
	const char *stats = split(sh("ls -d $MNT/instances/*/stats"), "\n")[0];

	assert_has(said, text("lost (%ld records, against %ld samples kept)", 100000 - number(stats, "samples"),
			      number(stats, "samples")));
	assert_has(said, "-w FILE");
	assert_has(sh(RUN "-c 'mode overwrite; backlog 1M' workload calls=40000 2>&1"), "lost to mode overwrite");
	assert_lacks(sh(RUN "-c 'mode overwrite; backlog 1M' workload calls=40 2>&1"), "warning");
}

MountTest(tracefs_run, w_writes_while_the_program_runs_and_past_the_backlog)
{
	struct job *job = job_start("exec " RUN "-c 'ring 2M; backlog 1M' -w \"$TMP/a b\" workload calls=15000 wait "
				    "calls=15000 wait calls=15000 wait calls=15000 wait");

	for (long step = 1; step <= 4; step++) {
		if (step == 1)
			workload_await(job, 1);
		else
			workload_step(job);
		eventually(to_number(sh("perf script -F cpu -i \"$TMP/a b\" | wc -l || true")) == step * 15000);
	}
	job_finish(job);
	assert_lacks(slurp(job->err), "warning");
	assert_has(slurp(job->err), " 60000 ");
	sh("mv \"$TMP/a b\" $TMP/data");
	assert_file_format("$TMP/data");
	assert_number(to_number(sh("stat -c %%s $TMP/data")), >, 4 << 20);
	assert_same(snapshot_calls("$TMP/data"), "0-59999");
	unmount();
	mount_by("$TRACEFS $TMP/data $MNT");
	assert_number(number("stats", "samples"), ==, 60000);
	assert_number(number("stats", "complete"), ==, 1);
}

MountTest(tracefs_run, w_records_the_build_id_of_the_program)
{
	sh("cp $(which workload) $TMP/'wörk\\load'; " RUN "-w $TMP/data $TMP/'wörk\\load' calls=1");
	assert_has(sh("perf buildid-list -i $TMP/data"),
		   sh("echo $(perf buildid-list -i $(which workload)) $TMP/'wörk\\load'"));
}

MountTest(tracefs_run, w_keeps_the_previous_file_and_touches_nothing_if_nothing_ran)
{
	put_file("$TMP/out/data", "first");
	sh("ln -s out/data $TMP/link; " RUN "-w $TMP/link -r 2 workload calls=5");
	for (int round = 0; round < 2; round++) {
		assert_same(sh("ls $TMP/out"), "data\ndata.old\n");
		assert_same(slurp("$TMP/out/data.old"), "first");
		assert_same(snapshot_calls("$TMP/link"), "0-4");
		sh_fails(RUN "-w $TMP/out/data nowhere");
		sh_fails(RUN "-w $TMP/out/new -c nonsense true");
	}
	assert_has(sh_fails(RUN "-w $TMP/no/data touch $TMP/ran"), "cannot write $TMP/no/data");
	assert_has(sh_fails(RUN "-w $TMP/out touch $TMP/ran"), "Is a directory");
	check(!exists("$TMP/ran"), "the program ran");
	assert_has(sh_fails(RUN "-w $TMP/twice " RUN "-w $TMP/twice true"), "another run is writing it");
	assert_has(sh_fails(RUN "-w $TMP/gone rm $TMP/gone"), "was removed");
}

MountTest(tracefs_run, w_on_a_full_disk_says_so_and_lets_the_program_finish)
{
	struct job *job;

	sh("mkdir $TMP/small; mount -t tmpfs -o size=256K none $TMP/small");
	job = job_start(RUN "-w $TMP/small/data workload calls=10000");
	assert_number(job_wait(job), ==, 125);
	assert_has(slurp(job->err), "No space left");
	assert_number(count("$TMP/table", "$HIT"), ==, 10000);
	assert_has(snapshot_calls("$TMP/small/data"), "0-");

	/* There is room for this one, but not for its second form beside it. */
	assert_has(sh("rm $TMP/small/data; " RUN "-w $TMP/small/data workload calls=1500 2>&1"), "pipe format");
	assert_same(sh("ls $TMP/small"), "data\n");
	assert_same(snapshot_calls("$TMP/small/data"), "0-1499");
	sh(RUN "-w $TMP/small/data true; umount $TMP/small");
}

MountTest(tracefs_run, w_feeds_a_pipe_and_does_not_wait_for_a_child_that_stays)
{
	sh(RUN "-w >(cat > $TMP/piped) workload calls=7; wait $!");
	assert_calls("$TMP/piped", 0, 6);

	sh("mkfifo $TMP/hold; " RUN "-w $TMP/data sh -c 'cat $TMP/hold > /dev/null & exec workload calls=3'; "
	   "echo > $TMP/hold");
	assert_same(snapshot_calls("$TMP/data"), "0-2");
}

MountTest(tracefs_run, w_is_finished_after_ctrl_c)
{
	struct job *job = job_start("exec " RUN "-w $TMP/data workload calls=3 wait");

	workload_await(job, 1);
	kill(-job->pid, SIGINT);
	eventually(!job_running(job));
	assert_number(job->status, ==, 128 + SIGINT);
	assert_has(slurp(job->err), "self_percent");
	assert_file_format("$TMP/data");
	assert_same(snapshot_calls("$TMP/data"), "0-2");
}

MountTest(tracefs_run, w_keeps_what_it_has_if_the_instance_goes_away)
{
	struct job *job = job_start("exec " RUN "-w $TMP/data workload calls=3 wait");

	workload_await(job, 1);
	eventually(to_number(sh("perf script -F cpu -i $TMP/data | wc -l || true")) == 3);
	sh("rmdir instances/*");
	assert_number(job_wait(job), ==, 125);
	assert_has(slurp(job->err), "went away");
	assert_same(snapshot_calls("$TMP/data"), "0-2");
}
