/* folded, flame.svg, profile.pb.gz and timeline.json. Their real consumers are in tests/ecosystem. */
#include "tests/mount/samples.h"

#define PERF_FOLDED                                                                                                    \
	"perf script -i - --no-inline -F comm,ip,sym < perf.data | "                                                   \
	"awk -v RS= -F '\\n' '{ s = \"\"; for (i = 2; i <= NF; i++) { split($i, word, \" \"); s = \";\" word[2] s } "  \
	"split($1, word, \" \"); n[word[1] s]++ } END { for (s in n) print s, n[s] }'"
/* Outside the workload the two tools may choose different aliases, so only its own frames keep their names. */
#define OWN_FRAMES                                                                                                     \
	" | awk '{ k = split($1, frame, \";\"); s = frame[1]; for (i = 2; i <= k; i++) "                               \
	"s = s \";\" (frame[i] ~ /^(main|walk_steps|start_threads|hot_loop|cool_loop)$/ ? frame[i] : \"?\"); "         \
	"n[s] += $2 } END { for (s in n) print s, n[s] }' | sort"

static long folded_total(const char *path)
{
	return to_number(sh("awk '{ n += $NF } END { print n + 0 }' %s", path));
}

/* xmllint fails on a file that is not well formed. */
static char *svg_text(const char *xpath)
{
	return sh("xmllint --xpath 'string(%s)' - < flame.svg", xpath);
}

#define svg_title() svg_text("//*[@id=\"title\"]")

MountTest(summaries, folded_has_the_stacks_and_counts_of_perf_script)
{
	sh("echo 'target self; onexec on; stack fp; sample cpu-clock:u' > control; "
	   "exec workload hot=90 name=other threads=2 cool=30");
	control("stop");
	assert_same(sh("cat folded" OWN_FRAMES), sh(PERF_FOLDED OWN_FRAMES));
	assert_has(slurp("folded"), ";main;walk_steps;hot_loop ");
	assert_has(sh("grep ^other folded"), ";walk_steps;cool_loop ");
	assert_number(folded_total("folded"), ==, perf_samples("perf.data"));
}

MountTest(summaries, use_the_first_sampled_event_alone_and_never_wait)
{
	control("$EXIT/name=counted/,$HIT/period=1/,$EXIT/period=1/");
	workload("calls=40");
	control("flush");
	assert_number(number("stats", "samples"), ==, 80);
	assert_number(folded_total("folded"), ==, 40);
	assert_has(svg_title(), "$HIT/period=1/: 40 ");
	assert_lacks(svg_title(), "lost");
	assert_has(sh("zcat < profile.pb.gz | tr -d '\\0'"), "$HIT");
}

MountTest(summaries, an_empty_graph_gives_a_command_that_fills_it)
{
	assert_same(slurp("folded"), "");
	assert_has(svg_text("/"), "> control");
	sh("gzip -t < profile.pb.gz");
	control("$HIT");
	sh("advice=$(xmllint --xpath 'string(/)' - < flame.svg | grep -o 'echo .* > control'); "
	   "echo 'target self' > control; eval \"$advice\"; workload hot=50; echo stop > control");
	assert_has(svg_text("//*[@id=\"frames\"]"), "hot_loop");
}

MountTest(summaries, window_leaves_out_older_samples)
{
	control("sample $HIT");
	workload("name=early calls=10");
	int64_t between_ns = monotonic_ns();

	eventually(monotonic_ns() - between_ns > 1200000000);
	workload("name=late calls=1");
	control("stop; window 1s");
	assert_lacks(slurp("folded"), "early");
	control("window 1h");
	assert_number(folded_total("folded"), ==, 11);
	control("window off");
	assert_number(folded_total("folded"), ==, 11);
}

UnmountedTest(summaries, event_chooses_among_a_recordings_events)
{
	record("-e $HIT -e page-faults -c 1 workload calls=1000");
	mount_recording("ro");
	assert_number(folded_total("folded"), ==, 1000);
	mount_recording("event=page-faults");
	assert_number(folded_total("folded"), ==,
		      to_number(sh("perf script -i $TMP/run.data -F event | grep -c page-f")));
	assert_has(svg_title(), "page-faults");
}

UnmountedTest(summaries, pass_over_a_recordings_events_that_have_no_samples)
{
	record("-e alignment-faults -e $HIT -c 1 workload calls=10");
	mount_recording("ro");
	assert_number(folded_total("folded"), ==, 10);
	mount_recording("event=alignment-faults");
	assert_has(svg_text("/"), "no samples of that event");
}

/*
 * Two kinds of core, on CPUs 0 and 1. Their event "hit" is to the kernel this test's tracepoint, so counts are exact.
 */
static void mount_hybrid(void)
{
	sh("mkdir -p kernel sys/devices/system/cpu; mount -n -t tracefs none kernel; "
	   "id=$(<kernel/events/${HIT/://}/id);"
	   "echo 0-1 | tee sys/devices/system/cpu/{online,present,possible}; from=/sys/bus/event_source/devices;"
	   "for pmu in software tracepoint; do install -D $from/$pmu/type .$from/$pmu/type; done; cd .$from; cpu=0;"
	   "for pmu in cpu_core cpu_atom; do mkdir -p $pmu/{format,events}; cp tracepoint/type $pmu;"
	   "echo $((cpu++)) > $pmu/cpus; echo config:0-15 > $pmu/format/event; echo event=$id > $pmu/events/hit; done");
	mount_with("sysfs=$TMP/sys");
}

