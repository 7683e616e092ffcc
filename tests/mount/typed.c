/* Commands as people type, paste and send them mean what the clean ones do. */
#include "tests/support/rig.h"

#define CLEAN "cpus 0,1\nring 4M\nstack dwarf,512\nbranches off\ninterval 100ms\nevents {faults,cs},task-clock\nstop\n"

/* Each is a filter that retypes the clean script. */
static const char *const habits[] = {
	"sed 's/$/\\r/'",
	"tr '\\n' '\\r'",
	"printf '\\357\\273\\277'; sed 's/$/\\r/'",
	"tr ' ' '\\t'",
	"sed 's/ /\\xc2\\xa0/'",
	"sed 's/.*/\\n  & \\n/; s/ /  /g'",
	"echo '# \"set up; then go'; sed 's/$/ # not; start/'",
	"tr a-z A-Z",
	"sed 's/,/ , /g'",
	"sed '/,/s/$/,/'",
	"sed s/4M/4MiB/",
	"sed 's/4M/4 MB/; s/100ms/0.1 s/'",
	"sed s/4M/4096k/",
	"tr '\\n' ';'",
	"head -c -1",
	NULL,
};

/* Events are shown in the case that they were written in. */
static char *configuration(void)
{
	return sh("tr A-Z a-z < control");
}

static char *clean_configuration(void)
{
	put_file("$TMP/clean", CLEAN);
	control(CLEAN);
	assert_has(configuration(), "ring 4m\n");
	return configuration();
}

static void assert_gives(const char *wanted, const char *how)
{
	const char *got = configuration();

	check(!strcmp(got, wanted), "%s gives\n%s\nrather than\n%s", how, got, wanted);
}

MountTest(typed, habits_of_editors_and_typists_change_nothing)
{
	const char *wanted = clean_configuration();

	for (const char *const *habit = habits; *habit; habit++) {
		control("clear");
		sh("(%s) < $TMP/clean > $TMP/typed; cat $TMP/typed > control", *habit);
		assert_gives(wanted, *habit);
	}
}

MountTest(typed, a_config_file_takes_the_same_habits)
{
	const char *wanted = clean_configuration();

	for (const char *const *habit = habits; *habit; habit++) {
		unmount();
		sh("(%s) < clean > typed", *habit);
		mount_with("config=typed");
		assert_gives(wanted, *habit);
	}
}

MountTest(typed, any_program_may_send_the_script)
{
	static const char *const senders[] = {
		"echo \"$(< $1)\" > control",
		"printf %s \"$(< $1)\" > control",
		"cat > control << END\n$(< $1)\nEND",
		"tee control < $1",
		"sed -n p $1 > control",
		"dd if=$1 of=control bs=4096",
		"python3 -c 'import sys; open(\"control\", \"w\").writelines(sys.stdin)' < $1",
	};
	const char *wanted = clean_configuration();

	/* In the long one, a block of 4,096 bytes ends after "ring 4", which is a command too. */
	put_file("$TMP/long", text("#%4079s\n%s", "", CLEAN));
	for (size_t i = 0; i < sizeof(senders) / sizeof(*senders); i++) {
		for (char **script = split("clean long", " "); *script; script++) {
			control("clear");
			sh("set $TMP/%s; %s", *script, senders[i]);
			assert_gives(wanted, senders[i]);
		}
	}
}

MountTest(typed, what_is_ambiguous_is_refused_with_its_cause_and_changes_nothing)
{
	static const char *const cases[][2] = {
		{ "ring 4.096", "is not a size" },
		{ "ring 1,5M", "is not a size" },
		{ "ring 4 096", "is not a size" },
		{ "interval 100", "give it a unit" },
		{ "cpus 0\xe2\x80\x93"
		  "1",
		  "CPU" },
		{ "stop start", "usage: stop" },
		{ "inherit yes", "off, on" },
		{ "smaple cs", "the command sample" },
		{ "\xe2\x80\x9c"
		  "cs\xe2\x80\x9d",
		  "unknown event" },
	};
	const char *wanted = clean_configuration();

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		assert_has(refused(EINVAL, "mode overwrite; %s", cases[i][0]), cases[i][1]);
		assert_gives(wanted, cases[i][0]);
		put_file("$TMP/typed", cases[i][0]);
		assert_has(sh_fails("mkdir -p $TMP/other; \"$TRACEFS\" none $TMP/other -o config=$TMP/typed"),
			   cases[i][1]);
	}
	assert_has(
		sh_fails("iconv -t UTF-16 $TMP/clean > $TMP/typed; \"$TRACEFS\" none $TMP/other -o config=$TMP/typed"),
		"UTF-16");
}
