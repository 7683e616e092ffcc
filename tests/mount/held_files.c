/* Names last, whatever becomes of the files behind them. */
#include "tests/mount/samples.h"

#include <stdlib.h>

#define MEMBER "setpriv --reuid=61011 --regid=61001 --clear-groups "
#define COPY "cp \"$TOOLS/workload\" "
/* The same bytes but for one name, so neither the build id nor the size gives the change away. */
#define TWIN "LC_ALL=C sed s/hot_loop/new_loop/g \"$TOOLS/workload\" > $TMP/twin; chmod +x $TMP/twin; "

/* The command must wait, work and wait again. Returns at the second wait, once its program is held. */
static struct job *sample_held(const char *command, const char *path)
{
	struct job *target = job_start("exec %s", command);

	workload_await(target, 1);
	control("clear; target pid %d; sample cpu-clock", target->pid);
	workload_step(target);
	control("stop");
	eventually(daemon_descriptors(path) && !*sh("grep -s errand /proc/%d/task/*/comm || true", daemon_pid()));
	return target;
}

static void sample_program(void)
{
	job_finish(sample_held("$TMP/program wait hot=30 wait", "/program"));
}

MountTest(held_files, keep_a_snapshot_the_same_whatever_is_done_to_its_program)
{
	static const char *const changes[] = {
		"chmod 700 program", "touch program",   "mv program moved", "rm program",
		"mv twin program",   "cp twin program", ": > program",
	};

	for (size_t i = 0; i < sizeof(changes) / sizeof(*changes); i++) {
		sh("rm -f $TMP/program; " COPY "$TMP/program; " TWIN);
		sample_program();
		sh("mkdir snapshots/unread snapshots/read");
		const char *before = slurp("snapshots/read/samples");

		assert_has(before, "\thot_loop\t");
		sh("cd $TMP; %s", changes[i]);
		assert_same(slurp("snapshots/read/samples"), before);
		control("clear");
		assert_same(slurp("snapshots/unread/samples"), before);
		sh("rmdir snapshots/unread snapshots/read");
		eventually(!daemon_descriptors("/program") && !daemon_descriptors("memfd:held"));
	}
}

MountTest(held_files, give_each_build_of_one_inode_its_own_names)
{
	sh(COPY "$TMP/program; " TWIN);
	struct job *shell =
		job_start("exec bash -c 'for _ in 1 2; do echo ready 1; head -c 1 >&2; $TMP/program hot=30; done; "
			  "echo ready 1; head -c 1 >&2'");

	workload_await(shell, 1);
	control("inherit on; target pid %d; sample cpu-clock", shell->pid);
	workload_step(shell);
	assert_has(slurp("folded"), "hot_loop");
	sh("cp $TMP/twin $TMP/program");
	workload_step(shell);
	control("stop");
	assert_same(sh("cut -f 9 samples | grep -E '^(hot|new)_loop' | uniq"), "hot_loop\nnew_loop\n");
}

MountTest(held_files, without_a_copy_outlast_chmod_and_give_no_names_after_a_rewrite)
{
	/* It is too large to be copied, and is known by its contents alone. */
	sh(TWIN "cd $TMP; " COPY "program; for f in program twin; do objcopy -R .note.gnu.build-id $f; "
		"truncate -s 33M $f; done");
	sample_program();
	sh("chmod 700 $TMP/program; touch $TMP/program");
	assert_has(sample_columns("9"), "hot_loop");
	sh("cd $TMP; touch -r program twin; cp -p twin program");
	assert_lacks(sample_columns("9"), "_loop");
	assert_same(cell("dsos", "$TMP/program", "reason"), "changed");
}

MountTest(held_files, outlast_their_container_and_their_debug_file)
{
	sh("mkdir $TMP/box");
	job_finish(sample_held("unshare -m sh -c 'mount -t tmpfs none $TMP/box; cd $TMP/box; " COPY "program; "
			       "objcopy --only-keep-debug program names; objcopy -S --add-gnu-debuglink=names program; "
			       "exec ./program wait hot=30 wait'",
			       "/names"));
	assert_has(sample_columns("9,10"), "hot_loop\t$TMP/box/program\n");
}

MountTest(held_files, include_a_jit_map_as_it_was_at_the_snapshot)
{
	struct job *target =
		job_start("exec 9< \"$TOOLS/moving-code\"; exec unshare -m sh -c 'mount -t tmpfs none /tmp; "
			  "exec /dev/fd/9 wait First wait'");

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock", target->pid);
	workload_step(target);
	control("stop");
	sh("mkdir snapshots/a");
	const char *before = slurp("snapshots/a/samples");

	assert_has(before, "\tFirst\t");
	sh("map=/proc/%d/root/tmp/perf-%d.map; later=$(sed s/First/Later/ $map); echo \"$later\" >> $map", target->pid,
	   target->pid);
	eventually(daemon_descriptors(".map"));
	assert_has(slurp("samples"), "\tLater\t");
	job_finish(target);
	assert_has(slurp("samples"), "\tLater\t");
	assert_same(slurp("snapshots/a/samples"), before);
}

UnmountedTest(held_files, are_for_a_member_only_if_they_could_reach_them)
{
	const char *names = MEMBER "cut -f 9 samples";

	sh("mkdir -m 755 folder; " COPY "folder/program");
	mount_with("group=61001");
	job_finish(sample_held("$TMP/folder/program wait hot=30 wait", "/program"));
	sh("chmod 700 $TMP/folder/program");
	assert_lacks(sh("%s", names), "hot_loop");
	sh("chmod 755 $TMP/folder/program; rm $TMP/folder/program");
	assert_has(sh("%s", names), "hot_loop");
	sh("chmod 700 $TMP/folder");
	assert_lacks(sh("%s", names), "hot_loop");
	sh("rmdir $TMP/folder; mkdir -m 755 $TMP/folder");
	assert_lacks(sh("%s", names), "hot_loop");
	assert_has(sample_columns("9"), "hot_loop");
}

UnmountedTest(held_files, are_not_needed_for_a_base_name_under_symfs)
{
	sh(COPY "program");
	record("-B -e cpu-clock $TMP/program hot=30");
	sh("mkdir $TMP/flat; mv $TMP/program $TMP/flat");
	mount_recording("symfs=$TMP/flat");
	assert_has(sample_columns("9,10"), "hot_loop\t$TMP/program\n");
}
