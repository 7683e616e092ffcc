/*
 * Every file of the tree, on every public recording from real hardware. Files and recordings are found by listing
 * their folders, so new ones join by themselves. Stock perf gives the counts.
 */
#include "tests/mount/pt.h"

#include <stdio.h>

#define PERF_SCRIPT "perf script -i $TMP/run.data -G 2>/dev/null "
#define ROWS " | { grep -c '^[0-9-]' || true; }"

enum { PPROF_SAMPLE = 2, PPROF_VALUE = 2, WIRE_BYTES = 2 };

static char **public_names(const char *pattern)
{
	const char *folder = getenv("TRACEFS_RECORDINGS") ?: expand("$SOURCE/../shared/recordings");
	char **names = split(sh("cd %s 2>/dev/null && ls -d %s 2>/dev/null; true", folder, pattern), "\n");

	if (!*names)
		skip("the public recordings are absent");
	return names;
}

static void assert_count(const char *recording, const char *what, long ours, long perfs)
{
	check(ours == perfs, "%s: %s has %ld, and perf says %ld", recording, what, ours, perfs);
}

static uint64_t varint(FILE *file)
{
	uint64_t value = 0;

	for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
		byte = fgetc(file);
		check(byte != EOF && shift < 64, "the profile is cut short");
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return value;
}

/* The sums of the two values, count and weight, of the samples in profile.pb.gz. */
static void pprof_totals(long totals[2])
{
	long size = to_number(sh("zcat < profile.pb.gz | tee $TMP/profile | wc -c")), sample_end = 0, values = 0;
	FILE *file = fopen(expand("$TMP/profile"), "re");

	check(file, "cannot open the profile");
	totals[0] = totals[1] = 0;
	while (ftell(file) < size) {
		bool in_sample = ftell(file) < sample_end;
		uint64_t key = varint(file);
		long value = (long)varint(file);

		if (!in_sample && key >> 3 == PPROF_SAMPLE)
			sample_end = ftell(file) + value;
		else if ((key & 7) == WIRE_BYTES)
			fseek(file, value, SEEK_CUR);
		else if (in_sample && key >> 3 == PPROF_VALUE)
			totals[values++ % 2] += value;
	}
	fclose(file);
}

/* Gives their total weight. */
static long assert_summaries_hold(const char *recording, long samples)
{
	long totals[2];

	assert_count(recording, "folded", to_number(sh("awk '{ n += $NF } END { print n + 0 }' folded")), samples);
	assert_has(sh("xmllint --xpath 'string(//*[@id=\"title\"])' - < flame.svg"), text(": %ld samples ", samples));
	pprof_totals(totals);
	assert_count(recording, "profile.pb.gz", totals[0], samples);
	return totals[1];
}

/* Copies each file to $TMP/tree, and checks its form by its name. Only an absent tracer's may refuse to open. */
static void read_every_file(const char *recording)
{
	const char *faults = sh(
		"rm -rf $TMP/tree; cp -r . $TMP/tree 2>&1 | grep -v ': No such device$'; cd $TMP/tree;"
		"find . -name '*.svg' -exec xmllint --noout {} + 2>&1; find . -name '*.gz' -exec gzip -t {} + 2>&1;"
		"find . -name '*.json' -exec jq empty {} + 2>&1;"
		"tar -tf bundle.tar 2>&1 > /dev/null;"
		"find . -type f ! -name '*.bin' ! -name '*.gz' ! -name '*.data' ! -name '*.pevent' ! -name '*.tar'"
		" ! -name '*.so' > ../texts;"
		"LC_ALL=C.UTF-8 xargs grep -laxv '.*' < ../texts;"
		"xargs awk -F '\\t' 'FNR == 1 { n = NF } n > 1 && NF != n && !/^#/ { print FILENAME, $0 }' < ../texts;"
		"find . -type f -printf '%%f\\n' >> ../opened; cd $MNT; find . -type f -printf '%%f\\n' >> "
		"$TMP/listed");

	check(!*faults, "%s: %.2000s", recording, faults);
}

static long copied_rows(const char *paths)
{
	return to_number(sh("cd $TMP/tree; shopt -s nullglob; cat %s < /dev/null" ROWS, paths));
}

static long timeline_samples(void)
{
	return to_number(sh("jq '[.traceEvents[] | select(.cat == \"sample\")] | length' $TMP/tree/timeline.json"));
}

