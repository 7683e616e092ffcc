/* The folders in where/. Their tables are judged by awk, on the whole table. SEED=N gives other conditions. */
#include "tests/mount/pt.h"

#include <stdio.h>

#define MEMBER "setpriv --reuid=61011 --regid=61001 --clear-groups "
#define READER "setpriv --reuid=61013 --regid=61013 --groups=61002 "

/* Draws `cases` names from the table's own rows, and compares the results. */
static void assert_random_conditions(const char *folder, const char *table, const char *keys, int cases)
{
	assert_same(sh("cd $TMP; $SOURCE/tests/mount/where-judge $MNT/%s %s '%s' %d", folder, table, keys, cases), "");
}

static void sample_three_programs(void)
{
	sh("cp $TOOLS/workload $TMP/first; cp $TOOLS/workload $TMP/a,b");
	sh("echo \"target self; stack fp; sample cpu-clock/freq=2000/,$HIT\" > control; cd $TMP;"
	   "./first cpu=0 hot=15 calls=20 cpu=1 cool=15 & ./a,b cpu=1 calls=20 hot=15 cpu=0 cool=15; wait");
	control("stop");
}

MountTest(where, samples_equal_the_whole_table_filtered_by_awk)
{
	const char *keys = "pid tid comm cpu event symbol from to";

	sample_three_programs();
	assert_random_conditions(".", "samples", keys, 10);
	sh("mkdir snapshots/a; cp snapshots/a/perf.data $TMP/run.data");
	assert_random_conditions("snapshots/a", "samples", text("%s last offset", keys), 10);
	assert_random_conditions("snapshots/a/cpu1", "samples", keys, 4);
	mount_recording("ro");
	assert_random_conditions(".", "samples", text("%s last offset", keys), 10);
	assert_agree("cat 'where/comm=a\\x2cb,symbol=hot_loop,event=cpu-clock/folded' | sort",
		     "grep -E '^a,b;(.*;)?hot_loop[; ]' where/event=cpu-clock/folded | sort");
	assert_number(to_number(sh("awk '{ n += $NF } END { print n }' where/event=$HIT,comm=first/folded")), ==, 20);
	assert_same(slurp("where/event=$HIT,symbol=cool_loop/folded"), "");
	assert_lacks(slurp("where/comm=first/timeline.json"), "a,b");
	assert_agree("cat where/COMM=first,Weight=Count,inline=ON/report",
		     "cat where/comm=first,weight=count,inline=on/report");
	assert_same(sh("sed 1d where/weight=instructions/report"), "");
}

UnmountedTest(where, trace_tables_equal_the_whole_ones_filtered_by_awk)
{
	require_libipt();
	/* MTC, CYC and frequent PSBs. */
	sh("$TOOLS/../pt/random-pt -f 1120 -n 12000 ${SEED:-1} write");
	mount_recording("ro");
	assert_random_conditions(".", "branches", "tid cpu symbol from to", 8);
	assert_random_conditions("cpu0", "instructions", "symbol from to", 6);
	assert_random_conditions(".", "calls", "tid cpu to", 4);
	const char *name = sh("awk 'NR > 1 && $6 != \"-\" { name = $6 } END { printf name }' calls");

	assert_agree(text("sort where/symbol=%s/folded", name), text("grep -E ';%s[; ]' folded | sort", name));
	const long middle_ns = to_number(sh("awk '/^[0-9]/ { t[n++] = $1 } END { print t[int(n / 2)] }' calls"));

	assert_agree(text("awk '{ n += $NF } END { print n }' where/{to=%ld,from=%ld},weight=instructions/folded",
			  middle_ns, middle_ns + 1),
		     "awk '{ n += $NF } END { print n }' where/weight=instructions/folded");
	assert_same(sh("tail -n +2 where/comm=nobody/calls; cat where/comm=nobody/folded"), "");
	assert_agree("cat where/event=intel_pt,from=+0/branches", "cat branches");
}

/* Each piece is a PSB and a TSC, and then a packet that no CPU writes. So each one that is decoded says so. */
UnmountedTest(where, a_time_range_decodes_only_the_stretches_near_it)
{
	require_libipt();
	sh("{ printf '\\2\\202%%.0s' {1..8}; printf '\\31\\1\\0\\0\\0\\0\\0\\0\\2\\43\\2\\377'; head -c 484 /dev/zero; "
	   "} > piece");
	mount_trace("pt pid=10 $(for i in {1..100}; do echo time=${i}000 trace=piece; done)");
	assert_number(occurrences(slurp("branches"), "\n#"), ==, 100);
	assert_number(occurrences(slurp("where/from=50500,to=60500/branches"), "\n#"), >=, 11);
	assert_number(occurrences(slurp("where/from=50500,to=60500/branches"), "\n#"), <=, 13);
}

