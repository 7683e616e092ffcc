/* Ten times the work stays under memory=, and its books still balance. */
#include "tests/support/rig.h"

#define CAP_BYTES (32L << 20)
/* The program, its libraries and its threads' stacks, which memory= does not cover. */
#define FIXED_BYTES (16L << 20)

static void assert_under_cap(void)
{
	assert_number(number("status", "memory_bytes"), <=, CAP_BYTES);
#ifndef __SANITIZE_ADDRESS__
	assert_number(1024 * to_number(sh("awk '/^VmHWM/ { print $2 }' /proc/%d/status", daemon_pid())), <=,
		      CAP_BYTES + FIXED_BYTES);
#endif
}

static void mount_capped(void)
{
	mount_with(text("memory=%ld", CAP_BYTES));
}

/* Each call leaves over 8 KiB, so these come to ten times the cap. */
#define FLOOD (10 * CAP_BYTES / 8192)

UnmountedTest(scale, ten_times_the_cap_passes_through_to_a_reader)
{
	mount_capped();
	control("stack dwarf,8192; sample $HIT");
	struct job *reader = reader_start("count-samples", "perf.data");

	workload("cpu=1 rate=40000 calls=%ld", FLOOD);
	control("stop");
	job_finish(reader);
	assert_number(number(reader->out, "samples") + number("stats", "lost_records"), ==, FLOOD);
	assert_under_cap();
}

UnmountedTest(scale, ten_times_the_cap_with_no_reader_is_counted_in_either_mode)
{
	mount_capped();
	for (char **mode = split("stream overwrite", " "); *mode; mode++) {
		control("clear; mode %s; stack dwarf,8192; sample $HIT", *mode);
		workload("cpu=0 calls=%ld cpu=1 calls=%ld", FLOOD / 2, FLOOD / 2);
		control("stop");
		assert_number(number("stats", "samples") + number("stats", "lost_records"), ==, FLOOD);
		assert_under_cap();
	}
}

UnmountedTest(scale, thousands_of_processes_are_all_sampled_and_named)
{
	run_alone();
	mount_capped();
	control("sample $HIT");
	struct job *reader = reader_start("cat", "perf.data");

	for (int round = 0; round < 10; round++) {
		workload("name=round-%d forks=300 calls=1", round);
		control("flush");
		assert_under_cap();
	}
	control("stop");
	job_finish(reader);
	char *names = perf_script(reader->out, "comm");

	for (int round = 0; round < 10; round++)
		assert_number(occurrences(names, text("round-%d", round)), ==, 300);
	assert_number(number("stats", "complete"), ==, 1);
}

UnmountedTest(scale, instances_are_refused_at_the_cap_and_each_balances_its_books)
{
	enum { CALLS = 30000 };
	const char *commands = "cpus 1; ring 64K; backlog 4M; sample $HIT";
	int made = 0, error;

	mount_capped();
	while (!(error = write_errno(open_file(instance_new(text("%d", made)), O_WRONLY), commands)))
		assert_number(++made, <, 1000);
	assert_number(error, ==, ENOMEM);
	/* Their sideband rings grow with the machine. */
	assert_number(made, >=, sysconf(_SC_NPROCESSORS_ONLN) <= 4 ? 10 : 1);
	workload("cpu=1 rate=60000 calls=%d", CALLS);
	for (int i = 0; i < made; i++) {
		const char *stats = text("instances/%d/stats", i);

		control_at(text("instances/%d/control", i), "stop");
		assert_number(number(stats, "samples"), >, 0);
		/* At the cap, other programs' sideband may be refused, and lost_records counts that too. */
		long lost = to_number(
			sh("awk '$6 == \"lost_records\" { n += $5 } END { print n + 0 }' instances/%d/gaps", i));

		assert_number(number(stats, "samples") + lost, ==, CALLS);
	}
	assert_under_cap();
}
