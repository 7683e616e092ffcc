/* Starting and ending the daemon, its options, and who gets in. */
#include "tests/support/rig.h"

static bool is_mounted(void)
{
	return occurrences(slurp("/proc/self/mounts"), " $MNT fuse.tracefs ") > 0;
}

static void assert_does_the_main_job(void)
{
	control("sample $HIT");
	workload("cpu=1 calls=77");
	control("stop");
	assert_number(count("cpu1/counters", "$HIT"), ==, 77);
	assert_calls("cpu1/perf.data", 0, 76);
}

static void assert_mount_fails(const char *arguments, const char *cause)
{
	const char *message = sh_fails("\"$TRACEFS\" %s", arguments);

	assert_has(message, cause);
	assert_number(occurrences(message, "\n"), ==, 1);
	check(!is_mounted(), "%s left a mount", arguments);
}

static void install_copy(void)
{
	sh("make -s -C \"$SOURCE\" -o \"$TRACEFS\" install TRACEFS=\"$TRACEFS\" DESTDIR=$TMP/root PREFIX=/usr/local");
	/* mount(8) searches sbin first, where the machine may have another copy. */
	sh("mount -n --bind root/usr/local/bin /usr/local/bin && mount -n -t tmpfs none /usr/local/sbin");
}

UnmountedTest(mounting, help_names_the_options_and_version_gives_the_version)
{
	const char *help = sh("\"$TRACEFS\" --help");

	for (char **option = split("config= memory= engine= sysfs=", " "); *option; option++)
		assert_has(help, *option);
	assert_has(sh("\"$TRACEFS\" --version"), TRACEFS_VERSION);
}

UnmountedTest(mounting, a_failure_is_one_sentence_and_leaves_no_mount)
{
	put_file("bad.conf", "ring banana\n");
	assert_mount_fails("none $TMP/absent", "absent");
	assert_mount_fails("$TMP/absent.data $MNT", "absent.data");
	assert_mount_fails("none $MNT -o colour=blue", "colour");
	assert_mount_fails("none $MNT -o engine=steam", "steam");
	assert_mount_fails("none $MNT -o memory=lots", "lots");
	assert_mount_fails("none $MNT -o config=absent.conf", "absent.conf");
	assert_mount_fails("none $MNT -o config=bad.conf", "banana");
}

UnmountedTest(mounting, mount_8_runs_an_installed_copy)
{
	install_copy();
	mount_by("mount -n -t fuse.tracefs none $MNT");
	assert_does_the_main_job();
	check(!chdir("/"), "%m");
	sh("umount -n $MNT");
	check(!is_mounted(), "umount left it mounted");
}

UnmountedTest(mounting, an_fstab_line_takes_generic_options_and_ours)
{
	install_copy();
	put_file("fstab", "tracefs $MNT fuse.tracefs defaults,noauto,nofail,noatime,engine=epoll 0 0\n");
	mount_by("mount -n --fstab fstab $MNT");
	assert_same(value("status", "engine"), "epoll");
	assert_does_the_main_job();
}

UnmountedTest(mounting, install_files_each_manual_page_by_its_section)
{
	install_copy();
	sh("cd root/usr/local/share/man && test -s man1/tracefs-run.1 -a -s man5/tracefs.5 -a -s man8/tracefs.8");
	assert_has(sh("root/usr/local/bin/tracefs-run -h"), "PROGRAM");
}

UnmountedTest(mounting, is_nosuid_and_nodev_whatever_was_asked)
{
	mount_with("rw,dev,suid");
	assert_has(sh("findmnt -n -o VFS-OPTIONS $MNT"), "nosuid,nodev");
}

static const char *mount_flags(void)
{
	return sh("printf %%s $(findmnt -n -o VFS-OPTIONS $MNT)");
}

UnmountedTest(mounting, generic_options_become_flags_of_the_mount)
{
	install_copy();
	mount_by("mount -n -t fuse.tracefs none $MNT -o nosymfollow,noexec,noatime,nodiratime,sync,lazytime,x-a=b");
	assert_same(mount_flags(), "rw,nosuid,nodev,noexec,noatime,nodiratime,nosymfollow");
	assert_does_the_main_job();
}

UnmountedTest(mounting, a_remount_changes_flags_and_keeps_the_capture)
{
	install_copy();
	mount_with("readers=0");
	control("$HIT");
	sh("mount -n -o remount,ro,nosymfollow,suid $MNT");
	assert_same(mount_flags(), "ro,nosuid,nodev,relatime,nosymfollow");
	assert_number(open_errno("control", O_WRONLY), ==, EROFS);
	workload("calls=7");
	assert_has(sh("mount -n -o remount,rw,symfollow,memory=1G $MNT 2>&1"), "to change memory=, unmount first");
	assert_same(mount_flags(), "rw,nosuid,nodev,relatime");
	control("stop");
	assert_number(count("counters", "$HIT"), ==, 7);
	assert_has(sh_fails("exec 3> control; mount -n -o remount,ro $MNT"), "open for writing");
	assert_has(sh_fails("\"$TRACEFS\" none $TMP -o remount,ro"), "no tracefs is mounted there");
}

