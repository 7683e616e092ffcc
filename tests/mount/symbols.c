/* Finding the right file for an address, and never a wrong name. */
#include "tests/mount/samples.h"

#include <stdlib.h>

/* The same program under another build id, with another name for its hot function. */
#define REBUILD                                                                                                        \
	"cc -D_GNU_SOURCE -Dhot_loop=other_loop -I\"$SOURCE\" -O1 -pthread -o $TMP/rebuilt "                           \
	"\"$SOURCE/tests/tools/workload.c\""

static void copy_program(void)
{
	sh("cp \"$TOOLS/workload\" $TMP/program");
}

/* Samples a command that begins with a `wait` step, until it has ended. */
static void sample_command(const char *command)
{
	struct job *target = job_start("exec %s", command);

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock; start", target->pid);
	job_finish(target);
}

static void assert_program_is_unnamed(void)
{
	assert_same(sh("cut -f 9,10 samples | grep /program | sort -u"), "-\t$TMP/program\n");
	assert_same(cell("dsos", "$TMP/program", "found"), "0");
}

static void assert_program_is_named(void)
{
	assert_has(sample_columns("9,10"), "hot_loop\t$TMP/program\n");
	assert_same(cell("dsos", "$TMP/program", "found"), "1");
}

MountTest(symbols, follow_a_mapping_that_replaces_another)
{
	sh("for name in first second; do objcopy --redefine-sym spin=$name \"$TOOLS/moving-code\" $TMP/$name; done");
	sample_command("moving-code wait $TMP/first $TMP/second $TMP/first");
	assert_same(sh("cut -f 9,10 samples | grep -E '^(first|second)' | uniq"),
		    "first\t$TMP/first\nsecond\t$TMP/second\nfirst\t$TMP/first\n");
}

MountTest(symbols, come_from_the_debug_file_of_a_stripped_program)
{
	copy_program();
	sh("cd $TMP; objcopy --only-keep-debug program names; objcopy -S --add-gnu-debuglink=names program; mv names "
	   "away");
	sample_command("$TMP/program wait hot=30");
	assert_lacks(sample_columns("9"), "hot_loop");
	sh("mv $TMP/away $TMP/names");
	assert_program_is_named();
	assert_same(text("%s\n", cell("dsos", "$TMP/program", "build_id")),
		    sh("readelf -n $TMP/program | awk '/Build ID/ { print $3 }'"));
}

MountTest(symbols, stay_once_a_live_program_is_rebuilt)
{
	copy_program();
	sample_command("$TMP/program wait hot=30");
	assert_program_is_named();
	sh(REBUILD "; cat $TMP/rebuilt > $TMP/program");
	assert_program_is_named();
	assert_lacks(sample_columns("9"), "other_loop");
}

MountTest(symbols, come_from_inside_a_container)
{
	sh("mkdir $TMP/box; objcopy --redefine-sym hot_loop=outside \"$TOOLS/workload\" $TMP/box/program");
	struct job *target =
		job_start("exec unshare -m sh -c 'mount -t tmpfs none $TMP/box; "
			  "cp \"$TOOLS/workload\" $TMP/box/program; exec $TMP/box/program wait hot=30 wait'");

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock", target->pid);
	workload_step(target);
	control("stop");
	assert_has(sample_columns("9"), "hot_loop");
	job_finish(target);
	assert_lacks(sample_columns("9"), "outside");
}

UnmountedTest(symbols, of_a_recording_go_by_build_id)
{
	copy_program();
	record("-e cpu-clock $TMP/program hot=30");
	sh("mkdir -p $TMP/root$TMP; mv $TMP/program $TMP/root$TMP; " REBUILD "; mv $TMP/rebuilt $TMP/program");
	mount_recording("ro");
	assert_program_is_named();
	sh("rm -r $HOME/.debug");
	assert_program_is_unnamed();
	mount_recording("symfs=$TMP/root");
	assert_program_is_named();
}

UnmountedTest(symbols, of_a_recording_without_build_ids_go_by_inode)
{
	copy_program();
	record("-B -e cpu-clock $TMP/program hot=30");
	mount_recording("ro");
	assert_program_is_named();
	sh("cp $TMP/program $TMP/another; mv $TMP/another $TMP/program");
	assert_program_is_unnamed();
}

UnmountedTest(symbols, of_the_kernel_come_from_a_list_made_at_another_address)
{
	record("-e page-faults:k -c 1 workload calls=1");
	mount_recording("ro");
	const char *own = sample_columns("9");

	if (!*sh("grep -m 1 '^ffff' /proc/kallsyms || true"))
		skip("the kernel hides its addresses");
	sh("grep '^ffff.* [tTwW] [^[]*$' /proc/kallsyms | sed -E 's/^ffff/fffe/; / _s?text$/! s/$/.moved/' > "
	   "$TMP/list");
	mount_recording("kallsyms=$TMP/list");
	assert_number(occurrences(sample_columns("9"), ".moved\n"), ==, occurrences(own, "\n"));
	assert_same(sh("tail -n +2 samples | cut -f 9 | sed 's/.moved$//'"), own);
}

