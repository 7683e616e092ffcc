/* `spool`: perf.data files that each stand alone. */
#include "tests/mount/spool.h"

#include <stdlib.h>

void spool_mount(const char *folder, const char *options)
{
	setenv("SPOOL", expand(folder), 1);
	sh("mkdir -p $SPOOL");
	mount_with(text("spool=$SPOOL,%s", options));
}

char *spool_listing(void)
{
	return sh("ls -A $SPOOL | xargs echo -n");
}

long spool_open_files(void)
{
	return daemon_descriptors(expand("$SPOOL/"));
}

void spool_stop(void)
{
	struct job *notices = reader_start("cat", "notices");

	control("stop");
	eventually(*sh("cd $SPOOL; last=$(ls -t | head -1); grep -F \"spool\t$last\" %s || true", notices->out) &&
		   !spool_open_files());
	kill(notices->pid, SIGTERM);
	job_wait(notices);
}

char *spool_script(const char *pattern, const char *fields)
{
	return sh("for file in $SPOOL/%s; do perf script -i $file -G -F %s || exit; done", pattern, fields);
}

static long file_count(void)
{
	return length_of(split(spool_listing(), " "));
}

static long largest_file(void)
{
	return to_number(sh("stat -c %%s $SPOOL/* | sort -n | tail -1"));
}

/* The workload is named, and maps its program, before the first of its calls; every later file must repeat that. */
static void assert_files_stand_alone(long size_kib, const char *options, long calls)
{
	struct job *program = workload_paused("cpu=1 wait name=renamed calls=%ld", calls);

	control("target pid %d; spool run size=%ldK %s; stack fp; sample $HIT", program->pid, size_kib, options);
	job_finish(program);
	spool_stop();
	assert_number(file_count(), >=, 3);
	assert_number(largest_file(), <=, size_kib << 10);
	char *all = sh("for file in $SPOOL/*; do perf script -i $file -F comm,trace,ip,sym || exit; done");

	put_file("$TMP/all", all);
	assert_same(call_ranges(sh("grep \"^ *renamed .*$FIELD: 0x\" $TMP/all")), text("0-%ld", calls - 1));
	assert_number(occurrences(all, " walk_steps"), ==, calls);
	assert_number(number("stats", "complete"), ==, 1);
}

SpoolTest(spool, rotated_files_hold_each_call_once_with_its_names_and_fields)
{
	spool_mount("$TMP/spool", engine);
	assert_files_stand_alone(128, "", 3000);
	assert_has(spool_listing(), "run.0001.data run.0002.data run.0003.data");
}

UnmountedTest(spool, compressed_files_stand_alone_and_are_smaller)
{
	spool_mount("$TMP/spool", "rw");
	if (!strstr(sh("perf version --build-options | grep zstd"), " on "))
		skip("this perf has no zstd");
	assert_files_stand_alone(64, "zstd", 40000);
	assert_number(to_number(sh("cat $SPOOL/* | wc -c")), <, number("stats", "data_head") / 3);
	char *in_first = sh("perf script -i $SPOOL/run.0001.data -G -F tid | wc -l");

	unmount();
	mount_by("\"$TRACEFS\" $SPOOL/run.0001.data $MNT");
	assert_number(number("stats", "samples"), ==, to_number(in_first));
}

UnmountedTest(spool, keep_leaves_only_the_newest_files)
{
	spool_mount("$TMP/spool", "rw");
	struct job *program = workload_paused("cpu=1 wait calls=10000");

	control("target pid %d; spool run size=64K keep=2; sample $HIT", program->pid);
	job_finish(program);
	spool_stop();
	long kept = occurrences(spool_script("*", "tid"), "\n");

	assert_number(file_count(), ==, 2);
	assert_lacks(spool_listing(), "0001");
	assert_same(spool_calls("*"), text("%ld-9999", 10000 - kept));
	assert_number(number("stats", "complete"), ==, 1);
}

SpoolTest(spool, stop_and_new_events_each_end_a_file_and_spool_off_ends_the_last)
{
	spool_mount("$TMP/spool", engine);
	control("spool run; sample $HIT");
	workload("cpu=1 calls=10");
	spool_stop();
	assert_same(spool_calls("*"), "0-9");
	workload("calls=5");
	control("start");
	workload("cpu=0 calls=20");
	control("sample $EXIT");
	workload("calls=30");
	control("flush; spool off");
	workload("calls=40");
	control("stop");
	eventually(!spool_open_files());
	assert_same(spool_listing(), "run.0001.data run.0002.data run.0003.data");
	assert_same(spool_calls("run.0002.data"), "0-19");
	assert_number(occurrences(spool_script("run.0003.data", "event"), expand("$EXIT")), ==, 30);
	assert_number(perf_samples("perf.data"), ==, 70);
}

SpoolTest(spool, drains_many_backlogs_and_finishes_its_file_at_unmount)
{
	spool_mount("$TMP/spool", engine);
	control("ring 256K; backlog 512K; spool run; sample $HIT");
	struct job *program = workload_paused("cpu=1 wait %s", sh("printf 'calls=1000 wait %%.0s' {1..40}"));

	for (int batch = 0; batch < 40; batch++) {
		workload_step(program);
		control("flush");
		eventually(number("cpu1/stats", "data_head") == number("cpu1/stats", "data_tail"));
	}
	assert_number(number("stats", "complete"), ==, 1);
	unmount();
	assert_same(spool_calls("*"), "0-39999");
}

UnmountedTest(spool, never_overwrites_a_file_or_follows_a_link)
{
	spool_mount("$TMP/spool", "rw");
	put_file("$SPOOL/run.0001.data", "earlier");
	control("spool run; stop; sample $HIT; stop");
	/* These appear after the daemon has looked at the folder. */
	sh("cd $SPOOL; set -C; echo -n later > run.0002.data; ln -s $TMP/outside run.0003.data");
	control("spool run keep=1; start");
	workload("calls=3");
	spool_stop();
	assert_same(spool_calls("run.0004.data"), "0-2");
	assert_same(sh("cat $SPOOL/run.000[12].data"), "earlierlater");
	check(!exists("$TMP/outside"), "it wrote through the link");
}

UnmountedTest(spool, a_name_cannot_leave_the_folder)
{
	spool_mount("$TMP/parent/spool", "rw");
	for (char **name = split("../up .. . $TMP/parent/absolute sub/name .hidden", " "); *name; name++)
		assert_has(refused(EINVAL, "spool %s; sample $HIT", *name), "plain file name");
	assert_has(refused(EINVAL, "spool run size=1K"), "64K");
	assert_has(refused(EINVAL, "spool run keep=0"), "keep=");
	assert_same(sh("cd $TMP/parent; find . -mindepth 1"), "./spool\n");
	assert_same(value("status", "state"), "idle");
}

MountTest(spool, needs_the_mount_option)
{
	assert_has(refused(EACCES, "spool run; sample $HIT"), "spool=DIR");
	assert_same(value("status", "state"), "idle");
}
