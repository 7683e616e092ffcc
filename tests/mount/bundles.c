/* bundle.tar and folders as sources, judged where the programs no longer exist, and by perf. */
#include "tests/mount/pt.h"

static void mount_folder(const char *name)
{
	if (exists("$MNT/status"))
		unmount();
	mount_by(text("cd $TMP; \"$TRACEFS\" %s $MNT", name));
}

static void unpack(const char *scene)
{
	sh("mkdir $TMP/b; tar -x -C $TMP/b < %s/bundle.tar", scene);
}

/* Builds $TMP/bin/NAME, in which main calls outer, which spends its time in inner, the vDSO and the C library. */
static void build(const char *name, const char *flags)
{
	put_file("$TMP/p.c", "#include <time.h>\n"
			     "volatile long n;\n"
			     "void inner(void) { for (int i = 0; i < 100; i++) n++; }\n"
			     "void outer(void) { struct timespec t;\n"
			     "  for (int i = 0; i < 999; i++) { inner(); clock_gettime(CLOCK_MONOTONIC, &t); } }\n"
			     "int main(int argc, char **argv) { while (argc > 1 || clock() < 60000) outer(); }\n");
	sh("cd $TMP; mkdir -p bin; cc -g -O0 -fomit-frame-pointer %s -o bin/%s p.c", flags, name);
}

/* The mount namespace is the test's own. */
static void hide(const char *folder)
{
	sh("mount -t tmpfs none %s", folder);
}

static char *perf_on_bundle(const char *arguments)
{
	return sh("cd $TMP; HOME=/none perf --buildid-dir b/.debug %s -i b/perf.data 2>/dev/null", arguments);
}

#define TABLES "cat samples folded | md5sum"

MountTest(bundles, a_snapshot_with_dwarf_stacks_keeps_its_names_without_its_programs)
{
	build("split", "");
	build("nameless", "-Wl,--build-id=none");
	/* The C library is hidden too, and the names of one program are in a debug file. */
	sh("cd $TMP/bin; objcopy --only-keep-debug split split.debug; strip split;"
	   "objcopy --add-gnu-debuglink=split.debug split; cp $(cc -print-file-name=libc.so.6) .");
	sh("(echo 'target self; onexec on; stack dwarf; sample cpu-clock:u' > control;"
	   "exec sh -c 'export LD_LIBRARY_PATH=$TMP/bin; $TMP/bin/split; $TMP/bin/nameless'); echo stop > control; "
	   "mkdir "
	   "snapshots/s");
	const char *before = sh("cd snapshots/s; " TABLES);

	check(!exists("bundle.tar"), "a live instance has no bundle");
	assert_same(sh("stat -c %%s snapshots/s/bundle.tar"), "0\n");
	unpack("snapshots/s");
	hide("$TMP/bin");
	mount_folder("b/perf.data");
	assert_lacks(slurp("folded"), "outer");
	mount_folder("b");
	assert_same(sh(TABLES), before);
	assert_has(sh("grep ^split folded"), "main;outer;inner ");
	assert_has(sh("grep ^nameless folded"), "main;outer;inner ");
	assert_has(perf_on_bundle("report --stdio --comms split -g folded,0,caller --no-children"), "main;outer;inner");
	assert_has(perf_on_bundle("buildid-list"), "[vdso]");
	/* A bundle of a bundle loses nothing. */
	sh("mkdir $TMP/c; tar -xf bundle.tar -C $TMP/c");
	mount_folder("c");
	assert_same(sh(TABLES), before);
}

UnmountedTest(bundles, a_trace_decodes_without_its_programs)
{
	const char *tables = "cat branches cpu0/instructions cpu0/calls";

	step_programs();
	mount_trace("pt pid=10 maps=$TMP/a/maps trace=a/trace.pt");
	const char *before = sh("%s", tables);

	assert_has(before, "leaf");
	unpack(".");
	/* The C library is mapped, and the trace never enters it. */
	assert_lacks(sh("find $TMP/b/.debug"), "libc.so");
	sh("rm $TMP/small");
	mount_folder("b");
	assert_same(sh("%s", tables), before);
	assert_has(perf_on_bundle("report --stdio --itrace=i1ie"), "leaf");
	sh("cd $TMP; HOME=/none perf --buildid-dir b/.debug script -i b/perf.data --itrace=i1i -F ip | tr -d ' ' |"
	   " diff - a/instructions");
}

/* A program at a fixed address stands in for the kernel: as an ELF file with its code, it will do for a kcore. */
UnmountedTest(bundles, a_folders_kcore_gives_the_kernels_code_and_travels_on)
{
	const char *tables = "cat branches cpu0/instructions";

	step_programs();
	sh("cc -O0 -no-pie -o fixed a.c; ./pt-truth -p 1 k ./fixed; mkdir -p r/kcore_dir;"
	   "sed -n 's, /.*fixed$, [kernel.kallsyms],p' k/maps > maps; nm fixed | grep ' T ' > r/kcore_dir/kallsyms;"
	   "mv fixed r/kcore_dir/kcore; wrap-trace pt pid=4294967295 maps=maps pid=10 trace=k/trace.pt > r/data");
	mount_folder("r");
	assert_agree("tail -n +2 cpu0/instructions | cut -f 4 | sed s/0x//", "cat $TMP/k/instructions");
	const char *before = sh("%s", tables);

	assert_has(before, "leaf");
	unpack(".");
	hide("$TMP/r");
	mount_folder("b");
	assert_same(sh("%s", tables), before);
	assert_has(sh("readelf -h $TMP/b/.debug/kcore_dir/kcore"), "CORE");
}

