/* The stacks that PT's calls make, on a small assembly program with made-up packets. */
#include "tests/mount/pt.h"

#define PROGRAM                                                                                                        \
	".macro fn name, code:vararg\n.type \\name,@function\n\\name: \\code\n.endm\n"                                 \
	".macro end name\n.size \\name,.-\\name\n.endm\n.globl _start\n"                                               \
	"fn _start, call outer\nstarted: call leaf\nfinished: syscall\nend _start\n"                                   \
	"fn outer, call inner\nlanding: call thin\nthinned: ret\nend outer\n"                                          \
	"fn inner, call leap\nleapt: ret\nend inner\n"                                                                 \
	"fn leap, jmp *%rax\nleaving: syscall\nwoken: ret\nend leap\n"                                                 \
	"fn thin, jmp _Z5heavyv\nend thin\n"                                                                           \
	"fn _Z5heavyv, jmp _Z5heavyv.cold\nwarm: ret\nend _Z5heavyv\n"                                                 \
	"fn _Z5heavyv.cold, nop\njmp warm\nend _Z5heavyv.cold\n"                                                       \
	"fn leaf, ret\nend leaf\n"                                                                                     \
	"fn ping, jmp pong\nend ping\nfn pong, jmp ping\nend pong\n"                                                   \
	"fn each, call go_on\ncall go0\ncall go.on\ncall go\nsyscall\nend each\n"                                      \
	"fn go, call leaf\nret\nend go\n.irp name,go.on,go0,go_on\nfn \\name, ret\nend \\name\n.endr\n"                \
	"fn dive, jz leaving\ncall dive\nend dive\n"

/* Shell functions that print packets: `begin LABEL`, `tip LABEL`, `tsc NUMBER` and `stop`. */
#define PACKETS                                                                                                        \
	"bytes() { for ((i = 0; i < $2; i++)); do printf \"\\\\$(printf %o $(($1 >> 8 * i & 255)))\"; done; };"        \
	"at() { bytes 0x$(nm program | awk -v name=$1 '$3 == name { print $1 }') 6; };"                                \
	"tip() { for label; do printf '\\155'; at $label; done; }; tsc() { printf '\\31'; bytes $1 7; };"              \
	"begin() { printf '\\2\\202%.0s' {1..8}; tsc 1000; printf '\\231\\1\\2\\43\\161'; at $1; };"                   \
	"stop() { printf '\\1'; };"

/* `pieces` writes files of packets, and `steps` is for wrap-trace, after the program has been mapped. */
static void mount_source(const char *source, const char *pieces, const char *steps)
{
	require_libipt();
	put_file("$TMP/program.s", source);
	sh("cd $TMP; cc -nostdlib -static -o program program.s;"
	   "echo \"401000-601000 r-xp 1000 0:0 0 $TMP/program\" > maps; %s %s",
	   PACKETS, pieces);
	mount_trace(text("pt pid=10 maps=maps %s", steps));
}

static void mount_program(const char *pieces, const char *steps)
{
	mount_source(PROGRAM, pieces, steps);
}

static char *rows(void)
{
	return sh("awk 'NR > 1 { print /^#/ ? \"#\" : $4 ($5 == \"call\" ? \"+\" : \"-\") $6 }' calls | xargs");
}

static char *stacks(void)
{
	return sh("cut -d ';' -f 2- folded | cut -d ' ' -f 1 | xargs");
}

#define WHOLE_RUN "0+outer 1+inner 2+leap 2-leap 1-inner 1+thin 1-thin 1+heavy 1-heavy 0-outer 0+leaf 0-leaf\n"
#define ALL_STACKS                                                                                                     \
	"_start _start;leaf _start;outer _start;outer;heavy _start;outer;inner _start;outer;inner;leap "               \
	"_start;outer;thin\n"

UnmountedTest(pt_stacks, jumps_call_and_unwind_and_instructions_share_the_time)
{
	mount_program("(begin _start; tip landing thinned started; tsc 2301; tip finished; stop) > a", "trace=a");
	assert_same(rows(), WHOLE_RUN);
	/* 13 instructions take 1300 ns. Four of them are those of heavy, with its cold part. */
	assert_same(sh("sed 's/.*;//' folded | xargs"),
		    "_start 200 leaf 100 outer 300 heavy 400 inner 100 leap 100 thin 100\n");
	assert_same(sh("jq -r '[.traceEvents[] | select(.ph == \"B\").ts * 1000 | round] | map(. - 1001) | @sh' "
		       "< timeline.json"),
		    "100 200 300 500 600 1200\n");
}

