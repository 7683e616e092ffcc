/* How `control` reads its text, and how it refuses. */
#include "tests/support/rig.h"

/* Pads `head` and `tail` apart with a comment, to that many bytes in all. */
static char *padded(const char *head, const char *tail, int bytes)
{
	return text("%s\n#%*s\n%s", head, bytes - (int)(strlen(head) + strlen(tail)) - 3, "", tail);
}

/* What the entry's caret points at, on the line above it. */
static char *under_caret(const char *entry)
{
	char **lines = split(entry, "\n");

	for (long i = 1; i < length_of(lines); i++) {
		size_t indent = strspn(lines[i], " ");

		if (lines[i][indent] == '^' && indent < strlen(lines[i - 1]))
			return lines[i - 1] + indent;
	}
	fail_at(__FILE__, __LINE__, "no caret in:\n%s", entry);
}

MountTest(syntax, commands_end_at_newlines_and_semicolons_and_skip_comments)
{
	control("# cpus 0; stop\n\n  cpus\t1 ;; ring 64K # stop\nsample $HIT;");
	workload("cpu=0 calls=3 cpu=1 calls=4");
	assert_number(count("counters", "$HIT"), ==, 4);
	assert_number(number("cpu1/stats", "data_size"), ==, 64 << 10);
}

MountTest(syntax, appending_is_the_same_as_overwriting)
{
	sh("echo $EXIT > control; echo $HIT >> control; : > control");
	workload("calls=6");
	assert_number(length_of(column("counters", "event")), ==, 1);
	assert_number(count("counters", "$HIT"), ==, 6);
}

MountTest(syntax, only_the_final_state_of_a_write_takes_effect)
{
	control("task-clock; stop");
	assert_same(value("status", "state"), "stopped");
	assert_same(cell("counters", "task-clock", "raw"), "0");
	assert_same(cell("counters", "task-clock", "value"), "-");
	control("start");
	assert_number(count("counters", "task-clock"), >, 0);
}

MountTest(syntax, a_refused_write_changes_nothing)
{
	control("sample $HIT");
	const char *before = slurp("control");

	workload("cpu=1 calls=10");
	refused(EINVAL, "stop; reset; cpus 0; ring 64K; $EXIT; add no-such-event");
	refused(ENOMEM, "clear; ring 65536G; sample $EXIT");
	workload("cpu=1 calls=5");
	assert_same(slurp("control"), before);
	assert_number(count("counters", "$HIT"), ==, 15);
	control("stop");
	assert_same(call_ranges(perf_script("perf.data", "trace")), "0-9,0-4");
}

MountTest(syntax, a_refusal_cancels_later_writes_on_that_open_file)
{
	int fd = open_file("control", O_WRONLY);

	assert_number(write_errno(fd, "cpus banana\n"), ==, EINVAL);
	assert_number(write_errno(fd, "$HIT\n"), ==, ECANCELED);
	sh_fails("echo $'cpus banana\\n'$HIT > control");
	assert_same(value("status", "state"), "idle");
	control("$HIT");
}

MountTest(syntax, a_last_line_needs_no_newline)
{
	int fd = open_file("control", O_WRONLY);

	assert_number(write_errno(fd, "$HIT"), ==, 0);
	assert_same(value("status", "state"), "running");
	assert_number(write_errno(fd, "cpus banana"), ==, EINVAL);
}

MountTest(syntax, a_line_cut_at_a_4096_byte_block_waits_for_the_next_write_or_close)
{
	int fd = open_file("control", O_WRONLY);

	assert_number(write_errno(fd, padded("page-faults", "st", 4096)), ==, 0);
	assert_same(value("status", "state"), "running");
	assert_number(write_errno(fd, "op\n"), ==, 0);
	assert_same(value("status", "state"), "stopped");
	assert_number(write_errno(fd, padded("", "start", 8192)), ==, 0);
	assert_same(value("status", "state"), "stopped");
	close(fd);
	assert_same(value("status", "state"), "running");
}

MountTest(syntax, a_write_holds_64_kib_and_4096_events)
{
	int fd = open_file("control", O_WRONLY);

	assert_number(write_errno(fd, padded("page-faults", "stop\n", 65536)), ==, 0);
	assert_number(write_errno(fd, padded("start", "\n", 65537)), ==, E2BIG);
	refused(E2BIG, "%s", sh("printf 'r%%x ' {1..4097}"));
	assert_same(value("status", "state"), "stopped");
}

MountTest(syntax, bad_commands_are_refused_and_logged)
{
	const char *commands =
		"cpus|cpus 1-0|cpus 0,x|cpus -1|ring|ring 0|ring -4K|ring 4Q|ring 99999999999999999999G|aux "
		"x|"
		"backlog|backlog 1M 2M|stack|stack deep|stack dwarf,x|stack dwarf,70000|stop now|start 1|flush all|"
		"reset 0|clear x|add|remove|sample|remove minor-faults|{page-faults|page-faults}|{}|page-faults:zz|"
		"cpu-clock/freq=/|cpu-clock/period=1|cpu-clock/colour=1/|sched:no_such_tracepoint|cpu1: ring 64K|"
		"cpu1: clear";

	control("page-faults");
	const char *before = slurp("control");

	for (char **command = split(commands, "|"); *command; command++)
		assert_has(refused(EINVAL, "%s", *command), *command);
	assert_same(slurp("control"), before);
}

MountTest(syntax, bytes_that_are_not_text_are_refused)
{
	sh_fails("printf 'page-faults\\0stop\\n' > control");
	sh_fails("printf '\\377\\376\\033[2J\\n' > control");
	assert_same(value("status", "state"), "idle");
	assert_lacks(slurp("error_log"), "\033");
}

MountTest(syntax, a_misspelt_event_gets_a_caret_and_the_near_name)
{
	control("$HIT");
	const char *entry = refused(EINVAL, "page-faults,context-swatches");

	assert_same(under_caret(entry), "context-swatches");
	check(strcasestr(entry, "context-switches"), "no near name in:\n%s", entry);
	assert_has(refused(EINVAL, "sched:sched_swatch"), "sched:sched_switch");
	workload("calls=8");
	assert_number(count("counters", "$HIT"), ==, 8);
}

UnmountedTest(syntax, a_misspelt_unit_mask_gets_libpfm4s_name_for_it)
{
	if (strcmp(sh("uname -m"), "x86_64\n") != 0)
		skip("libpfm4 has Skylake's events only on x86");
	mount_by("LIBPFM_FORCE_PMU=skl \"$TRACEFS\" none $MNT");
	control("$HIT");
	const char *entry = refused(EINVAL, "$EXIT,cpu_clk_unhalted.thread");

	assert_has(under_caret(entry), "thread");
	check(strcasestr(entry, "thread_p"), "no near name in:\n%s", entry);
	workload("calls=8");
	assert_number(count("counters", "$HIT"), ==, 8);
}

MountTest(syntax, error_log_keeps_the_last_32_with_the_newest_last)
{
	for (int i = 10; i < 50; i++)
		refused(EINVAL, "ring wrong%d", i);
	const char *log = slurp("error_log");

	assert_lacks(log, "wrong17");
	for (int i = 18; i < 50; i++) {
		assert_has(log, text("wrong%d", i));
		log = strstr(log, text("wrong%d", i));
	}
}
