/* The spool and its disk: direct writes, a disk that fills, and a daemon that dies. */
#include "tests/mount/spool.h"

#include <stdlib.h>
#include <sys/mount.h>

static const char *folder_on_disk(void)
{
	char *folder = split(sh("mktemp -d /var/tmp/tracefs-test-XXXXXX"), "\n")[0];
	int probe = open(folder, O_TMPFILE | O_WRONLY | O_DIRECT | O_CLOEXEC, 0600);

	if (probe < 0) {
		rmdir(folder);
		skip("/var/tmp has no O_DIRECT");
	}
	close(probe);
	return folder;
}

static long open_flags_of_spool(void)
{
	return strtol(sh("cd /proc/%d; awk '/^flags/ { print $2 }' fdinfo/$(find fd -lname \"$SPOOL/*\" -printf %%f)",
			 daemon_pid()),
		      NULL, 8);
}

SpoolTest(spool_disk, direct_writes_of_large_samples_keep_every_byte)
{
	spool_mount(folder_on_disk(), engine);
	struct job *program = workload_paused("cpu=1 wait calls=1 wait calls=1500 wait calls=1499");

	control("target pid %d; ring 16M; stack dwarf,8192; spool run size=10M; sample $HIT", program->pid);
	workload_step(program);
	eventually(spool_open_files());
	long flags = open_flags_of_spool();

	workload_step(program);
	control("flush");
	job_finish(program);
	spool_stop();
	/* Before any verdict, so that a failure leaves nothing on the disk. */
	sh("mkdir $TMP/copy; cp $SPOOL/* $TMP/copy; rm -r $SPOOL");
	setenv("SPOOL", expand("$TMP/copy"), 1);
	assert_number(flags & O_DIRECT, !=, 0);
	assert_same(spool_listing(), "run.0001.data run.0002.data run.0003.data");
	assert_same(spool_calls("*"), "0-2999");
	assert_same(sh("perf script -i $SPOOL/run.0002.data -F ip,sym --max-stack 2 --no-inline | grep -c make_calls"),
		    sh("perf script -i $SPOOL/run.0002.data -G -F tid | wc -l"));
	assert_number(number("stats", "complete"), ==, 1);
}

SpoolTest(spool_disk, a_full_disk_is_counted_and_logged_and_stops_nothing_else)
{
	/* A full disk costs a file its last segment, so this must hold a whole one: up to 2 MiB. */
	sh("mkdir $TMP/small; mount -t tmpfs -o size=3M tmpfs $TMP/small");
	spool_mount("$TMP/small", engine);
	control("spool run; sample $HIT");
	struct job *reader = reader_start("cat", "perf.data");

	workload("cpu=1 calls=50000");
	eventually(strstr(slurp("error_log"), "No space left"));
	assert_same(value("status", "state"), "running");
	control("stop");
	job_finish(reader);
	assert_calls(reader->out, 0, 49999);
	assert_number(count("counters", "$HIT"), ==, 50000);
	eventually(!spool_open_files());
	long kept = occurrences(spool_script("run.0001.data", "tid"), "\n");
	long sample_bytes = number("cpu1/stats", "data_head") / 50000;

	assert_same(spool_calls("run.0001.data"), text("0-%ld", kept - 1));
	eventually(number("stats", "overrun_bytes") >=
		   (50000 - occurrences(spool_script("*", "tid"), "\n")) * sample_bytes);
	assert_number(number("stats", "complete"), ==, 0);
	assert_has(slurp("gaps"), "overrun");
}

UnmountedTest(spool_disk, writing_resumes_once_the_disk_has_room)
{
	sh("mkdir $TMP/small; mount -t tmpfs -o size=4M tmpfs $TMP/small; fallocate -l 4M $TMP/small/filler");
	spool_mount("$TMP/small", "rw");
	control("spool run; sample $HIT");
	workload("calls=100");
	eventually(strstr(slurp("error_log"), "No space left"));
	sh("rm $SPOOL/filler");
	/* A file that was begun just before there was room stays empty, and is given up. */
	eventually((workload("calls=1"), *sh("find $SPOOL -type f -size +0 || true")));
	workload("cpu=1 calls=500");
	spool_stop();
	assert_has(spool_calls("*"), "0-499");
}

static void assert_mounts_unfinished(const char *path, long least, long most)
{
	mount_by(text("\"$TRACEFS\" %s $MNT", path));
	long samples = number("stats", "samples");

	assert_number(samples, >=, least);
	assert_number(samples, <=, most);
	assert_number(number("stats", "complete"), ==, 0);
	assert_same(snapshot_calls("perf.data"), text("0-%ld", samples - 1));
	assert_number(to_number(sh("grep -c \"workload.$HIT.*$FIELD\" samples")), ==, samples);
	unmount();
}

SpoolTest(spool_disk, after_sigkill_the_file_mounts_up_to_its_last_whole_record)
{
	sh("mkdir $TMP/spool $TMP/doomed");
	struct job *doomed = job_start("exec \"$TRACEFS\" -f none $TMP/doomed -o spool=$TMP/spool,%s", engine);
	struct job *program = workload_paused("cpu=1 wait calls=5000 wait name=the-last-record wait");

	eventually(exists("$TMP/doomed/control"));
	control_at("$TMP/doomed/control", "target pid %d; spool run; sample $HIT", program->pid);
	workload_step(program);
	eventually(number("$TMP/doomed/stats", "samples") == 5000);
	workload_step(program);
	eventually(!job_wait(job_start("grep -q the-last-record $TMP/spool/run.0001.data")));
	kill(doomed->pid, SIGKILL);
	job_wait(doomed);
	umount2(expand("$TMP/doomed"), MNT_DETACH);
	assert_mounts_unfinished("$TMP/spool/run.0001.data", 5000, 5000);
	sh("head -c 200001 $TMP/spool/run.0001.data > $TMP/cut");
	assert_mounts_unfinished("$TMP/cut", 1000, 4999);
}
