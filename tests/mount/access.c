/* Who may do what, and what the daemon itself still may. The ids belong to nobody. */
#include "tests/support/rig.h"

#include <linux/capability.h>
#include <stdlib.h>

#define OPTIONS "group=61001,readers=61002,spool=$TMP/spool"
#define MEMBER "setpriv --reuid=61011 --regid=61001 --clear-groups "
#define EXTRA_MEMBER "setpriv --reuid=61012 --regid=61012 --groups=61003,61001 "
#define READER "setpriv --reuid=61013 --regid=61013 --groups=61002 "
#define STRANGER "setpriv --reuid=61014 --regid=61014 --groups=61003 "
#define CAPABILITY(name) (1L << CAP_##name)

#define denied(...) assert_has(sh_fails(__VA_ARGS__), "Permission denied")

/* Two copies of the workload that only root can read: one by its mode, one by its folder's. */
static void mount_shared(void)
{
	sh("mkdir -m 755 spool && mkdir -m 700 private && install -m 700 \"$TOOLS/workload\" closed && "
	   "install -m 755 \"$TOOLS/workload\" private/hidden && install -m 755 \"$TOOLS/workload\" open");
	mount_with(OPTIONS);
}

/* One write; gives the command that makes it. */
static char *writes(const char *user, const char *commands)
{
	return text("%s tee control <<< \"%s\"", user, commands);
}

UnmountedTest(access, members_control_and_read_by_their_own_or_a_supplementary_group)
{
	const char *members[] = { MEMBER, EXTRA_MEMBER };

	mount_shared();
	for (int i = 0; i < 2; i++) {
		sh("%s", writes(members[i], "sample $HIT"));
		workload("calls=7");
		sh("%s sh -c 'echo stop > control && mkdir instances/a snapshots/a && rmdir instances/a'", members[i]);
		assert_number(occurrences(sh("%s cat snapshots/a/samples", members[i]), "$HIT"), ==, 7);
		sh("%s rmdir snapshots/a", members[i]);
	}
}

UnmountedTest(access, readers_get_the_counts_and_nothing_else)
{
	mount_shared();
	control("sample $HIT; stop");
	sh("mkdir instances/a snapshots/a");
	assert_has(sh(READER "cat counters"), "$HIT");
	sh(READER
	   "cat ratios stats status metrics.prom cpu0/counters cpu0/stats instances/a/status snapshots/a/counters");
	for (char **file = split(
		     sh("find . -type f ! -name counters ! -name ratios ! -name 'stat*s' ! -name metrics.prom"), "\n");
	     *file; file++)
		denied(READER "head -c 0 %s", *file);
	denied("%s", writes(READER, "start"));
	denied(READER "mkdir instances/b");
	denied(READER "mkdir snapshots/b");
	denied(READER "rmdir instances/a");
	denied(READER "rmdir snapshots/a");
	assert_same(value("status", "state"), "stopped");
}

UnmountedTest(access, each_open_is_checked_whoever_went_before)
{
	mount_shared();
	control("sample $HIT");
	workload("calls=3");
	/* Names, attributes and a snapshot's pages are now in the kernel's caches. */
	sh("mkdir snapshots/a; ls -lR; " MEMBER "cat counters snapshots/a/perf.data");
	int held = open_file("snapshots/a/perf.data", O_RDONLY);

	denied(STRANGER "cat counters");
	denied(STRANGER "cat snapshots/a/perf.data");
	denied(READER "cat snapshots/a/perf.data");
	denied(STRANGER "ls cpu0");
	denied(STRANGER "rmdir snapshots/a");
	denied("%s", writes(STRANGER, "stop"));
	/* The same user as before, who has left the group. */
	sh(EXTRA_MEMBER "cat counters");
	denied("setpriv --reuid=61012 --regid=61012 --groups=61003 cat counters");
	close(held);
}