/* As on arm64 without CONFIG_KALLSYMS_ALL. Both the daemon and perf see the changed list. */
UnmountedTest(symbols, of_a_kernel_that_lists_no_text_are_found_by_perf_too)
{
	if (!*sh("grep -m 1 '^ffff' /proc/kallsyms || true"))
		skip("the kernel hides its addresses");
	sh("grep -v ' _text$' /proc/kallsyms > list; mount -n --bind list /proc/kallsyms");
	mount_with("rw");
	sh("echo 'target self; onexec on; page-faults/period=1/k' > control; exec workload calls=1");
	control("stop");
	assert_lacks(sample_columns("9"), "-\n");
	assert_same(sh("perf script -i - -F ip,sym < perf.data | awk '{ print $2 }'"), sample_columns("9"));
}

/* The release wrote such mappings from Linux 6.4 on, where a module's size reaches over its neighbours. */
UnmountedTest(symbols, of_a_module_that_anothers_mapping_covers_come_from_the_list)
{
	sh("forge-recording module samples=4 > run.data");
	put_file("$TMP/list", "1000 t big_one [big]\n1001 t ext4_one [ext4]\n1002 t bpf_prog_1 [bpf]\n1003 t own\n");
	mount_recording("kallsyms=$TMP/list");
	assert_same(sample_columns("9,10"), "big_one\t[big]\next4_one\t[ext4]\nbpf_prog_1\t[bpf]\n-\t[big]\n");
	/* Here the module has gone, and what lies in its place says nothing of the recording. */
	put_file("$TMP/list", "1000 t later_one [later]\n1001 t ext4_one [ext4]\n");
	mount_recording("kallsyms=$TMP/list");
	assert_same(sample_columns("9,10"), "-\t[big]\n-\t[big]\n-\t[big]\n-\t[big]\n");
}

UnmountedTest(symbols, of_cpp_read_as_in_perf)
{
	static const char *const names[][2] = {
		{ "_ZNK2db5Table4scanEPKcm", "db::Table::scan" },
		{ "_ZN2db4sortISt4pairIiiEEEPT_S4_.isra.0", "db::sort<std::pair<int, int> >" },
		{ "_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()" },
		{ "_ZN12_GLOBAL__N_1lsIiEEbRT_i", "(anonymous namespace)::operator<< <int>" },
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		sh("rm -f $TMP/program; objcopy --redefine-sym hot_loop=%s \"$TOOLS/workload\" $TMP/program",
		   names[i][0]);
		record("-B -e cpu-clock $TMP/program hot=10");
		mount_recording("ro");
		assert_has(sample_columns("8-10"), text("\t%s\t", names[i][1]));
		assert_same(sh("c++filt -p %s", names[i][0]), text("%s\n", names[i][1]));
	}
}

MountTest(symbols, of_a_jit_come_from_its_growing_map_in_its_own_root)
{
	struct job *target =
		job_start("exec 9< \"$TOOLS/moving-code\"; exec unshare -m sh -c 'mount -t tmpfs none /tmp; "
			  "exec /dev/fd/9 wait \"Old::run int\" wait Young wait'");

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock", target->pid);
	struct job *reader = reader_start("cat", "samples");

	workload_step(target);
	eventually(strstr(slurp(reader->out), text("\tOld::run int\t/tmp/perf-%d.map\t", target->pid)));
	workload_step(target);
	eventually(strstr(slurp(reader->out), "\tYoung\t"));
	job_finish(target);
	job_finish(reader);
}

static void damage(const char *path, unsigned *seed)
{
	int fd = open_file(path, O_RDWR);
	long size = lseek(fd, 0, SEEK_END);

	/* The headers and the tables lie at the two ends. */
	for (int i = 0; i < 60; i++) {
		long at = i % 3   ? rand_r(seed) % size
			  : i % 2 ? 16 + rand_r(seed) % 800
				  : size - 1 - rand_r(seed) % 2400;
		char byte = (char)rand_r(seed);

		check(pwrite(fd, &byte, 1, at) == 1, "%m");
	}
	close(fd);
}

UnmountedTest(symbols, survive_damaged_executables)
{
	unsigned seed = 1;

	copy_program();
	record("-B -e $HIT --call-graph dwarf,16384 $TMP/program calls=2");
	mount_recording("ro");
	assert_has(sample_columns("11"), "make_calls");
	for (int round = 0; round < 40; round++) {
		sh("cat \"$TOOLS/workload\" > $TMP/program");
		damage("$TMP/program", &seed);
		assert_number(occurrences(slurp("samples"), "\n"), ==, 3);
	}
	sh("rm $TMP/program; mkfifo $TMP/program");
	assert_same(cell("dsos", "$TMP/program", "found"), "0");
}