UnmountedTest(mounting, a_remount_leaves_a_recording_read_only)
{
	sh("forge-recording > forged");
	mount_by("\"$TRACEFS\" forged $MNT");
	sh("\"$TRACEFS\" none $MNT -o remount,rw,noexec");
	assert_same(mount_flags(), "ro,nosuid,nodev,noexec,relatime");
}

UnmountedTest(mounting, a_daemon_that_ends_late_leaves_its_successor_mounted)
{
	struct job *old = job_start("echo $$ > pid; exec \"$TRACEFS\" -f none $MNT");

	eventually(is_mounted());
	assert_same(value("$MNT/status", "state"), "idle");
	sh("kill -STOP $(cat pid) && umount -ncl $MNT");
	mount_with("rw");
	sh("kill -CONT $(cat $TMP/pid)");
	job_finish(old);
	check(is_mounted(), "the old daemon removed the new mount");
}

UnmountedTest(mounting, in_the_foreground_it_ends_with_the_mount)
{
	struct job *daemon = job_start("exec \"$TRACEFS\" -f tracefs $MNT");

	eventually(is_mounted());
	assert_same(value("$MNT/status", "state"), "idle");
	check(job_running(daemon), "-f went into the background");
	sh("umount -n $MNT");
	job_finish(daemon);
}

UnmountedTest(mounting, config_is_in_force_when_the_mount_returns)
{
	put_file("start.conf", "# one CPU\ncpus 1\n\nsample $HIT");
	mount_with("config=start.conf");
	workload("cpu=0 calls=5 cpu=1 calls=7");
	assert_number(count("counters", "$HIT"), ==, 7);
}

UnmountedTest(mounting, tracepoints_work_without_the_kernels_own_tracefs)
{
	sh("umount -n --lazy --all --types tracefs,debugfs");
	mount_with("rw");
	assert_does_the_main_job();
}

UnmountedTest(mounting, epoll_takes_over_where_io_uring_is_forbidden)
{
	mount_by("without-io-uring \"$TRACEFS\" none $MNT");
	assert_same(value("status", "engine"), "epoll");
	assert_does_the_main_job();
}

UnmountedTest(mounting, status_names_the_engine_asked_for)
{
	mount_with("engine=epoll");
	assert_same(value("status", "engine"), "epoll");
	unmount();
	mount_with("engine=io_uring");
	assert_same(value("status", "engine"), "io_uring");
}

UnmountedTest(mounting, default_sizes_shrink_to_fit_memory_and_given_sizes_are_refused)
{
	long cap = sysconf(_SC_NPROCESSORS_ONLN) * (4 << 20);

	mount_with(text("memory=%ld", cap));
	assert_does_the_main_job();
	assert_number(number("cpu1/stats", "data_size"), <, 4 << 20);
	assert_number(number("status", "memory_bytes"), >=, number("stats", "data_size"));
	assert_number(number("status", "memory_bytes"), <=, cap);
	assert_has(refused(ENOMEM, "ring 8M"), "memory=");
	assert_number(count("counters", "$HIT"), ==, 77);
}

MountTest(mounting, only_the_mounting_user_gets_in)
{
	const char *commands[] = { "ls $MNT", "cat $MNT/status", "cat $MNT/cpu0/perf.data",
				   "tee $MNT/control <<< events", "mkdir $MNT/instances/mine" };

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		assert_has(sh_fails("cd /; setpriv --reuid=65534 --regid=65534 --clear-groups %s", commands[i]),
			   "Permission denied");
	assert_same(value("status", "state"), "idle");
}

EngineTest(mounting, sigterm_gives_readers_what_is_left_and_unmounts)
{
	control("sample $HIT");
	struct job *reader = reader_start("cat", "cpu1/perf.data");

	workload("cpu=1 calls=3000");
	kill(daemon_pid(), SIGTERM);
	assert_number(job_wait(reader), ==, 0);
	assert_calls(reader->out, 0, 2999);
	eventually(!is_mounted());
}

UnmountedTest(mounting, the_demo_shows_exact_counts_and_a_decoded_profile)
{
	const char *shown = sh("RARE_CALL=io_cancel demo \"$TRACEFS\" \"$TOOLS/workload\" $TMP/flame.svg | tr -s ' '");

	assert_has(shown, "sys_enter_io_cancel 1234 ");
	assert_has(shown, "[.] hot_loop");
	assert_has(slurp("$TMP/flame.svg"), "hot_loop");
}