UnmountedTest(pt_stacks, durations_hold_a_call_and_all_that_it_calls)
{
	mount_program("(begin _start; tip landing thinned started; tsc 2301; tip finished; stop) > a", "trace=a");
	assert_same(sh("cut -f 1-3 durations | sed 1d | xargs"),
		    "outer 1 1000 heavy 1 400 inner 1 200 leaf 1 100 leap 1 100 thin 1 100\n");
}

UnmountedTest(pt_stacks, a_trace_that_begins_in_mid_stack_has_one_root)
{
	mount_program("(begin woken; tip leapt landing thinned started; tsc 90000; tip finished; stop) > a", "trace=a");
	assert_same(rows(), "0-leap 0-inner 0+thin 0-thin 0+heavy 0-heavy 0-outer 0+leaf 0-leaf\n");
	assert_same(stacks(), ALL_STACKS);
	assert_same(
		sh("jq -r '.traceEvents[] | select(.ph == \"X\" and .cat == \"call\").name' < timeline.json | xargs"),
		"_start outer inner leap\n");
}

#define TWO_PIECES                                                                                                     \
	"(begin _start; tsc 2000; tip leaving; stop) > a;"                                                             \
	"(begin woken; tip leapt landing thinned started; tsc 90000; tip finished; stop) > b"

UnmountedTest(pt_stacks, a_stack_follows_its_thread_to_another_cpu)
{
	mount_program(TWO_PIECES, "cpu=1 pid=10 trace=a time=50000 cpu=0 pid=10 trace=b");
	assert_same(rows(), WHOLE_RUN);
	assert_same(sh("cut -f 2 calls | uniq | xargs"), "cpu 1 0\n");
	assert_same(cell("durations", "outer", "calls"), "1");
	assert_same(stacks(), ALL_STACKS);
}

/* As when one process is traced: no other thread comes between its two turns on CPU 1. An interrupt ends the second. */
UnmountedTest(pt_stacks, a_stack_follows_its_thread_to_another_cpu_and_back)
{
	mount_program("(begin _start; tsc 2000; tip leaving; stop) > a;"
		      "(begin woken; tip leapt landing; tsc 52000; printf '\\175'; at warm; stop) > b;"
		      "(begin warm; tip thinned started; tsc 92000; tip finished; stop) > c",
		      "cpu=1 pid=10 trace=a time=50000 cpu=0 pid=10 trace=b time=90000 cpu=1 pid=10 trace=c");
	assert_same(rows(), WHOLE_RUN);
	assert_same(stacks(), ALL_STACKS);
	assert_number(to_number(sh("awk '{ ns += $2 } END { print ns }' folded")), <, 4000);
	assert_same(sh("cut -f 1,2 durations | sed 1d | sort | xargs"),
		    "heavy 1 inner 1 leaf 1 leap 1 outer 1 thin 1\n");
}

/* At the pace of its first four instructions, the thread would still be on CPU 1 long after it has gone on elsewhere.
 */
UnmountedTest(pt_stacks, no_call_is_timed_after_its_thread_has_left_the_cpu)
{
	mount_program("(begin _start; tsc 41000; tip landing thinned; printf '\\175'; at thinned; stop) > a;"
		      "(begin thinned; tip started; printf '\\175'; at finished; stop) > b; (begin finished; stop) > c",
		      "cpu=1 pid=10 trace=a time=42000 pid=0 cpu=0 pid=10 trace=b time=900000 cpu=1 pid=10 trace=c");
	assert_same(sh("awk '$6 == \"heavy\" { print $1 }' calls | xargs"), "42000 42000\n");
	assert_has(rows(), "1-heavy 0-outer 0+leaf");
}

