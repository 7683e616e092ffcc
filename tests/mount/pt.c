/* The tables decoded from Intel PT, against perf and against programs that were single-stepped. */
#include "tests/mount/pt.h"

UnmountedTest(pt, packets_are_those_that_perf_dumps)
{
	require_libipt();
	fetch_public("perf.data.intel_pt-4.14", "run.data");
	mount_recording("ro");
	assert_same(sh("cat cpu[03]/packets | cut -f 2 | grep -xE 'PSB|TNT|TIP|FUP|MTC|PIP' | sort | uniq -c | xargs"),
		    "149 FUP 2802 MTC 441 PIP 10 PSB 12039 TIP 69516 TNT\n");
	assert_agree("cat cpu[03]/packets | awk '/^[0-9]/ && $2 != \"PAD\" { printf \"%08x: %s %s\\n\", $1, $2,"
		     " $2 ~ /TNT|^TSC|MTC|CBR/ ? $3 : $2 ~ /^TIP$|FUP/ ? substr($3, length($3) - 3) : \"\" }'",
		     "perf report -D -i $TMP/run.data 2>/dev/null | sed -nE 's/^\\.  ([0-9a-f]{8}:) ( [0-9a-f]{2})+ "
		     "+([A-Z])/\\1 \\3/p' |"
		     " awk '$2 != \"PAD\" { ip = \"000\" substr($3, 3); print $1, $2,"
		     " $2 ~ /TNT|^TSC|MTC|CBR/ ? $3 : $2 ~ /^TIP$|FUP/ ? substr(ip, length(ip) - 3) : \"\" }'");
}

UnmountedTest(pt, follows_the_real_paths_of_processes_that_take_turns)
{
	step_programs();
	mount_trace("pt pid=10 maps=$TMP/a/maps trace=a/trace.pt time=1000 pid=20 maps=$TMP/b/maps trace=b/trace.pt"
		    " time=9000000 pid=10 trace=a/trace.pt");
	assert_agree("tail -n +2 cpu0/instructions | cut -f 3,4",
		     "cd $TMP; sed 's/^/10\\t0x/' a/instructions; sed 's/^/20\\t0x/' b/instructions; sed "
		     "'s/^/10\\t0x/' a/instructions");
	assert_agree("tail -n +2 branches | cut -f 4-6 | grep -vE 'syscall|interrupt' | sed 's/0x//g; s/ndirect_//; "
		     "s/\\t/ /g'",
		     "cd $TMP; cut -d ' ' -f 1-3 a/branches b/branches a/branches");
	assert_same(sh("awk '$3 == 10 && $1 < 1000 { print $4, $5, $6 }' cpu0/calls | xargs"),
		    "0 call down 1 call down 2 call leaf 2 return leaf 1 return down 0 return down 0 call leaf 0 "
		    "return leaf\n");
}

UnmountedTest(pt, all_cpus_and_readers_share_one_copy_of_code)
{
	step_programs();
	/* So much trace that both decoders are still at work when the reader stops. */
	mount_trace("pt $(for cpu in 0 1; do echo time=1 cpu=$cpu pid=10 maps=$TMP/a/maps;"
		    " printf 'time=%s000 trace=a/trace.pt ' {1..5000}; done)");
	assert_same(sh("exec < branches 3< cpu0/instructions; head -n 100 <&3 > /dev/null;"
		       "head -n 100 | cut -f 2 | sort -u | xargs;"
		       "ls -l /proc/%d/fd | grep -c memfd:code",
		       daemon_pid()),
		    "0 1 cpu\n1\n");
}

UnmountedTest(pt, tells_of_each_hole_and_goes_on)
{
	static const char *const holes[][2] = { { "trace=overflow", "# overflow" }, { "truncated", "# lost trace" } };

	step_programs();
	/* OVF, and then FUP and TIP.PGD with no code between them. */
	sh("printf '\\2\\363\\175\\0\\20\\0\\0\\0\\0\\175\\0\\20\\0\\0\\0\\0\\1' > $TMP/overflow");
	for (size_t i = 0; i < sizeof(holes) / sizeof(*holes); i++) {
		mount_trace(
			text("pt pid=10 maps=$TMP/a/maps trace=a/trace.pt %s time=1000 trace=a/trace.pt", holes[i][0]));
		assert_agree("tail -n +2 cpu0/instructions | sed 's/^#.*/hole/' | cut -f 4 | sed s/0x//",
			     "cd $TMP; cat a/instructions; echo hole; cat a/instructions");
		assert_number(occurrences(sh("cat cpu0/{packets,instructions,calls} branches"), holes[i][1]), ==, 4);
	}
	sh("mkdir $TMP/jit; sed 's, /.*small$,,' $TMP/a/maps > $TMP/jit/maps");
	mount_trace("pt pid=30 maps=$TMP/jit/maps trace=a/trace.pt time=1000 pid=10 maps=$TMP/a/maps trace=a/trace.pt");
	assert_has(slurp("cpu0/instructions"), "lacking: no file holds the bytes");
	assert_agree("grep '^[0-9]' cpu0/instructions | cut -f 4 | sed s/0x//", "cat $TMP/a/instructions");
}

/* Pieces this small cut packets in two, and leave everything to the decoder's careful steps. */
UnmountedTest(pt, a_trace_in_pieces_decodes_as_it_does_whole)
{
	step_programs();
	mount_trace("pt pid=20 maps=$TMP/b/maps trace=b/trace.pt");
	sh("cut -f 2- cpu0/{branches,calls} > $TMP/whole; cd $TMP; split -a 4 -b 8 b/trace.pt piece");
	mount_trace("pt pid=20 maps=$TMP/b/maps $(printf 'trace=%s ' piece*)");
	assert_agree("cut -f 2- cpu0/{branches,calls}", "cat $TMP/whole");
	assert_number(occurrences(slurp("cpu0/calls"), "\tcall\t"), >, 100);
}

UnmountedTest(pt, resumes_after_missing_code_at_the_next_address)
{
	require_libipt();
	put_file("$TMP/p.s", ".globl _start\n_start: call *%rax\nback: dec %ecx\njnz back\nsyscall\n");
	/* PSB, PSBEND, MODE.Exec, TIP.PGE to _start, two TIPs and a TNT in no mapping, TIP to back, TNT, TIP.PGD. */
	sh("cd $TMP; cc -nostdlib -static -Wl,-Ttext=0x401000 -o p p.s; mkdir p.d;"
	   "echo \"00401000-00402000 r-xp 00001000 00:00 0 $TMP/p\" > p.d/maps;"
	   "{ printf '\\2\\202%%.0s' {1..8}; printf '\\2\\43\\231\\1\\121\\0\\20\\100\\0';"
	   "  printf '\\115\\0\\0\\0\\7\\55\\20\\0\\6\\115\\2\\20\\100\\0\\14\\1'; } > p.pt");
	mount_trace("pt pid=10 maps=$TMP/p.d/maps trace=p.pt");
	assert_same(sh("tail -n +2 cpu0/instructions | sed 's/^# missing code.*/missing/' | cut -f 4 | xargs"),
		    "0x401000 missing 0x401002 0x401004 0x401002 0x401004 0x401006\n");
}
