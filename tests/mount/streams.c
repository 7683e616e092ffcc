/* What a `perf.data` stream holds, as stock perf and everyday tools see it. */
#include "tests/support/rig.h"

static void assert_names_the_moved_process(const char *path)
{
	control("stop");
	assert_number(occurrences(perf_script(path, "comm"), "traveller"), ==, 20);
	assert_number(occurrences(perf_script(path, "ip,sym"), " walk_steps"), ==, 20);
}

EngineTest(streams, two_readers_and_a_late_one_each_get_every_sample)
{
	control("sample $HIT");
	struct job *first = reader_start("cat", "cpu1/perf.data"), *second = reader_start("cat", "cpu1/perf.data");

	workload("cpu=1 calls=20000");
	control("stop");
	job_finish(first);
	job_finish(second);
	assert_calls(first->out, 0, 19999);
	sh("cmp %s %s && cat cpu1/perf.data | cmp - %s", first->out, second->out, first->out);
	assert_number(perf_samples("cpu0/perf.data"), ==, 0);
	assert_number(number("stats", "complete"), ==, 1);
}

EngineTest(streams, the_top_stream_has_every_cpu_in_time_order)
{
	control("sample $HIT");
	struct job *perf = reader_start("perf script -i - -F cpu,trace", "perf.data");

	workload("rate=4000 cpu=0 calls=300 cpu=1 calls=200 cpu=0 calls=100 cpu=1 calls=400");
	control("stop");
	const char *script = job_finish(perf);

	assert_same(call_ranges(script), "0-999");
	assert_number(occurrences(script, "[000]"), ==, 400);
	assert_number(occurrences(script, "[001]"), ==, 600);
	assert_lacks(slurp(perf->err), "out of order");
}

MountTest(streams, samples_name_their_event_and_fields_and_carry_monotonic_time)
{
	control("sample $HIT,$EXIT");
	int64_t before_ns = monotonic_ns();

	workload("calls=1");
	int64_t after_ns = monotonic_ns();

	control("stop");
	char **lines = split(perf_script("perf.data", "comm,event,trace"), "\n");
	long time_ns = to_number(sh("perf script -i - --ns -F time < perf.data | sed -n '1s/[.:]//gp'"));

	assert_number(length_of(lines), ==, 2);
	assert_has(lines[0], "workload $HIT: $FIELD: 0x0");
	assert_has(lines[1], "$EXIT: ");
	assert_number(time_ns, >, before_ns);
	assert_number(time_ns, <, after_ns);
}

EngineTest(streams, a_brief_program_between_start_and_stop_is_all_there)
{
	control("sample $HIT; stop");
	sh("set -e; for _ in {1..20}; do echo start > control; workload calls=1; echo stop > control; done");
	assert_number(occurrences(perf_script("perf.data", "comm"), "workload"), ==, 20);
}

EngineTest(streams, one_cpus_stream_names_a_process_that_started_on_another)
{
	control("stack fp; sample $HIT");
	sh("taskset -c 0 workload name=traveller cpu=1 calls=20");
	assert_names_the_moved_process("cpu1/perf.data");
}

EngineTest(streams, a_process_that_started_outside_cpus_is_named)
{
	control("cpus 1; stack fp; sample $HIT");
	sh("taskset -c 0 workload name=traveller cpu=1 calls=20");
	assert_names_the_moved_process("perf.data");
}

MountTest(streams, a_process_older_than_the_capture_is_named)
{
	struct job *program = workload_paused("name=traveller wait calls=20");

	control("stack fp; sample $HIT");
	job_finish(program);
	assert_names_the_moved_process("perf.data");
}

MountTest(streams, perf_names_kernel_symbols)
{
	if (!*sh("grep -m1 -v '^0* ' /proc/kallsyms || true"))
		skip("the kernel hides its symbols");
	sh("echo 'target self; stack fp; sample sched:sched_process_exec' > control; exec true");
	assert_has(perf_script("perf.data", "ip,sym"), "bprm_execve");
}

EngineTest(streams, perf_report_reads_it_by_name)
{
	control("sample $HIT");
	workload("calls=321");
	control("stop");
	assert_has(sh("perf report -i perf.data --stdio -q -n --sort comm | tr -s ' '"), "100.00% 321 workload");
}

EngineTest(streams, everyday_tools_get_the_same_bytes)
{
	const char *tools[] = {
		"cp perf.data $TMP/copy && cat $TMP/copy",
		"dd if=perf.data bs=4099",
		"dd if=perf.data bs=4M",
		"head -c 1G perf.data",
		"zstd < perf.data | zstd -d",
		"python3 -c 'import sys; sys.stdout.buffer.write(open(\"perf.data\", \"rb\").read())'",
	};

	control("sample $HIT");
	workload("calls=30000");
	control("stop");
	sh("cat perf.data > $TMP/whole");
	assert_calls("$TMP/whole", 0, 29999);
	for (size_t i = 0; i < sizeof(tools) / sizeof(*tools); i++)
		sh("(%s) | cmp - $TMP/whole", tools[i]);
	assert_same(sh("wc -c < perf.data"), sh("wc -c < $TMP/whole"));
	assert_same(sh("head -c 8 perf.data"), "PERFILE2");
	sh("dd if=perf.data bs=1 count=3000 | cmp -n 3000 - $TMP/whole");
}

MountTest(streams, cannot_seek_and_ask_for_large_reads)
{
	struct stat status;
	int fd = open_file("cpu0/perf.data", O_RDONLY);

	check(lseek(fd, 8, SEEK_SET) < 0 && errno == ESPIPE, "a live stream should not seek");
	check(!fstat(fd, &status), "%m");
	assert_number(status.st_blksize, >=, 1 << 20);
}

EngineTest(streams, sampling_every_system_call_does_not_feed_on_itself)
{
	control("sample raw_syscalls:sys_enter");
	struct job *reader = reader_start("cat", "perf.data");

	workload("rate=100 calls=50");
	control("stop");
	job_finish(reader);
	/* Other programs' calls are sampled too, and may rightly keep these two busy. Echoes would be most of all. */
	char **counts =
		split(sh("perf script -i - -F pid < %s | awk '$1 == %d || $1 == %d { n++ } END { print n + 0, NR }'",
			 reader->out, daemon_pid(), reader->pid),
		      " ");
	long ours = to_number(counts[0]), others = to_number(counts[1]) - ours;

	assert_number(others, >=, 50);
	assert_number(ours, <, 5000 + others / 2);
}