UnmountedTest(pt_stacks, a_return_leads_back_into_the_stack_from_before_a_hole)
{
	mount_program(TWO_PIECES, "trace=a truncated time=50000 trace=b");
	assert_same(rows(),
		    "0+outer 1+inner 2+leap # 0-leap 1-inner 1+thin 1-thin 1+heavy 1-heavy 0-outer 0+leaf 0-leaf\n");
	assert_same(sh("sed '1d; s/^#.*/#/' durations | cut -f 1 | LC_ALL=C sort | xargs"), "# heavy leaf thin\n");
	/* The calls that the hole has cut are drawn again after it. */
	assert_same(
		sh("jq -r '.traceEvents[] | select(.ph == \"X\" and .cat == \"call\").name' < timeline.json | xargs"),
		"_start _start outer inner leap\n");
	assert_same(stacks(), ALL_STACKS);
}

static const char *const decoders[] = { "tuned", "libipt" };

static void remount_with(const char *decoder)
{
	unmount();
	mount_by(text("TRACEFS_PT_DECODER=%s \"$TRACEFS\" $TMP/run.data $MNT", decoder));
}

static char *instruction_counts(void)
{
	return sh("cut -d ';' -f 2- where/weight=instructions/folded | xargs");
}

/* Each round begins with a TIP, and there are enough for both the careful steps and the inner loop to take some. */
#define AGAIN "fn again, nop\nround: call *%rax\nback: jmp round\nend again\n"
#define ROUNDS(packets) "(begin again; for round in {1..40}; do tip " packets "; done; stop) > a;"

UnmountedTest(pt_stacks, code_that_runs_on_into_the_next_function_calls_it)
{
	mount_source(PROGRAM AGAIN "fn check, jz leaf\nend check\nnop\n"
				   "fn setup, nop\ninc %eax\nend setup\nfn brief, nop\nend brief\n"
				   "fn work, nop\nnop\nret\nend work\n",
		     ROUNDS("check; printf '\\4'; tip back"), "trace=a");
	for (size_t i = 0; i < sizeof(decoders) / sizeof(*decoders); i++) {
		remount_with(decoders[i]);
		assert_has(rows(), "0-work 0+check 0-check 0+setup 0-setup 0+brief 0-brief 0+work 0-work 0+check");
		assert_same(instruction_counts(),
			    "again 82 again;brief 40 again;check 80 again;setup 80 again;work 120\n");
	}
}

/* `hot` jumps to its cold parts, directly and through a table, and ends with a tail call. Only `hot` keeps its name. */
UnmountedTest(pt_stacks, a_jump_to_a_cold_part_with_no_name_is_no_call)
{
	mount_source(PROGRAM AGAIN
		     "fn hot, .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\njmp cold\n.Lwarm: jmp *%rax\n"
		     ".Ldone: pop %rbx\n.cfi_def_cfa_offset 8\njmp local\n.cfi_endproc\nend hot\n"
		     "cold: .cfi_startproc\n.cfi_def_cfa_offset 16\njmp .Lwarm\n"
		     "case: nop\njmp .Ldone\n.cfi_endproc\n"
		     "local: .cfi_startproc\nret\n.cfi_endproc\n",
		     ROUNDS("hot case back") "strip -N cold -N case -N local program", "trace=a");
	for (size_t i = 0; i < sizeof(decoders) / sizeof(*decoders); i++) {
		remount_with(decoders[i]);
		assert_has(rows(), "0-- 0+hot 0-hot 0+- 0-- 0+hot");
		assert_same(sh("awk '$5 == \"call\" { print $6 }' calls | sort | uniq -c | xargs"), "40 - 40 hot\n");
		assert_same(instruction_counts(), "again 82 again;[program] 40 again;hot 320\n");
	}
}

UnmountedTest(pt_stacks, folded_is_in_the_order_of_its_stacks_bytes)
{
	mount_program("(begin each; printf '\\176'; stop) > a", "trace=a");
	assert_same(stacks(), "each;go each;go.on each;go0 each;go;leaf each;go_on\n");
}

