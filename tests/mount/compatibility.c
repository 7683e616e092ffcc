/* The names that scripts depend on. The daemon, the manuals and these lists must agree; a list may only grow. */
#include "tests/support/rig.h"

#define ROOT_FILES "README capabilities available_events error_log metrics.prom instances"
#define TOP_FILES                                                                                                      \
	"snapshots control status notices counters intervals stats gaps perf.data samples branches spe dsos folded "   \
	"report lines flame.svg profile.pb.gz timeline.json calls memory durations where ratios"
#define CPU_FILES                                                                                                      \
	"control counters stats gaps perf.data samples branches pt.bin packets instructions calls ptxed.args "         \
	"sideband.pevent secondary.pevent vdso.so spe.bin spe bts.bin etm.bin where ratios"

static char *sorted(const char *words)
{
	return sh("xargs -n 1 << 'END' | sort -u | xargs\n%s\nEND", words);
}

#define assert_words(got, want) assert_same(sorted(got), sorted(want))

/* What a filter makes of the page's source, from a heading up to the next of that level or a higher one. */
static char *manual(int page, const char *heading, const char *filter)
{
	return sh("sed -nE '/^.%s/,/^.S[H%c]/p' $SOURCE/man/tracefs.%d | sed '1d; $d; s/\\\\-/-/g' | %s", heading,
		  heading[1], page, filter);
}

/* The words in bold that head the items of a list. */
#define TAGS "sed -n '/^.TP/{n;p}' | sed -E 's/^[.][A-Z]+ //; s/\\\\fR, \\\\fP/\\n/g; s/[\",]//g'"
#define FIRST_WORDS " | cut -d ' ' -f 1"
/* All words in bold. */
#define BOLD "sed -nE 's/^[.](B|BR|RB) //p' | tr -c 'a-z_\\n' ' '"

static void mount_with_every_tracer(void)
{
	int type = 100;

	put_file("sys/devices/system/cpu/online", "0\n");
	for (char **pmu = split("intel_pt intel_bts arm_spe_0 cs_etm", " "); *pmu; pmu++)
		put_file(text("sys/bus/event_source/devices/%s/type", *pmu), text("%d\n", type++));
	mount_with("sysfs=sys");
}

UnmountedTest(compatibility, files_keep_their_names)
{
	const char *names = "sed -E 's|/NAME/||; s|where/|where|; s/(\\S) {4,}.*/\\1/'";

	mount_with_every_tracer();
	assert_words(sh("ls"), ROOT_FILES " " TOP_FILES " cpu0");
	assert_words(sh("mkdir instances/a; ls instances/a"), TOP_FILES " cpu0");
	assert_words(sh("ls cpu0"), CPU_FILES);
	assert_words(manual(5, "SH THE TREE", text("sed -n '/^.EX/,/^.EE/p' | grep '^[A-Za-z]' | %s", names)),
		     ROOT_FILES " " TOP_FILES " bundle.tar cpuN/");
	assert_words(manual(5, "SH THE TREE", text("grep '^  ' | %s", names)), CPU_FILES);
}

UnmountedTest(compatibility, tables_keep_their_columns_in_order)
{
	static const char *const tables[][2] = {
		{ "available_events", "event pmu description" },
		{ "gaps", "time_ns cpu stream offset size cause" },
		{ "notices", "time_ns kind detail" },
		{ "intervals", "time_ns cpu event delta running_share start_ns" },
		{ "report", "self_percent total_percent self total count symbol dso" },
		{ "lines", "percent self line symbol dso address" },
		{ "durations", "name calls total_ns min_ns p50_ns p99_ns max_ns max_tid max_time_ns" },
		{ "dsos", "path build_id found reason" },
		{ "samples", "time_ns cpu pid tid comm event period ip symbol dso stack fields address data_address "
			     "latency source" },
		{ "branches", "time_ns cpu tid from to kind mispredicted cycles from_symbol to_symbol" },
		{ "spe",
		  "time_ns cpu tid pc op latency issue_latency translation_latency data_va data_pa target events "
		  "source symbol pid comm dso address" },
		{ "memory", "percent samples mean_latency max_latency op source line symbol dso address" },
		{ "cpu0/packets", "offset packet payload" },
		{ "cpu0/instructions", "time_ns cpu tid ip symbol dso" },
		{ "cpu0/calls", "time_ns cpu tid depth kind symbol dso" },
	};
	const char *counters = "event value raw enabled_ns running_ns time_ns unit group";
	const char *bold_lines = sh("sed -z 's/\\\\\\n//g' $SOURCE/man/tracefs.5 | "
				    "sed -nE 's/^[.]BR? \"?([a-z0-9_ ]+).*/<\\1>/p'");

	mount_with_every_tracer();
	control("cs; stop");
	for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++) {
		assert_same(sh("head -n 1 %s | tr '\\t ' ' ?'", tables[i][0]), text("%s\n", tables[i][1]));
		assert_has(bold_lines, text("<%s>", tables[i][1]));
	}
	assert_same(sh("head -n 1 counters | xargs"), text("%s\n", counters));
	assert_words(manual(5, "SS counters", TAGS), counters);
}