UnmountedTest(access, a_member_spools_only_where_and_as_they_could_write)
{
	mount_shared();
	denied("%s", writes(MEMBER, "sample $HIT; spool mine"));
	assert_same(sh("ls -A $TMP/spool"), "");
	sh("cd $TMP; chmod 1777 spool; echo kept > spool/mine.0001.data; ln -s ../private/made spool/mine.0002.data");
	sh_fails("%s", writes(MEMBER, "sample $HIT; spool ../private/mine"));
	sh("%s", writes(MEMBER, "sample $HIT; spool mine keep=1"));
	workload("calls=5");
	control("clear");
	eventually(*sh("find $TMP/spool -type f -uid 61011 -gid 61001 -size +0"));
	assert_same(sh("cd $TMP; find spool -type f ! -uid 61011; ls private; cat spool/mine.0001.data"),
		    "spool/mine.0001.data\nhidden\nkept\n");
}

UnmountedTest(access, a_member_probes_only_files_that_they_can_read)
{
	mount_shared();
	control("uprobe:$TMP/closed:probed_function,uprobe:$TMP/private/hidden:probed_function");
	denied("%s", writes(MEMBER, "uprobe:$TMP/closed:probed_function"));
	denied("%s", writes(MEMBER, "uprobe:$TMP/private/hidden:0x1000"));
	/* Nor do they learn which names a closed folder holds. */
	denied("%s", writes(MEMBER, "uprobe:$TMP/private/absent:probed_function"));
	denied("%s", writes(MEMBER, "uprobe:/proc/self/root$TMP/closed:probed_function"));
	sh("%s", writes(MEMBER, "uprobe:$TMP/open:probed_function"));
	sh("$TMP/open probes=4");
	assert_number(count("counters", "uprobe:$TMP/open:probed_function"), ==, 4);
}

UnmountedTest(access, a_members_address_filter_names_only_files_that_they_can_read)
{
	/* No kernel has this PMU, but the filter is read before any event opens. */
	put_file("sys/bus/event_source/devices/intel_pt/type", "4000\n");
	put_file("sys/bus/event_source/devices/intel_pt/nr_addr_filters", "2\n");
	sh("cd /sys; cp --parents devices/system/cpu/{online,present,possible} $TMP/sys; cd $TMP; "
	   "install -m 700 \"$TOOLS/workload\" closed");
	mount_with("group=61001,sysfs=$TMP/sys");
	const char *commands = "intel_pt//u; filter intel_pt//u filter no_such_function @ $TMP/closed";

	refused(EINVAL, "%s", commands);
	denied("%s", writes(MEMBER, commands));
}

UnmountedTest(access, a_member_gets_no_kernel_symbols_that_the_kernel_hides_from_them)
{
	const char *symbol = "awk -F '\\t' 'NR == 2 { printf $9 }' samples";

	mount_shared();
	if (strtoull(sh(MEMBER "awk '$3 == \"_stext\"' /proc/kallsyms"), NULL, 16))
		skip("this kernel shows its addresses to everyone");
	struct job *target = workload_paused("wait");

	control("target pid %d; sample sched:sched_process_exit", target->pid);
	job_finish(target);
	control("stop");
	assert_has(sh("%s", symbol), "exit");
	assert_lacks(sh(MEMBER "%s", symbol), "exit");
}

UnmountedTest(access, a_member_targets_only_cgroups_that_they_can_reach)
{
	mount_shared();
	sh("cd $TMP; mkdir groups private/groups");
	if (job_wait(job_start("cd $TMP; mount -n -r -t cgroup2 none groups && mount -n --bind groups private/groups")))
		skip("no cgroups can be mounted here");
	control("target cgroup $TMP/private/groups");
	control("clear");
	sh_fails("%s", writes(MEMBER, "target cgroup $TMP/private/groups"));
	assert_same(value("status", "target"), "all");
	sh("%s", writes(MEMBER, "target cgroup $TMP/groups"));
}