UnmountedTest(pt_stacks, a_large_folded_has_the_size_that_it_says)
{
	mount_program("(begin dive; printf '\\200%.0s' {1..200}; printf '\\6'; stop) > a", "trace=a");
	sh("cat folded > $TMP/plain; test $(wc -c < $TMP/plain) -gt 3000000");
	assert_agree("wc -c < folded; tail -n 1 folded; tac folded | cksum",
		     "cd $TMP; wc -c < plain; tail -n 1 plain; tac plain | cksum");
	assert_agree("awk -F ';' '/dive;dive/ { print NF - 2 }' folded | uniq", "seq 1200");
}

/* The TNT packets can belong to no branch, since the two functions only jump to each other. */
UnmountedTest(pt_stacks, an_endless_loop_of_jumps_is_an_error_and_decoding_goes_on)
{
	mount_program(
		"(begin ping; printf '\\6%.0s' {1..999}; begin _start; tip landing thinned started finished; stop) > a",
		"trace=a");
	assert_same(sh("head -n 200000 calls | tail -n 13 | awk '{ print /^#/ ? $2 : $6 }' | sed -n '1p; $p' | xargs"),
		    "error: leaf\n");
}

/* `wide` has more blocks than a decoder keeps. Each byte 0x80 passes six of them, and \6 is a compressed return. */
UnmountedTest(pt_stacks, returns_and_counts_outlive_the_blocks_that_were_forgotten)
{
	mount_source(PROGRAM "fn twice, call wide\ncall wide\ncall leaf\nsyscall\nend twice\n"
			     "fn wide, nop\n.fill 600000, 3, 0x900174\nret\nend wide\n",
		     "wide() { head -c 100000 /dev/zero | tr '\\0' '\\200'; printf '\\6'; };"
		     "(begin twice; wide; wide; printf '\\6'; stop) > a",
		     "trace=a");
	assert_same(instruction_counts(), "twice 4 twice;leaf 1 twice;wide 2400004\n");
	assert_same(sh("tail -n +2 where/symbol=twice/lines | cut -f 2,4 | xargs"),
		    "1 twice 1 twice 1 twice 1 twice\n");
	assert_same(sh("tail -n +2 branches | cut -f 6 | xargs"), "call return call return call return syscall\n");
}

/*
 * A large program's code is copied a page at a time. `far` has an instruction across two pages, and `farther` begins
 * with one across two windows of 4 MiB.
 */
UnmountedTest(pt_stacks, a_large_program_decodes_whole_even_if_it_is_touched_meanwhile)
{
	mount_source(PROGRAM AGAIN ".org 0x200ff1\nfn far, .fill 9, 2, 0xc0ff\n.fill 3, 3, 0xc0ff48\nret\nend far\n"
				   ".org 0x300000\nfn long, .fill 4000, 1, 0x90\nret\nend long\n"
				   ".org 0x3ffffe\nfn farther, call far\nret\nend farther\n.org 0x600000\n",
		     "sed -i s/-601000/-a01000/ maps;" ROUNDS("long back") "mv a b;" ROUNDS(
			     "farther; printf '\\6'; tip back"),
		     "trace=b time=1000 trace=a");
	/* A tmpfs cannot promise not to wait, so its files are copied whole. */
	sh("cd $TMP; disk=$(mktemp -p /var/tmp); cat program > $disk; mount --bind $disk program; rm $disk");
	assert_same(instruction_counts(), "again 164 again;farther 80 again;farther;far 520 again;long 160040\n");
	/* The rows of `long` are more than is decoded ahead. */
	assert_same(sh("exec < cpu0/instructions; head -c 9999 > /dev/null; touch $TMP/program;"
		       "awk '/^#/ || $5 == \"far\" { print $4 }' | sort -u | tail -n 5 | xargs"),
		    "0x602001 0x602003 0x602006 0x602009 0x60200c\n");
}

UnmountedTest(pt_stacks, one_thread_and_many_decode_alike)
{
	char *many;

	step_programs();
	mount_trace("pt $(for cpu in 0 1; do echo time=1 cpu=$cpu pid=1$cpu maps=$TMP/b/maps;"
		    " printf 'time=%s000000 trace=b/trace.pt ' {1..8}; done)");
	assert_number(to_number(sh("wc -l < calls")), >, 10000);
	many = sh("cat calls folded timeline.json | cksum");
	sh("taskset -apc $(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status) %d", daemon_pid());
	assert_same(sh("cat calls folded timeline.json | cksum"), many);
}
