/* Losses travel with the data: a copy of a capture tells what its source does, to us and to stock perf. */
#include "tests/mount/spool.h"

#define FLOOD 100000

/* The sum of the file's LOST records, by stock perf. */
static long lost_by_perf(const char *path)
{
	return to_number(sh("perf script -i %s -F tid --show-lost-events | "
			    "awk '/PERF_RECORD_LOST/ { n += $NF } END { print n + 0 }'",
			    path));
}

static void remount_on(const char *path)
{
	unmount();
	mount_by(text("\"$TRACEFS\" %s $MNT", path));
}

static long spooled_hits(void)
{
	long hits = occurrences(spool_script("*", "tid"), "\n");

	for (char **name = split(spool_listing(), " "); *name; name++)
		hits += lost_by_perf(text("$SPOOL/%s", *name));
	return hits;
}

MountTest(loss_copies, a_snapshot_of_a_running_capture_carries_its_losses)
{
	struct job *program = workload_paused("cpu=1 wait calls=%d wait", FLOOD);

	control("target pid %d; ring 16K; backlog 128K; sample $HIT", program->pid);
	workload_step(program);
	sh("mkdir snapshots/a; cp snapshots/a/perf.data $TMP/copy");
	long lost = number("snapshots/a/stats", "lost_records");
	char *want = sh("tail -n +2 snapshots/a/gaps | cut -f 2,6 | sort -u");

	assert_number(lost, >, FLOOD / 2);
	assert_number(lost_by_perf("$TMP/copy"), ==, lost);
	assert_same(sh("grep -P '\\tloss\\t' snapshots/a/notices | cut -f 3"), "lost_records cpu=1\n");
	remount_on("$TMP/copy");
	assert_number(number("stats", "lost_records"), ==, lost);
	assert_number(number("stats", "complete"), ==, 0);
	assert_same(sh("tail -n +2 gaps | cut -f 2,6 | sort -u"), want);
}

MountTest(loss_copies, the_copy_of_a_cut_recording_says_that_it_was_cut)
{
	control("sample $HIT");
	workload("cpu=1 calls=1000");
	control("stop");
	sh("cat perf.data > $TMP/whole; head -c -1001 $TMP/whole > $TMP/cut");
	remount_on("$TMP/cut");
	sh("cp perf.data $TMP/copy; perf script -i $TMP/copy -F tid");
	remount_on("$TMP/copy");
	assert_number(number("stats", "complete"), ==, 0);
	assert_has(slurp("gaps"), "cut_short");
}

MountTest(loss_copies, reset_while_running_keeps_the_books)
{
	struct job *program = workload_paused("cpu=1 wait calls=2000000000");

	control("target pid %d; sample $HIT", program->pid);
	assert_number(write(program->input, "\n", 1), ==, 1);
	for (int i = 0; i < 20; i++) {
		control("start");
		eventually(count("counters", "$HIT") > 0);
		control("reset");
		control("stop");
		long unexplained =
			count("counters", "$HIT") - number("stats", "samples") - number("stats", "lost_records");

		/* A hit may be under way at the reset, and another at the stop. */
		assert_number(unexplained, >=, 0);
		assert_number(unexplained, <=, 2);
	}
	kill(program->pid, SIGKILL);
	job_wait(program);
}

UnmountedTest(loss_copies, a_spool_tells_of_its_removed_folder_and_goes_on_in_the_new_one)
{
	struct job *program = workload_paused("cpu=1 wait calls=300 wait calls=200 wait");

	spool_mount("$TMP/spool", "rw");
	control("target pid %d; spool run; sample $HIT", program->pid);
	workload_step(program);
	eventually(*spool_listing());
	sh("rm -r $SPOOL; mkdir $SPOOL");
	workload_step(program);
	spool_stop();
	assert_has(slurp("error_log"), "was removed");
	assert_number(number("stats", "complete"), ==, 0);
	assert_number(spooled_hits(), ==, 500);
}

UnmountedTest(loss_copies, the_files_around_a_full_disk_account_for_every_hit)
{
	struct job *program = workload_paused("cpu=1 wait calls=50000 wait");

	sh("mkdir $TMP/small; mount -t tmpfs -o size=4M tmpfs $TMP/small; fallocate -l 1M $TMP/small/filler");
	spool_mount("$TMP/small", "rw");
	control("target pid %d; ring 16M; spool run; sample $HIT", program->pid);
	workload_step(program);
	eventually(strstr(slurp("error_log"), "No space left"));
	sh("mount -o remount,size=32M $SPOOL; rm $SPOOL/filler");
	control("stop");
	eventually(!spool_open_files() && spooled_hits() == 50000);
	remount_on("$SPOOL/run.0001.data");
	assert_number(number("stats", "complete"), ==, 0);
}

UnmountedTest(loss_copies, a_spool_in_overwrite_mode_counts_what_was_overwritten)
{
	struct job *program = workload_paused("cpu=1 wait calls=20000 wait");

	spool_mount("$TMP/spool", "rw");
	control("target pid %d; mode overwrite; ring 4M; backlog 512K; spool run; sample $HIT", program->pid);
	workload_step(program);
	spool_stop();
	assert_number(lost_by_perf("$SPOOL/run.0001.data"), >, 0);
	assert_number(spooled_hits(), ==, 20000);
	assert_has(sh("mkdir snapshots/a; cat snapshots/a/notices"), "warning\tin overwrite mode");
}