static void assert_tables_agree_with_perf(const char *name)
{
	long samples = to_number(sh(PERF_SCRIPT "--no-itrace -F tid | wc -l"));
	long branches = to_number(sh("{ " PERF_SCRIPT "--no-itrace -F brstack || true; } | tr ' ' '\\n' | "
				     "awk '/^0x/ && !/^0x0\\/0x0\\// { n++ } END { print n + 0 }'"));
	long trace_bytes = to_number(sh("echo $(($(perf report -D --no-itrace -i $TMP/run.data 2>/dev/null | "
					"sed -n 's/.*PERF_RECORD_AUXTRACE size: \\([^ ]*\\).*/\\1 +/p') 0))"));

	assert_count(name, "stats", number("stats", "samples"), samples);
	assert_count(name, "samples", copied_rows("samples"), samples);
	assert_count(name, "timeline.json", timeline_samples(), samples);
	assert_count(name, "the raw trace", to_number(sh("find $TMP/tree -name '*.bin' -exec cat {} + | wc -c")),
		     trace_bytes);
	/* Without the executables, each tool finds a few of a trace's branches. Ours must all be among perf's. */
	if (trace_bytes && copied_rows("branches"))
		branches = to_number(sh("cd $TMP; " PERF_SCRIPT "--itrace=b --ns -F time,ip | tr -d .: | "
					"awk '{ print $1, \"0x\" $2 }' > perfs; awk '{ print $1, $4 }' tree/branches | "
					"grep -cxFf perfs"));
	assert_count(name, "branches", copied_rows("branches"), branches);
	assert_count(name, "the folders' branches", copied_rows("*/branches"), branches);
	/* Beside a tracer, perf records samples without their CPU, and those are in no folder. */
	if (!trace_bytes)
		assert_count(name, "the folders' samples", copied_rows("*/samples"), samples);
	if (samples)
		assert_agree("tail -n +2 $TMP/tree/samples | awk -F '\\t' '/^[0-9-]/ { print $4, $7, $8 }' | sort",
			     PERF_SCRIPT "--no-itrace -F tid,period,ip | awk '{ print $1, $2, \"0x\" $3 }' | sort");
}

/* Without event=, the summaries are of the event that was declared first. perf lists none for a pipe's format. */
static void assert_each_event_is_summarised(const char *name)
{
	char **events = split(sh("cd $TMP; " PERF_SCRIPT "--no-itrace -F event,period | sed 's/: *$//' > periods;"
				 "perf evlist -i run.data > declared 2>/dev/null; awk '{ print $2 }' periods > sampled;"
				 "{ grep -hxFf sampled declared sampled || true; } | awk '!seen[$0]++'"),
			      "\n");

	for (char **event = events; *event; event++) {
		char **sums = split(sh("awk '$2 == \"%s\" { n++; sum += $1 } END { printf \"%%d %%.0f\", n, sum }' "
				       "$TMP/periods",
				       *event),
				    " ");

		if (event == events)
			assert_summaries_hold(name, to_number(sums[0]));
		mount_recording(text("event=%s", *event));
		assert_count(name, "the profile's weight", assert_summaries_hold(name, to_number(sums[0])),
			     to_number(sums[1]));
	}
}

UnmountedTest(every_view, of_every_recording_is_well_formed_and_has_perfs_counts)
{
	for (char **name = public_names("perf.data.*"); *name; name++) {
		fetch_public(*name, "run.data");
		mount_recording("ro");
		read_every_file(*name);
		assert_tables_agree_with_perf(*name);
		assert_each_event_is_summarised(*name);
	}
	for (char **name = public_names("spe-*.bin"); *name; name++) {
		long records;

		fetch_public(*name, "raw");
		mount_trace("spe pid=10 trace=raw");
		read_every_file(*name);
		records = to_number(sh("perf report -D -i $TMP/run.data 2>/dev/null | grep -c ' PC 0x'"));
		assert_count(*name, "spe", copied_rows("spe"), records);
		assert_count(*name, "the folders' spe", copied_rows("*/spe"), records);
		assert_count(*name, "timeline.json", timeline_samples(), records);
		assert_summaries_hold(*name, records);
	}
	/* A file that always refused has not been tested. No public recording has BTS. */
	assert_same(sh("sort -u $TMP/listed | { grep -vxF -e bts.bin -f $TMP/opened || true; }"), "");
}
