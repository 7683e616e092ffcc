/* The command `mark`. */
#include "tests/support/rig.h"

MountTest(marks, text_stays_text_in_notices_and_the_timeline)
{
	const char *want = "first\na; b # c\n\\x3dsay \"}]\" \\x5c 100%s \xc3\xa9\\xff\n";

	control("mark gone; clear; target self; sample cpu-clock; mark first");
	control("mark \"a; b # c\"\nmark %s", "=say \"}]\" \\ 100%s \xc3\xa9\xff");
	refused(EINVAL, "mark refused; no-such-event");
	sh("mkdir snapshots/s");
	control("stop");
	assert_same(sh("awk -F '\\t' '$2 == \"mark\" { print $3 }' snapshots/s/notices"), want);
	assert_same(sh("jq -r '.traceEvents[] | select(.cat == \"mark\") | .name' timeline.json"), want);
	assert_same(sh("jq -r '.traceEvents[] | select(.cat == \"mark\") | .name' snapshots/s/timeline.json"), want);
}

MountTest(marks, empty_unclosed_and_long_ones_are_refused)
{
	refused(EINVAL, "mark");
	refused(EINVAL, "mark \"\"");
	assert_has(refused(EINVAL, "mark a 5\" disk; stop"), "not closed");
	refused(E2BIG, "mark %01025d", 0);
	refused(E2BIG, "%s", sh("printf 'mark %%01000d;' {1..9}"));
	control("cs; mark %01024d", 0);
	sh("mkdir snapshots/s");
	assert_number(occurrences(slurp("snapshots/s/notices"), "\tmark\t"), ==, 1);
}
