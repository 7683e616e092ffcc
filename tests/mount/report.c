/* report and lines, their weights and their choice of event. perf report and known counts are the judges. */
#include "tests/mount/pt.h"

static void assert_like_perf(const char *what, const char *only, long at_least)
{
	const char *verdict =
		sh("NAMES='%s' $SOURCE/tests/tools/against-perf-report %s $MNT $TMP/run.data", only, what);

	check(occurrences(verdict, "\n") == 1 && strtol(verdict, NULL, 10) >= at_least, "%s: %s", what, verdict);
}

/* That column of a function's row in `report`. */
static long of_function(const char *table, const char *symbol, int column)
{
	return to_number(sh("awk -F '\\t' '$6 == \"%s\" { n += $%d } END { print n + 0 }' %s", symbol, column, table));
}

enum { SELF = 3, TOTAL };

/* All of its 300 page faults are on line 3, which is inlined into `touch`, below three calls of `down`. */
static void build_subject(void)
{
	put_file("$TMP/subject.c", "static volatile char pages[300][65536] __attribute__((aligned(65536)));\n"
				   "static inline __attribute__((always_inline)) void poke(int i) {\n"
				   "	pages[i][0] = 1; }\n"
				   "void touch(void) { for (int i = 0; i < 300; i++)\n"
				   "	poke(i); }\n"
				   "void down(int n) { if (n) down(n - 1); else\n"
				   "	touch(); }\n"
				   "int main(void) { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); down(2); }\n");
	sh("cd $TMP; cc -g -O0 -include sys/prctl.h -o subject subject.c");
}

UnmountedTest(report, has_the_known_faults_of_each_function_and_line)
{
	build_subject();
	record("-g -e page-faults:u -c 1 ./subject");
	mount_recording("ro");
	assert_same(sh("sed -n 2p report | cut -f 3-"), "300\t300\t300\ttouch\t$TMP/subject\n");
	assert_number(of_function("report", "down", TOTAL), ==, 300 + of_function("report", "down", SELF));
	assert_same(sh("sed -n 2p lines | cut -f 2-5"), "300\t$TMP/subject.c:3\ttouch\t$TMP/subject\n");
	assert_has(sh("addr2line -e $TMP/subject $(sed -n 2p lines | cut -f 6)"), "subject.c:3");
	assert_lacks(sh("cat report lines"), "#");
	assert_has(slurp("where/inline=on/folded"), ";main;down;down;down;touch;poke 300\n");
	assert_same(sh("sed -n 2p where/inline=on/report | cut -f 3-6"), "300\t300\t300\tpoke\n");
	assert_same(sh("sed -n 2p where/inline=on/lines | cut -f 4"), "poke\n");

	const char *pprof = sh("zcat < profile.pb.gz | tr -c '[:print:]' ' '");

	assert_has(pprof, "$TMP/subject.c");
	assert_has(pprof, "poke");
	assert_has(pprof, cell("dsos", "$TMP/subject", "build_id"));
}

/* With a frequency, the kernel keeps changing the period, so counting samples would give other shares. */
UnmountedTest(report, weighs_by_period_as_perf_report_does)
{
	build_subject();
	record("-g -e page-faults:u -F 2000 ./subject");
	mount_recording("ro");
	assert_like_perf("self", "^touch$", 1);
	assert_like_perf("total", "^(main|down|touch)$", 3);
	assert_same(sh("xmllint --xpath 'string(//*[@data-name=\"all\"]/@data-size)' - < flame.svg"),
		    sh("perf script -i $TMP/run.data -G -F period | awk '{ n += $1 } END { print n }'"));
	assert_number(to_number(sh("awk '{ n += $NF } END { print n }' folded")), ==, number("stats", "samples"));
	assert_agree("awk '{ n += $NF } END { print n }' where/weight=period/folded",
		     "awk '{ n += $3 } END { print n }' report");
	assert_agree("cut -f 3 where/weight=count/report | tail -n +2",
		     "cut -f 5 where/weight=count/report | tail -n +2");
}

UnmountedTest(report, lines_agree_with_perf_report)
{
	put_file("$TMP/spin.c", "volatile long a, b;\n"
				"void inner(long i) { b += i / 7; }\n"
				"int main(void) { for (long i = 0; i < 10000000; i++) {\n"
				"	a += i / (b | 1);\n"
				"	inner(i); } }\n");
	sh("cd $TMP; cc -g -O0 -o spin spin.c");
	record("-e cpu-clock:u ./spin");
	mount_recording("ro");
	assert_like_perf("self", "^(main|inner)$", 2);
	assert_like_perf("lines", "^spin.c:", 2);
}

/* Their programs are not to be had, so files are the finest names that either tool can give. */
UnmountedTest(report, agrees_with_perf_report_on_the_public_recordings)
{
	for (char **name = split("branch-4.14 group_desc-4.14 i686-3.4 intel_pt-4.14 weight_struct", " "); *name;
	     name++) {
		const char *verdict;

		fetch_public(text("perf.data.%s", *name), "run.data");
		mount_recording("ro");
		verdict = sh("$SOURCE/tests/tools/against-perf-report dsos $MNT $TMP/run.data --no-branch-stack");
		check(occurrences(verdict, "\n") == 1 && strtol(verdict, NULL, 10) > 0, "%s: %s", *name, verdict);
		assert_agree(
			"awk -F '\\t' '/^[0-9]/ { n[$5] += $2 } END { for (dso in n) print dso, n[dso] }' lines | sort",
			"awk -F '\\t' '/^[0-9]/ && $3 { n[$7] += $3 } END { for (dso in n) print dso, n[dso] }' report "
			"| sort");
	}
}

UnmountedTest(report, an_spe_record_weighs_one)
{
	fetch_public("spe-el2.bin", "records");
	mount_trace("spe pid=10 trace=records");
	assert_agree("awk -F '\\t' '/^[0-9]/ { n += $3 } END { print n }' report", "grep -c '^[0-9-]' spe");
	assert_agree("awk -F '\\t' '/^[0-9]/ { n += $2 } END { print n }' lines", "grep -c '^[0-9-]' spe");
}

MountTest(report, a_quiet_first_event_gives_way_and_loss_is_the_last_line)
{
	control("ring 64K; backlog 256K; sample alignment-faults,$HIT");
	workload("cpu=0 calls=20000");
	control("stop");
	assert_number(number("stats", "lost_records"), >, 0);
	assert_number(to_number(sh("awk '/^[0-9]/ { n += $5 } END { print n }' report")), ==,
		      number("stats", "samples"));
	assert_same(sh("tail -n 1 report"), text("# lost %ld records\n", number("stats", "lost_records")));
	assert_same(sh("tail -n 1 lines"), sh("tail -n 1 report"));
}

UnmountedTest(report, periods_that_would_wrap_the_sums_are_errors)
{
	mount_by("forge-recording samples=10 period=$((1 << 61)) > forged; \"$TRACEFS\" forged $MNT");
	assert_same(sh("sed -n 2p report | cut -f 1,5"), "100.00\t3\n");
	assert_has(sh("tail -n 1 report"), " 7 ");
}
