/* `stats` and `gaps`: every sample is either kept or counted as lost. */
#include "tests/support/rig.h"

#define FLOOD 100000

static void flood_tiny_buffers(void)
{
	control("ring 16K; backlog 128K; sample $HIT");
	workload("cpu=1 calls=%d", FLOOD);
}

/* Offers far more than a backlog, in batches that the ring can always hold, each taken by the reader. */
static void feed_through_backlog(int reader, int batches)
{
	static char block[1 << 20];
	struct job *program = workload_paused("cpu=1 wait %s", sh("printf 'calls=1000 wait %%.0s' {1..%d}", batches));

	while (batches--) {
		workload_step(program);
		control("flush");
		while (read(reader, block, sizeof(block)) > 0)
			;
	}
	job_finish(program);
	control("stop");
}

EngineTest(loss, stats_describe_a_capture_without_loss)
{
	control("ring 1M; sample $HIT");
	workload("cpu=0 calls=300 cpu=1 calls=700");
	control("stop");
	sh("count-samples < cpu1/perf.data > $TMP/stream");
	assert_same(value("cpu1/stats", "state"), "stopped");
	assert_number(number("cpu1/stats", "data_size"), ==, 1 << 20);
	assert_number(number("cpu1/stats", "data_head"), >=, number("$TMP/stream", "bytes"));
	assert_number(number("cpu1/stats", "data_tail"), ==, number("cpu1/stats", "data_head"));
	assert_number(number("cpu1/stats", "samples"), ==, 700);
	assert_number(number("cpu1/stats", "records"), >=, 700);
	assert_number(number("cpu1/stats", "backlog_bytes"), >=, number("$TMP/stream", "bytes"));
	assert_number(number("cpu1/stats", "complete"), ==, 1);
	assert_number(number("stats", "samples"), ==, 1000);
	assert_number(number("stats", "backlog_bytes"), >, number("cpu1/stats", "backlog_bytes"));
	for (char **key = split("aux_size aux_head aux_tail aux_bytes lost_records aux_truncated aux_partial "
				"aux_collisions aux_restarts throttles aux_first_offset overruns overrun_bytes",
				" ");
	     *key; key++)
		check(!number("cpu1/stats", *key), "%s is %s", *key, value("cpu1/stats", *key));
	assert_same(sh("xargs < gaps"), "time_ns cpu stream offset size cause\n");
}

EngineTest(loss, readers_are_counted_while_they_are_open)
{
	control("sample $HIT");
	int first = open_file("cpu1/perf.data", O_RDONLY), second = open_file("cpu1/perf.data", O_RDONLY);

	assert_number(number("cpu1/stats", "readers"), ==, 2);
	assert_number(number("cpu0/stats", "readers"), ==, 0);
	close(first);
	close(second);
	eventually(number("stats", "readers") == 0);
}

EngineTest(loss, with_tiny_buffers_and_no_reader_kept_plus_lost_is_the_count)
{
	int64_t start_ns = monotonic_ns();

	flood_tiny_buffers();
	/* Nothing has made room, so no LOST record can have been written yet. */
	assert_number(number("cpu1/stats", "lost_records"), >, FLOOD / 2);
	control("stop");
	long kept = perf_samples("cpu1/perf.data");

	assert_number(count("counters", "$HIT"), ==, FLOOD);
	assert_number(number("cpu1/stats", "samples"), ==, kept);
	assert_number(kept + number("cpu1/stats", "lost_records"), ==, FLOOD);
	assert_number(number("cpu1/stats", "wakeups"), >, 0);
	assert_number(number("cpu1/stats", "backlog_bytes"), <=, (128 + 16) << 10);
	assert_number(number("cpu0/stats", "complete"), ==, 1);
	assert_number(number("stats", "complete"), ==, 0);
	assert_number(length_of(column("cpu0/gaps", "cpu")), ==, 0);
	assert_number(length_of(column("cpu1/gaps", "cpu")), >, 0);
	assert_same(column("gaps", "cpu")[0], "1");
	assert_number(to_number(column("gaps", "time_ns")[0]), >, start_ns);
	assert_number(to_number(column("gaps", "time_ns")[0]), <, monotonic_ns());
	assert_number(to_number(column("gaps", "offset")[0]), <=, number("cpu1/stats", "data_head"));
}

EngineTest(loss, the_oldest_is_kept_and_recording_resumes_once_a_reader_makes_room)
{
	flood_tiny_buffers();
	struct job *reader = reader_start("cat", "cpu1/perf.data");

	eventually(number("cpu1/stats", "data_head") == number("cpu1/stats", "data_tail"));
	workload("cpu=1 calls=7");
	control("stop");
	job_finish(reader);
	char **ranges = split(call_ranges(perf_script(reader->out, "trace")), ",");

	assert_same(split(ranges[0], "-")[0], "0");
	assert_same(ranges[length_of(ranges) - 1], "0-6");
	assert_number(perf_samples(reader->out) + number("stats", "lost_records"), ==, FLOOD + 7);
	assert_same(
		sh("perf script -i - --show-lost-events < %s | awk '/PERF_RECORD_LOST/ { n += $NF } END { print n }'",
		   reader->out),
		text("%ld\n", number("stats", "lost_records")));
}

EngineTest(loss, a_reader_that_keeps_up_loses_nothing_over_many_backlogs)
{
	control("ring 256K; backlog 512K; sample $HIT");
	feed_through_backlog(open_file("cpu1/perf.data", O_RDONLY | O_NONBLOCK), 40);
	assert_number(number("stats", "samples"), ==, 40000);
	assert_number(number("stats", "complete"), ==, 1);
	/* A late reader begins at the oldest whole record, and that is no overrun. */
	long retained = perf_samples("cpu1/perf.data");

	assert_number(retained, <, 20000);
	assert_calls("cpu1/perf.data", 40000 - retained, 39999);
	assert_has(perf_script("cpu1/perf.data", "comm"), "workload");
	assert_number(number("stats", "overruns"), ==, 0);
}

EngineTest(loss, a_reader_that_falls_a_backlog_behind_is_moved_on_and_told)
{
	control("ring 256K; backlog 512K; sample $HIT");
	struct job *slow = reader_stalled("cpu1/perf.data");

	feed_through_backlog(open_file("cpu1/perf.data", O_RDONLY | O_NONBLOCK), 40);
	job_finish(slow);
	assert_calls(slow->out, 40000 - perf_samples(slow->out), 39999);
	assert_has(perf_script(slow->out, "tid --show-lost-events"), "PERF_RECORD_LOST");
	assert_number(number("cpu1/stats", "lost_records"), ==, 0);
	assert_number(number("cpu1/stats", "overruns"), >, 0);
	assert_number(number("cpu1/stats", "complete"), ==, 0);
	sh("count-samples < %s > $TMP/stream", slow->out);
	assert_number(number("cpu1/stats", "overrun_bytes") + number("$TMP/stream", "bytes"), ==,
		      number("cpu1/stats", "data_head"));
	assert_has(slurp("cpu1/gaps"), "overrun");
}
