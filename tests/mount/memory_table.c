/* The summary `memory`, and the columns of `samples` that the term `mem` fills. */
#include "tests/mount/pt.h"

/* For each sample: its address, data address, latency and source. */
#define PERFS_LOADS                                                                                                    \
	"perf script -i $TMP/run.data -F ip,addr,weight,data_src 2>/dev/null | "                                       \
	"awk '{ s = /LVL LFB/ ? \"fill_buffer\" : /LVL L1/ ? \"l1d\" : /LVL L2/ ? \"l2\" : /LVL L3/ ? \"l3\" : "       \
	"\"?\"; "                                                                                                      \
	"print \"0x\" $NF, \"0x\" $1, $(NF - 1), s }'"

UnmountedTest(memory_table, agrees_with_perf_on_pebs)
{
	fetch_public("perf.data.weight_struct", "run.data");
	mount_recording("ro");
	assert_agree("awk -F '\\t' 'NR > 1 { print $8, $14, $15, $16 }' samples", PERFS_LOADS);
	/* No instruction has two samples here, and the latencies add up to 1,725. */
	assert_agree("awk -F '\\t' 'NR > 1 { print $1, $2, $3, $4, $5, $6, $10 }' memory | sort", PERFS_LOADS
		     " | awk '{ printf \"%.2f 1 %.1f %d load %s %s\\n\", $3 / 17.25, $3, $3, $4, $1 }' | sort");
	sh("tail -n +2 memory | cut -f 4 | sort -rnc");
	for (char **tid = split(sh("tail -n +2 samples | cut -f 4 | sort -u"), "\n"); *tid; tid++)
		assert_agree(text("tail -n +2 where/tid=%s/memory | cut -f 4,10 | sort", *tid),
			     text("awk -F '\\t' '$4 == %s { print $15 \"\\t\" $13 }' samples | sort", *tid));
}

UnmountedTest(memory_table, adds_up_the_loads_and_stores_of_spe)
{
	/* Each record is a PC, an operation, its events, a latency and an end: loads, a store and a branch. */
	sh("cd $TMP; op() { printf \"\\xb0\\x$1\\x10\\0\\0\\0\\0\\0\\x80\\x$2\\x$3\\x52\\x$4\\x$5\\x98\\x$6\\0\\1\"; };"
	   "{ op 00 49 00 06 00 04; op 00 49 00 06 00 07; op 00 49 00 0e 03 50; op 04 49 01 0e 00 09; "
	   "op 08 4a 00 02 00 63; } > records");
	mount_trace("spe pid=10 trace=records");
	assert_same(sh("tail -n +2 memory | cut -f 1-6,10"), "80.00\t1\t80.0\t80\tload\tllc_miss\t0x1000\n"
							     "11.00\t2\t5.5\t7\tload\tl1d\t0x1000\n"
							     "9.00\t1\t9.0\t9\tstore\tl1d_miss\t0x1004\n");
	assert_same(slurp("where/pid=10,event=arm_spe/memory"), slurp("memory"));
	assert_same(sh("tail -n +2 where/pid=11/memory"), "");
	mount_trace("spe pid=10 trace=records truncated trace=records");
	assert_has(sh("tail -n 1 memory"), "# ");
}

/* A page fault has a data address on any machine, though no latency. */
MountTest(memory_table, names_the_line_that_touches_new_pages)
{
	put_file(
		"$TMP/touch.c",
		"#include <sys/mman.h>\n"
		"#include <unistd.h>\n"
		"int main(void) {\n"
		"  char *at = mmap((void *)0x70000000, 100 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);\n"
		"  madvise(at, 100 << 16, MADV_NOHUGEPAGE);\n"
		"  for (int i = 0; i < 100; i++)\n"
		"    at[i << 16] = 1;\n"
		"}\n");
	sh("cd $TMP; cc -g -O0 -fPIE -pie -o touch touch.c");
	sh("echo \"target pid $$; inherit on; sample minor-faults/period=1/,page-faults/period=1,mem/u\" > control; "
	   "$TMP/touch; echo stop > control; mkdir snapshots/s");
	char **row = split(sh("grep -F touch.c:7 memory | cut -f 2-"), "\t\n");

	assert_same(text("%s %s %s %s %s", row[0], row[1], row[3], row[4], row[6]), "100 - - - main");
	assert_has(sh("addr2line -e $TMP/touch %s", row[8]), "touch.c:7");
	assert_agree(text("awk -F '\\t' '$13 == \"%s\" && $9 == \"main\" && $6 ~ /mem/ { print $14 }' samples", row[8]),
		     "for i in {0..99}; do printf '0x%x\\n' $((0x70000000 + (i << 16))); done");
	assert_has(sh("perf mem report --stdio -i snapshots/s/perf.data 2>&1"), "0x0000000070630000");
}

MountTest(memory_table, is_of_the_first_event_that_has_accesses)
{
	/* The first has no memory fields, and the second never fires. The last two see the same faults. */
	sh("echo \"target pid $$; inherit on; sample cpu-clock,alignment-faults/period=1,mem/,"
	   "minor-faults/period=2,mem/u,page-faults/period=1,mem/u\" > control; workload forks=2; echo stop > control");
	assert_agree("awk 'NR > 1 { n += $2 } END { print n }' memory", "grep -c minor-faults samples");
	assert_agree("awk 'NR > 1 { n += $2 } END { print n }' where/event=page-faults/memory",
		     "grep -c page-faults samples");
}
