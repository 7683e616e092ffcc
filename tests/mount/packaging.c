/* What `make install` puts beside the daemon. The Debian package is checked in tests/ecosystem. */
#include "tests/support/rig.h"

#define MAKE                                                                                                           \
	"env -u MAKEFLAGS make -s -C $SOURCE -o $TRACEFS TRACEFS=$TRACEFS BUILD=$TMP/build DESTDIR=\"$TMP/a root\" "

/* What Tab offers at the end of that line, given the words that readline would cut it into. */
static char *completions(const char *line, const char *words)
{
	return sh(
		". /usr/share/bash-completion/bash_completion; . $SOURCE/contrib/completion.bash; "
		"COMP_LINE=\"tracefs-run -m $MNT %s\"; COMP_POINT=${#COMP_LINE}; COMP_WORDS=(tracefs-run -m $MNT %s); "
		"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tracefs_run; printf '%%s\\n' \"${COMPREPLY[@]}\" | sort -u",
		line, words);
}

UnmountedTest(packaging, uninstall_removes_all_that_install_made_and_nothing_else)
{
	put_file("$TMP/a root/usr/local/bin/neighbour", "");
	sh(MAKE "install");
	sh("cd \"$TMP/a root/usr/local\"; bin/tracefs --version; bin/tracefs-run -h; "
	   "ls share/man/man7/tracefs-examples.7 share/bash-completion/completions/tracefs-run "
	   "share/doc/tracefs/examples/trace.mount");
	sh(MAKE "uninstall");
	assert_same(sh("cd \"$TMP/a root\"; find . -type f -o -name '*tracefs*'"), "./usr/local/bin/neighbour\n");
}

UnmountedTest(packaging, the_unit_and_the_fstab_line_have_options_that_mount)
{
	const char *options = sh("awk '!/^#/ { printf $4 }' $SOURCE/contrib/examples/fstab");

	assert_has(slurp("$SOURCE/contrib/examples/trace.mount"), text("\nOptions=%s\n", options));
	mount_with(sh("printf %%s %s | sed \"s|/etc/|$SOURCE/contrib/examples/|\"", options));
	workload("forks=1");
	assert_number(count("counters", "page-faults"), >, 0);
}

MountTest(packaging, tab_completes_events_options_and_the_program)
{
	assert_has(completions("-c context-sw", "-c context-sw"), "context-switches\n");
	assert_has(completions("-c faults,context-sw", "-c faults,context-sw"), "faults,context-switches\n");
	assert_same(completions("-c sched:sched_swi", "-c sched : sched_swi"), "sched_switch\n");
	assert_same(completions("-c 'sample sched:sched_swi", "-c \"'sample sched:sched_swi\""),
		    "sample sched:sched_switch\n");
	assert_has(completions("-c cou", "-c cou"), "count\n");
	assert_has(completions("-c 'count topd", "-c \"'count topd\""), "count topdown\n");
	assert_same(completions("-c 'count; cpus a", "-c \"'count; cpus a\""), "count; cpus all\ncount; cpus any\n");
	assert_same(completions("-c 'target c", "-c \"'target c\""), "target cgroup\ntarget comm\n");
	assert_has(completions("-", "-"), "-k\n");
	assert_same(completions("-r 3 -w file workloa", "-r 3 -w file workloa"), "workload\n");
	assert_same(completions("-c a:b workloa", "-c a : b workloa"), "workload\n");
	assert_same(completions("-k -- workloa", "-k -- workloa"), "workload\n");
}
