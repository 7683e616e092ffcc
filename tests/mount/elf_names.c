/*
 * Names that come from ELF files: stripped programs, one spelling everywhere, and callers that are never returned to.
 */
#include "tests/mount/samples.h"

static void record_program(void)
{
	record("-N -e cpu-clock:u $TMP/program hot=20");
}

static bool is_named(void)
{
	mount_recording("ro");
	return strstr(sample_columns("9"), "hot_loop\n");
}

UnmountedTest(elf_names, come_from_a_debug_link_only_if_its_crc_matches)
{
	sh("cd $TMP; objcopy -R .note.gnu.build-id \"$TOOLS/workload\" whole; objcopy --only-keep-debug whole names; "
	   "objcopy -S --add-gnu-debuglink=names whole program");
	record_program();
	check(is_named(), "the linked file was not used");
	sh("echo >> $TMP/names");
	check(!is_named(), "a file with another CRC was used");
}

UnmountedTest(elf_names, come_from_a_debug_file_that_has_the_programs_own_name)
{
	sh("cd $TMP; mkdir .debug -p; objcopy --only-keep-debug \"$TOOLS/workload\" .debug/program; "
	   "objcopy -S --add-gnu-debuglink=.debug/program \"$TOOLS/workload\" program");
	record_program();
	check(is_named(), "the program was taken for its own debug file");
}

UnmountedTest(elf_names, come_from_minidebuginfo_unless_it_is_damaged)
{
	sh("cd $TMP; objcopy --only-keep-debug \"$TOOLS/workload\" all; objcopy -S -K hot_loop all mini; xz mini; "
	   "objcopy -S --add-section .gnu_debugdata=mini.xz \"$TOOLS/workload\" program");
	record_program();
	check(is_named(), "MiniDebugInfo was not used");
	sh("cd $TMP; truncate -s -9 mini.xz; objcopy --update-section .gnu_debugdata=mini.xz program");
	check(!is_named(), "a cut stream was used");
}

UnmountedTest(elf_names, are_the_same_in_tables_and_summaries)
{
	sh("objcopy --redefine-sym hot_loop=_RNvCs1234_3app3hot --redefine-sym walk_steps=walk@@V_1 "
	   "\"$TOOLS/workload\" $TMP/program");
	record("-N -g -e cpu-clock:u $TMP/program hot=20");
	mount_recording("ro");
	assert_has(sample_columns("11"), "main;walk;app::hot\n");
	assert_has(slurp("folded"), "main;walk;app::hot ");
}

/* Without alignment, the return address in `caller` is the first byte of `next`. */
UnmountedTest(elf_names, of_a_caller_that_is_never_returned_to_are_its_own)
{
	put_file("$TMP/program.c", "#include <signal.h>\n#include <unistd.h>\n"
				   "volatile long n;\n"
				   "void spin(void) { for (n = 0; n < 30000000; n++); }\n"
				   "void handler(int number) { spin(); }\n"
				   "__attribute__((noreturn)) void serve(void) { spin(); raise(SIGUSR1); _exit(0); }\n"
				   "void caller(void) { serve(); }\n"
				   "void next(void) { }\n"
				   "int main(void) { signal(SIGUSR1, handler); caller(); }\n");
	sh("cd $TMP; cc -O0 -static -fno-omit-frame-pointer -o program program.c");
	record("-N -g -e cpu-clock:u $TMP/program");
	mount_recording("ro");
	assert_has(sample_columns("11"), "main;caller;serve;spin\n");
	assert_has(slurp("folded"), "main;caller;serve;spin ");
	assert_lacks(slurp("folded"), ";next;");
#ifdef __x86_64__
	/* No call precedes the address that a signal handler returns to. */
	assert_has(slurp("folded"), ";__restore_rt;handler;spin ");
#endif
}

/* The list is made up around a real chain, so that each of its addresses is the first byte of a function. */
UnmountedTest(elf_names, of_interrupted_kernel_code_are_exact)
{
	record("-g -e sched:sched_process_exec workload calls=1");
	char **chain = split(sh("perf script -i $TMP/run.data -F ip | grep -o 'ffff[0-9a-f]\\{12\\}' || true"), "\n");

	if (!chain[0] || !chain[1] || !*chain[1] || !*sh("grep -m 1 '^ffff' /proc/kallsyms || true"))
		skip("the kernel hides its addresses");
	for (int interrupted = 0; interrupted < 2; interrupted++) {
		sh("{ grep -E ' _[se]?text$' /proc/kallsyms; printf '%%x T before\\n' $((0x%s - 1)); "
		   "echo %s T after; echo %s T %s; } | sort > $TMP/list",
		   chain[1], chain[1], chain[0], interrupted ? "asm_exc_page_fault" : "callee");
		mount_recording("kallsyms=$TMP/list");
		assert_has(sample_columns("11"), interrupted ? "after;asm_exc_page_fault\n" : "before;callee\n");
	}
}