static void assert_keys(const char *path, const char *keys)
{
	assert_same(sh("cut -d ' ' -f 1 %s | xargs", path), text("%s\n", keys));
}

static void assert_described(const char *heading, const char *keys)
{
	const char *described = text(" %s ", manual(5, heading, BOLD " | tr '\\n' ' '"));

	for (char **key = split(keys, " "); *key; key++)
		assert_has(described, text(" %s ", *key));
}

MountTest(compatibility, keys_causes_and_metrics_keep_their_names)
{
	const char *status = "state engine mode target memory_bytes triggered clock realtime_offset_ns";
	const char *recorded = "host cpu_model command_line arch kernel";
	const char *stats =
		"state data_size data_head data_tail aux_size aux_head aux_tail records samples aux_bytes "
		"lost_records aux_truncated aux_partial aux_collisions aux_restarts throttles backlog_bytes "
		"aux_first_offset readers overruns overrun_bytes wakeups complete";
	const char *causes = "lost_records lost_sideband aux_truncated aux_partial overrun sideband_expired undrained "
			     "cut_short more flush snapshot offline reopened stopped";
	const char *metrics = "tracefs_event_total tracefs_event_running_ratio tracefs_lost_records_total "
			      "tracefs_aux_truncated_total";

	assert_keys("status", status);
	assert_described("SS status", status);
	assert_keys("stats", stats);
	assert_keys("cpu0/stats", stats);
	assert_words(manual(5, "SS stats", TAGS), stats);
	/* No file lists the causes, and no one machine can bring them all about. */
	assert_words(sh("grep -rhoP '\\[GAP_\\w+\\] = \"\\K\\w+' $SOURCE/backend"), causes);
	assert_words(manual(5, "SS gaps", TAGS), causes);
	assert_words(sh("grep -oP '^# TYPE \\K\\w+' metrics.prom"), metrics);
	assert_words(manual(5, "SH FILES", "grep -o 'tracefs_[a-z_]*'"), metrics);
	unmount();
	mount_by("forge-recording > forged; \"$TRACEFS\" forged $MNT");
	assert_keys("status", text("%s %s", status, recorded));
	assert_described("SS Recordings", recorded);
}

MountTest(compatibility, commands_and_options_keep_their_names)
{
	const char *for_a_cpu = "events count sample add time remove stop start flush reset";
	const char *for_the_instance =
		"clear mark cpus target inherit onexec levels mode ring aux backlog stack branches "
		"filter trigger interval window spool";
	const char *options = "group readers config memory spool symfs kallsyms event sysfs engine loops";

	assert_words(sh("grep -oP '^  [*] \\K\\w+' README"), for_a_cpu);
	assert_words(manual(5, "SS Commands for any", TAGS FIRST_WORDS), for_a_cpu);
	assert_words(sh("grep -oP '^    \\K\\w+' README"), for_the_instance);
	assert_words(manual(5, "SS Commands for the", TAGS FIRST_WORDS), for_the_instance);
	assert_words(sh("\"$TRACEFS\" --help | grep -oP '^  \\K\\w+(?==)'"), options);
	assert_words(manual(8, "SH OPTIONS", TAGS " | grep -oP '^\\w+(?==)'"), options);
	control("cs; inherit on; inherit off; onexec on; onexec off; levels user; levels kernel; levels both; "
		"levels auto; mode overwrite; mode stream; ring auto; aux auto; backlog auto; stack fp; stack dwarf; "
		"stack lbr; stack off; branches any,call,return,cond,indirect; branches off; cpus all; target self; "
		"target pid 1; target tid 1; target all; filter $HIT off; trigger cs stop; trigger cs 2 snapshot; "
		"trigger off; interval off; window off; spool a size=1M keep=1 zstd; spool off");
}

MountTest(compatibility, hardware_that_is_taken_gives_ebusy)
{
	if (write_errno(open_file("control", O_WRONLY), "target self; mem:0x1000:w"))
		skip("this machine has no hardware breakpoints");
	refused(EBUSY, "%s", sh("echo mem:0x{10..42}00:w"));
}

MountTest(compatibility, refusals_keep_their_errnos)
{
	int fd = open_file("control", O_WRONLY);

	assert_number(write_errno(fd, "no-such-event"), ==, EINVAL);
	assert_number(write_errno(fd, "cs"), ==, ECANCELED);
	refused(ENODEV, "cpus 4095");
	refused(EACCES, "spool a");
	refused(ESRCH, "target pid 2147483647");
	refused(ENOMEM, "ring 4G");
	refused(E2BIG, "%65537s", "");
	sh("mkdir snapshots/{1..256}");
	check(mkdir("snapshots/more", 0700) && errno == EMFILE, "%m");
	check(mkdir("snapshots/1", 0700) && errno == EEXIST, "%m");
	check(mkdir("new", 0700) && errno == EPERM, "%m");
	assert_number(open_errno("snapshots/1/control", O_WRONLY), ==, EROFS);
	assert_words(manual(5, "SH ERRORS", TAGS),
		     "EINVAL ECANCELED ENODEV EACCES ESRCH ENOMEM E2BIG EMFILE EEXIST EPERM EROFS EBUSY ETIMEDOUT");
}