UnmountedTest(access, a_member_gets_no_symbols_from_closed_files_though_root_has_read_them)
{
	mount_shared();
	control("stack fp; sample $HIT");
	sh("$TMP/closed calls=2; $TMP/private/hidden calls=2; $TMP/open calls=1");
	control("stop");
	sh("mkdir snapshots/a");
	for (char **file = split("samples folded snapshots/a/samples snapshots/a/folded", " "); *file; file++) {
		assert_has(sh("grep closed %s", *file), "walk_steps");
		assert_has(sh("grep hidden %s", *file), "walk_steps");
		assert_lacks(sh(MEMBER "grep -E 'closed|hidden' %s", *file), "walk_steps");
		assert_has(sh(MEMBER "grep open %s", *file), "walk_steps");
	}
}

MountTest(access, a_writer_in_another_pid_namespace_gets_the_process_it_meant_or_a_refusal)
{
	/* There, the shell is process 1. */
	struct job *inner = job_start("unshare --pid --fork bash -c "
				      "'echo \"target pid 1; $HIT\" > control && exec workload calls=6'");

	if (job_wait(inner)) {
		assert_has(slurp("error_log"), "pid namespace");
		assert_same(value("status", "state"), "idle");
	} else {
		assert_number(count("counters", "$HIT"), ==, 6);
	}
	sh("unshare --pid --fork bash -c 'echo \"target self; $HIT\" > control && exec workload calls=8'");
	assert_number(count("counters", "$HIT"), ==, 8);
	/* Our own id means nothing there. */
	assert_has(sh_fails("unshare --pid --fork tee control <<< 'target pid %d'", getpid()), "No such process");
}

/* What any thread has, or could take up again. */
static long daemon_capabilities(void)
{
	char **sets = split(sh("grep -shE '^Cap(Prm|Eff|Amb)' /proc/%d/task/*/status | cut -f 2 || true", daemon_pid()),
			    "\n");
	long all = 0;

	assert_number(length_of(sets), >=, 6);
	for (; *sets; sets++)
		all |= strtol(*sets, NULL, 16);
	return all;
}

MountTest(access, every_thread_keeps_only_the_capabilities_that_tracing_needs)
{
	long needed = CAPABILITY(SYS_ADMIN) | CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(PERFMON) | CAPABILITY(IPC_LOCK) |
		      CAPABILITY(SYS_PTRACE) | CAPABILITY(SYSLOG) | CAPABILITY(SYS_RAWIO) | CAPABILITY(SYS_NICE);

	control("interval 10ms; sample $HIT");
	workload("calls=3");
	control("stop");
	slurp("samples");
	assert_number(daemon_capabilities() & ~needed, ==, 0);
}

MountTest(access, a_recordings_daemon_can_only_read_and_still_unmounts_on_sigterm)
{
	long reading = CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(SYSLOG) | CAPABILITY(SYS_RAWIO);

	control("sample $HIT");
	workload("calls=3");
	sh("mkdir snapshots/a; cp snapshots/a/perf.data $TMP/run.data");
	unmount();
	mount_by("\"$TRACEFS\" run.data $MNT");
	assert_number(occurrences(slurp("samples"), "$HIT"), ==, 3);
	assert_number(daemon_capabilities() & ~reading, ==, 0);
	kill(daemon_pid(), SIGTERM);
	eventually(!occurrences(slurp("/proc/self/mounts"), " $MNT "));
}

UnmountedTest(access, the_program_is_hardened)
{
	const char *elf = sh("readelf -W --program-headers --dynamic --dyn-syms \"$TRACEFS\" | tr -s ' '");

	assert_has(elf, "Flags: NOW PIE");
	assert_has(elf, "GNU_RELRO");
	assert_has(elf, "__stack_chk_fail");
	assert_same(sh("readelf -W --program-headers \"$TRACEFS\" | awk '$1 == \"GNU_STACK\" { print $7 }'"), "RW\n");
}