UnmountedTest(where, spe_equals_the_whole_table_filtered_by_awk)
{
	fetch_public("spe-el2.bin", "records");
	mount_trace("spe pid=10 trace=records cpu=1 pid=11 trace=records");
	assert_random_conditions(".", "spe", "tid cpu from to", 6);
	assert_number(to_number(sh("awk '{ n += $NF } END { print n }' where/cpu=1,event=arm_spe/folded")), ==,
		      to_number(sh("grep -c '^[0-9-]' cpu1/spe")));
}

MountTest(where, a_live_table_follows_unless_its_time_is_over)
{
	control("sample $HIT");
	workload("calls=5");
	const long between_ns = monotonic_ns();
	struct job *reader = reader_start("cat", text("where/from=%ld/samples", between_ns));

	workload("calls=7");
	assert_number(occurrences(slurp(text("where/to=%ld/samples", between_ns)), "$HIT"), ==, 5);
	assert_same(sh("awk '{ n += $NF } END { print n }' where/last=1h/folded"), "12\n");
	assert_same(slurp("where/last=1ns/folded"), "");
	control("add $EXIT/period=1/");
	assert_same(slurp("where/event=$EXIT/folded"), "");
	control("stop");
	assert_number(occurrences(job_finish(reader), "$HIT"), ==, 7);
}

MountTest(where, a_bad_name_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "pdi=1", "not one of the keys" },  { "cpu=0,2", "repeat the key" }, { "pid=", "no value" },
		{ "pid=1,", "a comma too many" },    { "tid=-1", "not the id" },      { "cpu=3-1", "not a CPU" },
		{ "last=soon", "not a time" },       { "comm=a\\b", "backslash" },    { "inline=yes", "on or off" },
		{ "weight=heavy", "period, count" }, { "event=nothing", "no event" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		assert_number(open_errno(text("where/%s/folded", cases[i][0]), O_RDONLY), ==, EINVAL);
		assert_has(slurp("error_log"), cases[i][1]);
	}
}

MountTest(where, lists_as_empty_so_that_walks_end)
{
	control("sample $HIT; stop");
	sh("mkdir snapshots/a");
	assert_has(sh("ls snapshots/a/where/pid=1 | xargs"), "folded");
	for (char **name = split("control perf.data bundle.tar where cpu0", " "); *name; name++)
		assert_number(open_errno(text("snapshots/a/where/pid=1/%s", *name), O_RDONLY), ==, ENOENT);
	assert_same(sh("find . -path '*/where/*'; cp -r snapshots/a $TMP/copy; ls -A $TMP/copy/where"), "");
	assert_has(sh_fails("rmdir where/pid=1"), "not permitted");
	sh("rmdir snapshots/a");
	assert_number(open_errno("snapshots/a/where/pid=1/folded", O_RDONLY), ==, ENOENT);
}

UnmountedTest(where, keeps_the_access_rules)
{
	mount_with("group=61001,readers=61002");
	control("sample $HIT; stop");
	assert_has(sh(MEMBER "cat where/pid=1/samples"), "time_ns");
	assert_has(sh_fails(READER "cat where/pid=1/samples"), "Permission denied");
	assert_has(sh_fails(READER "cat where/bad/samples"), "Permission denied");
	assert_same(slurp("error_log"), "");
}

static void look_up(long first, long count)
{
	struct stat status;
	char path[64];

	for (long pid = first; pid < first + count; pid++) {
		snprintf(path, sizeof(path), "where/pid=%ld", pid);
		check(!stat(path, &status), "%s: %m", path);
	}
}

/* LOOKUPS=1000000 measures it at full size. A sanitizer holds on to freed memory. */
MountTest(where, many_lookups_leave_memory_flat_and_old_paths_working)
{
	const char *status = text("awk '/^RssAnon/ { print $2 }' /proc/%d/status", daemon_pid());
	int held = open_file("where/pid=1", O_RDONLY), unheld = open_file("where/pid=2", O_PATH);

	slurp("where/pid=2/folded");
	look_up(10, 4200);
	const long before_kb = to_number(sh("%s", status));

	look_up(10000, to_number(getenv("LOOKUPS") ?: "4000"));
#ifndef __SANITIZE_ADDRESS__
	assert_number(to_number(sh("%s", status)) - before_kb, <, 1024);
#endif
	check(before_kb && openat(unheld, "samples", O_RDONLY) < 0 && errno == ESTALE, "it was not dropped");
	check(openat(held, "folded", O_RDONLY) >= 0, "%m");
	assert_same(slurp("where/pid=2/folded"), "");
}