UnmountedTest(summaries, an_event_on_both_kinds_of_core_is_one_profile)
{
	static const char *const spellings[][2] = {
		{ "cpu/hit,period=1/", "cpu/hit,period=1/: 8 " },
		{ "cpu_core/hit,period=1/,cpu_atom/hit,period=1/", "hit,period=1: 8 " },
	};

	mount_hybrid();
	for (size_t i = 0; i < sizeof(spellings) / sizeof(*spellings); i++) {
		const char *instance = text("i%zu", i);

		control_at(instance_new(instance), "%s", spellings[i][0]);
		workload("cpu=0 calls=3 cpu=1 calls=5");
		sh("echo stop > instances/%s/control", instance);
		assert_number(folded_total(text("instances/%s/folded", instance)), ==, 8);
		assert_has(slurp(text("instances/%s/flame.svg", instance)), spellings[i][1]);
	}
}

#define LONG_NAME "a_name_that_is_long_enough_"

/* For sed: the name, and enough NULs to replace LONG_NAME and a digit. */
static const char *padded(const char *name)
{
	for (size_t length = strlen(name); length < sizeof(LONG_NAME); length++)
		name = text("%s\\x00", name);
	return name;
}

UnmountedTest(summaries, join_the_kinds_of_core_of_a_recording_unless_event_names_one)
{
	static const struct {
		const char *first, *second, *options, *title;
	} cases[] = {
		{ "cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/", "ro", "cycles:ppp: 8 " },
		{ "cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/", "event=cycles", "cycles:ppp: 8 " },
		{ "cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/", "event=cpu_atom/cycles/",
		  "cpu_atom/cycles:ppp/: 5 " },
		{ "cpu_atom/cycles/P", "cpu_core/cycles/P", "event=cycles:P", "cycles:P: 8 " },
		{ "cpu_atom/cycles/P", "cpu_core/cycles/P", "event=cpu_core/cycles/", "cpu_core/cycles/P: 5 " },
		{ "armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", "ro", "cycles: 8 " },
		{ "cpu_core/cycles/u", "cpu_atom/cycles/k", "ro", "cpu_core/cycles/u: 3 " },
		{ "ibs_op//", "ibs_fetch//", "ro", "ibs_op//: 3 " },
	};

	/* perf cannot record a hybrid CPU's events here, so its names for them are put into a file of ours. */
	mount_hybrid();
	control("cpu_core/hit,period=1,name=" LONG_NAME "1/,cpu_atom/hit,period=1,name=" LONG_NAME "2/");
	workload("cpu=0 calls=3 cpu=1 calls=5");
	sh("echo stop > control; cat perf.data > $TMP/both.data");
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		sh("sed 's|" LONG_NAME "1|%s|g; s|" LONG_NAME "2|%s|g' $TMP/both.data > $TMP/run.data",
		   padded(cases[i].first), padded(cases[i].second));
		mount_recording(cases[i].options);
		assert_same(text("%.*s", (int)strlen(cases[i].title), svg_title()), cases[i].title);
	}
}

MountTest(summaries, the_title_states_what_was_lost)
{
	control("ring 64K; backlog 256K; sample $HIT");
	workload("cpu=0 calls=50000");
	control("stop");
	assert_number(number("stats", "lost_records"), >, 0);
	assert_has(svg_title(), text("lost %ld records", number("stats", "lost_records")));
	assert_number(folded_total("folded"), ==, number("stats", "samples"));
}

MountTest(summaries, a_snapshot_keeps_its_graph)
{
	control("stack fp; sample $HIT");
	workload("calls=7");
	sh("mkdir snapshots/then");
	workload("calls=5");
	control("stop");
	assert_number(folded_total("snapshots/then/folded"), ==, 7);
	assert_number(folded_total("folded"), ==, 12);
}

MountTest(summaries, any_process_name_stays_text)
{
	static const struct {
		const char *given, *shown, *framed;
	} names[] = {
		{ "<b>\"a&;b", "<b>\"a&;b", "<b>\"a&\\x3bb" },
		{ "a\\tb", "a\\x09b", "a\\x09b" },
		{ "a\\nb", "a\\x0ab", "a\\x0ab" },
		{ "a\\xff\\xc3", "a\\xff\\xc3", "a\\xff\\xc3" },
		{ "]]>--", "]]>--", "]]>--" },
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		control("sample $HIT");
		sh("workload name=$'%s' calls=3", names[i].given);
		control("stop");
		assert_same(sh("cut -d ';' -f 1 folded"), text("%s\n", names[i].framed));
		assert_same(svg_text("//*[@id=\"frames\"]/*[2]/@data-name"), text("%s\n", names[i].framed));
		assert_same(svg_text("count(//*[local-name()=\"b\"])"), "0\n");
		assert_has(sh("zcat < profile.pb.gz | tr -d '\\0'"), names[i].framed);
		assert_same(sh("tail -n +2 samples | cut -f 5 | uniq"), text("%s\n", names[i].shown));
	}
	/* Valid UTF-8, but not a character of XML. */
	control("sample $HIT");
	workload("name=$'a\\xef\\xbf\\xbf' calls=3");
	control("stop");
	assert_has(svg_title(), ": 3 ");
}
