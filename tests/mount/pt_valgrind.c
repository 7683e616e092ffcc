/* The PT decoder against valgrind's log of a real program. tests/pt/README.md has the method. */
#include "tests/mount/pt.h"

#include <sched.h>

#define FUNCTIONS_AT_LEAST 80

static void log_subject(void)
{
	require_libipt();
	if (!*sh("command -v valgrind || true"))
		skip("it needs valgrind");
	setenv("PATH", expand("$TOOLS/../pt:$SOURCE/tests/pt:$PATH"), 1);
	sh("cd $TMP; cc -O2 -o subject $SOURCE/tests/pt/subject.c; log-program truth 1000000 ./subject");
}

static void assert_counts_agree(const char *what, int runs, const char *of)
{
	const char *verdict = sh("judge %s $TMP/truth/functions %d %s", what, runs, of);

	check(occurrences(verdict, "\n") == 1 && strtol(verdict, NULL, 10) >= FUNCTIONS_AT_LEAST, "%s", verdict);
}

/*
 * Without times, the weight is instructions. The subject has no debug information, so no row of `lines` spans two of
 * its functions. `report` counts a cold part for its function, so it is compared as a whole.
 */
static void assert_summaries_are_exact(const char *folder, int runs)
{
	sh("cat %s/lines > $TMP/lines; cat %s/report > $TMP/report", folder, folder);
	assert_agree("awk -F '\\t' '$5 ~ /subject$/ { n[$4] += $2 } END { for (f in n) print f, n[f] }' $TMP/lines | "
		     "grep -Fwf <(awk '$3 == \"subject\" { print $4 }' $TMP/truth/functions) | sort",
		     text("awk '$3 == \"subject\" { print $4, $2 * %d }' $TMP/truth/functions | sort", runs));
	assert_agree("awk '/^[0-9]/ { n += $3 } END { print n }' $TMP/report",
		     "awk '/^[0-9]/ { n += $2 } END { print n }' $TMP/lines");
}

UnmountedTest(pt_valgrind, each_function_has_its_true_calls_and_instructions)
{
	/* With more than 16 CPUs, some share their blocks. */
	static const struct {
		const char *options;
		int runs;
	} shapes[] = { { "", 1 }, { "-t", 1 }, { "-c 3 -s 997", 3 }, { "-t -c 18 -s 997", 18 } };

	log_subject();
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		sh("log-to-pt %s $TMP/truth/path $TMP/run.data", shapes[i].options);
		assert_same(sh("perf script -i $TMP/run.data --itrace=e"), "");
		mount_recording("ro");
		assert_counts_agree("instructions", shapes[i].runs, "$TMP/run.data");
		assert_counts_agree("calls", shapes[i].runs, "$MNT");
		if (i == 0 || i == 3)
			assert_summaries_are_exact(i ? "where/weight=instructions" : ".", shapes[i].runs);
		unmount();
	}
}

/*
 * The subject's instructions whose time in that `lines` is not what the manual's rule gives for the rows of
 * `instructions`, and then how many were compared. Each block that holds one may round its time once.
 */
static char *mistimed(const char *lines, const char *symbols)
{
	return sh("awk -F '\\t' -v symbols='^(%s)$' 'function key(name, address) { return name substr(address, "
		  "length(address) - 2) }"
		  " FNR == 1 { next }"
		  " NR == FNR && $1 != time { for (i = 0; i < n; i++) truth[ran[i]] += ($1 - time) / n; n = 0; time = "
		  "$1 }"
		  " NR == FNR { ran[n++] = $6 ~ /subject$/ && $5 ~ symbols ? key($5, $4) : 0; next }"
		  " $5 ~ /subject$/ && $4 != \"-\" { truth[key($4, $6)] -= $2 }"
		  " END { delete truth[0]; for (at in truth) if (++all && truth[at] ^ 2 > 9) print at, truth[at]; "
		  "print all }'"
		  " $TMP/instructions %s",
		  symbols, lines);
}

UnmountedTest(pt_valgrind, lines_share_time_evenly_even_at_less_than_a_nanosecond_each)
{
	log_subject();
	sh("log-to-pt -t -s 997 $TMP/truth/path $TMP/run.data");
	mount_recording("ro");
	sh("cat cpu0/instructions > $TMP/instructions");
	assert_number(to_number(mistimed("lines", "[^-].*")), >, 100);
	assert_number(to_number(mistimed("where/symbol=main/lines", "main")), >, 10);
	unmount();
	mount_by("TRACEFS_PT_DECODER=libipt \"$TRACEFS\" $TMP/run.data $MNT");
	sh("cat cpu0/instructions > $TMP/instructions");
	assert_number(to_number(mistimed("lines", "[^-].*")), >, 100);
}

/* Reads every `calls`, `folded` and `lines`, in turn or all at once, with a daemon that may use those CPUs. */
static char *digests(const char *launcher, const char *separator)
{
	char *result;

	mount_by(text("%s \"$TRACEFS\" $TMP/run.data $MNT", launcher));
	result = sh("for file in cpu*/calls calls folded lines; do cat $file > $TMP/table-${file%%/*} %s done; wait; "
		    "md5sum $TMP/table-*",
		    separator);
	assert_number(to_number(sh("cat $TMP/table-cpu* | wc -l")), >, 50000);
	unmount();
	return result;
}

UnmountedTest(pt_valgrind, calls_are_the_same_on_one_thread_and_on_many)
{
	log_subject();
	sh("log-to-pt -t -c 18 -s 5000 $TMP/truth/path $TMP/run.data");
	assert_same(digests("", "&"), digests(text("taskset -c %d", sched_getcpu()), ";"));
}

static long bytes_read_for(const char *table)
{
	return to_number(sh("bytes() { awk '$1 == \"rchar:\" { print $2 }' /proc/%d/io; }; before=$(bytes);"
			    "test $(wc -l < %s) -gt %d; echo $(($(bytes) - before))",
			    daemon_pid(), table, FUNCTIONS_AT_LEAST));
}

/* Short time slices put context switches between all the pieces of trace. */
UnmountedTest(pt_valgrind, each_cpus_decoder_reads_only_its_own_part_of_the_file)
{
	long size, for_one;

	log_subject();
	size = to_number(
		sh("cd $TMP; log-to-pt -t -c 32 -s 600 truth/path run.data > /dev/null; stat -c %%s run.data"));
	mount_recording("ro");
	/* This allows for the code and the symbols. All CPUs have to read the mappings, too. */
	for_one = bytes_read_for("cpu0/calls");
	assert_number(bytes_read_for("folded"), <, for_one + 4 * size);
}