MountTest(bundles, jit_names_travel)
{
	struct job *target =
		job_start("exec 9< \"$TOOLS/moving-code\"; exec unshare -m sh -c 'mount -t tmpfs none /tmp;"
			  "exec /dev/fd/9 wait \"Old::run int\" wait'");

	workload_await(target, 1);
	control("target pid %d; sample cpu-clock:u", target->pid);
	workload_step(target);
	sh("mkdir snapshots/s");
	const char *before = sh("cd snapshots/s; " TABLES);

	unpack("snapshots/s");
	job_finish(target);
	mount_folder("b");
	assert_same(sh(TABLES), before);
	assert_has(slurp("samples"), "\tOld::run int\t/tmp/perf-");
}

UnmountedTest(bundles, each_reader_gets_only_what_they_could_read)
{
	build("secret", "");
	sh("chmod 700 bin/secret");
	mount_with("group=61001");
	sh("(echo 'target self; onexec on; sample cpu-clock:u' > control; exec $TMP/bin/secret); echo stop > control;"
	   "mkdir snapshots/s");
	assert_has(sh("tar -t < snapshots/s/bundle.tar | grep elf$"), "bin/secret/");
	sh("mkdir $TMP/b; setpriv --reuid=61011 --regid=61001 --clear-groups cat snapshots/s/bundle.tar | tar -x -C "
	   "$TMP/b");
	assert_lacks(sh("find $TMP/b"), "secret");
	assert_has(slurp("$TMP/b/.debug/missing"), "$TMP/bin/secret\tdenied\n");
}

UnmountedTest(bundles, kernel_symbols_travel)
{
	record("-N -e cpu-clock:k -c 100000 dd if=/dev/zero of=/dev/null bs=1M count=300 status=none");
	/* No machine has these names, so they can have come only from the bundle. */
	sh("awk '$3 != \"_text\" && $3 != \"_stext\" { $3 = \"far_\" $3 } 1' /proc/kallsyms > kallsyms");
	mount_recording("kallsyms=$TMP/kallsyms");
	const char *before = sh(TABLES);

	if (!strstr(slurp("folded"), "far_"))
		skip("the kernel hides its addresses");
	unpack(".");
	sh("rm $TMP/kallsyms");
	mount_folder("b");
	assert_same(sh(TABLES), before);
	assert_has(sh("cat $TMP/b/.debug/.build-id/*/*/kallsyms | grep -m 1 far_; true"), " T far_");
}

UnmountedTest(bundles, a_program_that_vanishes_half_way_fails_the_read)
{
	build("big", "");
	sh("truncate -s 64M bin/big");
	record("-N -e cpu-clock:u bin/big");
	mount_recording("ro");
	assert_has(sh_fails("{ head -c 16M > /dev/null; rm $TMP/bin/big; cat > /dev/null; } < bundle.tar"),
		   "Input/output error");
	assert_has(slurp("error_log"), "could not be read to its end");
}

UnmountedTest(bundles, what_cannot_be_taken_is_listed)
{
	build("gone", "");
	record("-N -e cpu-clock:u bin/gone");
	sh("rm bin/gone");
	mount_recording("ro");
	unpack(".");
	assert_same(slurp("$TMP/b/.debug/missing"), "path\treason\n$TMP/bin/gone\tmissing\n");
	/* A reader may leave at any point. */
	assert_same(sh("head -c 9 bundle.tar"), "perf.data");
	assert_has(sh_fails("cp bundle.tar $TMP; \"$TRACEFS\" $TMP/bundle.tar $TMP/bin"), "unpack it with tar -x");
	assert_has(sh_fails("\"$TRACEFS\" $TMP/bin $TMP/bin"), "neither the file perf.data");
}

UnmountedTest(bundles, the_folder_of_perf_record_threads_is_one_recording)
{
	const char *ours = "tail -n +2 samples | cut -f 9 | sort | uniq -c | grep -w inner";

	build("p", "");
	for (char **option = split("-N -Nz", " "); *option; option++) {
		sh("cd $TMP; rm -rf r; perf record -q --no-bpf-event %s --threads -e cpu-clock:u -c 100000 -o r --"
		   " sh -c 'taskset -c 0 bin/p & taskset -c $(($(nproc) - 1)) bin/p; wait'",
		   *option);
		mount_folder("r");
		assert_agree(ours,
			     "perf script -i $TMP/r -F ip,sym | awk '{ print $2 }' | sort | uniq -c | grep -w inner");
		assert_agree("perf script -i perf.data -F tid,time,ip | sort",
			     "perf script -i $TMP/r -F tid,time,ip | sort");
		sh("tail -n +2 samples | cut -f 1 | sort -nc");
	}
	unmount();
	assert_has(sh_fails("\"$TRACEFS\" $TMP/r/data $MNT"), "mount the folder");
	assert_has(sh_fails("mv $TMP/r/data.0 $TMP/r/data.9999; \"$TRACEFS\" $TMP/r $MNT"), "data.0 cannot be read");
}

UnmountedTest(bundles, mappings_that_perf_describes_at_the_end_name_earlier_samples)
{
	build("p", "");
	struct job *service = job_start("exec $TMP/bin/p forever");

	eventually(strstr(slurp(text("/proc/%d/maps", service->pid)), "bin/p"));
	record(text("-N --tail-synthesize -e cpu-clock:u -c 100000 -p %d sleep 0.3", service->pid));
	kill(service->pid, SIGKILL);
	mount_recording("ro");
	assert_has(sample_columns("9"), "inner");
	assert_same(sh("tail -n +2 samples | cut -f 10 | grep -cx -- -; true"), "0\n");
}
