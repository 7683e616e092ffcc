/* The daemon, its readers and its targets all end at awkward moments. Nothing may hang. */
#include "tests/support/rig.h"

#include <sys/mount.h>

#define READERS 4

static bool mounted(void)
{
	return occurrences(slurp("/proc/self/mounts"), " $MNT fuse.tracefs ") > 0;
}

/* One that the test may kill. The test stays outside the mount, so that it is not what keeps it busy. */
static struct job *daemon_start(void)
{
	struct job *daemon = job_start("exec \"$TRACEFS\" -f none $MNT");

	eventually(mounted());
	control_at("$MNT/control", "interval 1000s; sample $HIT");
	return daemon;
}

/* Ended by NULL. The first has the raw stream, and the second the decoded one. */
static struct job **park_readers(void)
{
	static const char *const files[READERS] = { "cpu1/perf.data", "samples", "notices", "intervals" };
	static struct job *readers[READERS + 1];

	for (int i = 0; i < READERS; i++) {
		readers[i] = reader_start("cat", text("$MNT/%s", files[i]));
		job_await_call(readers[i], SYS_read);
	}
	return readers;
}

static void assert_all_fail(struct job **readers)
{
	for (; *readers; readers++)
		assert_number(job_wait(*readers), ==, 1);
}

static void assert_rows(const struct job *reader, long rows)
{
	assert_number(occurrences(slurp(reader->out), "$HIT"), ==, rows);
}

UnmountedTest(endings, sigterm_ends_every_kind_of_reader_with_all_its_data)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	workload("cpu=1 calls=500");
	kill(daemon->pid, SIGTERM);
	for (int i = 0; i < READERS; i++)
		job_finish(readers[i]);
	job_finish(daemon);
	assert_calls(readers[0]->out, 0, 499);
	assert_rows(readers[1], 500);
	check(!mounted(), "it is still mounted");
}

UnmountedTest(endings, sigterm_does_not_wait_for_ever_for_a_stopped_reader)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	for (int i = 0; i < READERS; i++)
		kill(readers[i]->pid, SIGSTOP);
	kill(daemon->pid, SIGTERM);
	job_finish(daemon);
	check(!mounted(), "it is still mounted");
	for (; *readers; readers++) {
		kill((*readers)->pid, SIGCONT);
		assert_number(job_wait(*readers), <=, 1);
	}
}

UnmountedTest(endings, umount_is_refused_while_readers_wait_and_force_cuts_them_off)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	check(umount(expand("$MNT")) && errno == EBUSY, "umount: %m");
	assert_same(value("$MNT/status", "state"), "running");
	umount2(expand("$MNT"), MNT_FORCE);
	assert_all_fail(readers);
	job_finish(daemon);
	check(!mounted(), "it is still mounted");
}

UnmountedTest(endings, a_lazy_umount_serves_readers_until_the_last_has_gone)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	check(!umount2(expand("$MNT"), MNT_DETACH), "umount: %m");
	workload("calls=9");
	eventually(occurrences(slurp(readers[1]->out), "$HIT") == 9);
	for (; *readers; readers++) {
		check(job_running(daemon), "the daemon has left a reader");
		kill((*readers)->pid, SIGINT);
		assert_number(job_wait(*readers), ==, 128 + SIGINT);
	}
	job_finish(daemon);
}

UnmountedTest(endings, sigterm_after_a_lazy_umount_spares_the_next_mount)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	check(!umount2(expand("$MNT"), MNT_DETACH), "umount: %m");
	mount_with("rw");
	kill(daemon->pid, SIGTERM);
	for (; *readers; readers++)
		job_finish(*readers);
	job_finish(daemon);
	assert_same(value("$MNT/status", "state"), "idle");
}

UnmountedTest(endings, after_sigkill_readers_get_an_error_and_mounting_again_is_one_step)
{
	struct job *daemon = daemon_start(), **readers = park_readers();

	kill(daemon->pid, SIGKILL);
	assert_all_fail(readers);
	assert_number(job_wait(daemon), ==, 128 + SIGKILL);
	mount_with("rw");
	assert_number(occurrences(slurp("/proc/self/mounts"), " $MNT "), ==, 1);
	control("sample $HIT");
	workload("calls=5");
	assert_number(count("counters", "$HIT"), ==, 5);
}

EngineTest(endings, readers_killed_in_mid_read_leave_nothing_behind)
{
	control("sample $HIT");
	struct job *caller = job_start("exec workload cpu=1 rate=5000 calls=1000000");

	for (int round = 0; round < 3; round++) {
		for (char **file = split("cpu1/perf.data samples notices", " "); *file; file++) {
			struct job *reader = reader_start("cat", *file);

			eventually(*slurp(reader->out));
			kill(reader->pid, SIGKILL);
			assert_number(job_wait(reader), ==, 128 + SIGKILL);
		}
	}
	kill(caller->pid, SIGKILL);
	job_wait(caller);
	control("stop");
	eventually(number("stats", "readers") == 0);
	assert_number(perf_samples("perf.data"), ==, count("counters", "$HIT"));
}

EngineTest(endings, a_stopped_reader_holds_nobody_up_and_misses_nothing)
{
	control("interval 1000s; sample $HIT");
	struct job **readers = park_readers();

	kill(readers[0]->pid, SIGSTOP);
	kill(readers[1]->pid, SIGSTOP);
	workload("cpu=1 calls=2000");
	control("stop");
	assert_calls("perf.data", 0, 1999);
	control("clear");
	for (int i = 0; i < 2; i++) {
		kill(readers[i]->pid, SIGCONT);
		job_finish(readers[i]);
	}
	assert_calls(readers[0]->out, 0, 1999);
	assert_rows(readers[1], 2000);
}

MountTest(endings, files_that_are_open_outlive_rmdir)
{
	const char *path = instance_new("gone");
	char block[4096];

	control_at(path, "sample $HIT");
	workload("calls=30");
	sh("mkdir instances/gone/snapshots/kept");
	int writer = open_file(path, O_WRONLY), counters = open_file("instances/gone/counters", O_RDONLY);
	struct job *live = reader_stalled("instances/gone/samples");
	struct job *frozen = reader_stalled("instances/gone/snapshots/kept/samples");

	sh("rmdir instances/gone");
	instance_new("gone");
	assert_number(write_errno(writer, "sample $HIT\n"), ==, ENODEV);
	assert_same(value("instances/gone/status", "state"), "idle");
	assert_number(read(counters, block, sizeof(block)), >, 0);
	job_finish(live);
	assert_rows(live, 30);
	job_finish(frozen);
	assert_rows(frozen, 30);
	eventually(daemon_events() == 0);
}

MountTest(endings, a_target_that_exits_during_the_attach_is_refused_or_seen_to_end)
{
	control_at(instance_new("holder"), "$HIT");
	long held = daemon_events();

	for (int round = 0; round < 30; round++) {
		struct job *target = workload_paused("threads=20 wait");

		workload_await(target, 19);
		pid_t killer = fork();

		if (!killer) {
			usleep(100 * round);
			_exit(kill(target->pid, SIGKILL));
		}
		int fd = open_file("control", O_WRONLY);
		int error = write_errno(fd, text("ring 64K; target pid %d; sample $HIT,cpu-clock\n", target->pid));

		close(fd);
		check(!error || error == ESRCH, "%s", slurp("error_log"));
		assert_number(job_wait(target), ==, 128 + SIGKILL);
		eventually(state_is("status", error ? "idle" : "stopped"));
		control("clear");
	}
	eventually(daemon_events() == held);
}
