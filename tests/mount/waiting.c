/* Reads that wait, and what ends the wait. */
#include "tests/support/rig.h"

#include <poll.h>
#include <stdlib.h>

static char block[1 << 20];

/* Empties a non-blocking stream, and returns what its last read gave: 0 at end of file, else the errno. */
static int drain(int fd)
{
	ssize_t got;

	while ((got = read(fd, block, sizeof(block))) > 0)
		;
	return got ? errno : 0;
}

static struct job *parked_reader(const char *path)
{
	struct job *reader = reader_start("cat", path);

	job_await_call(reader, SYS_read);
	return reader;
}

static long samples_so_far(const struct job *reader)
{
	return to_number(sh("(count-samples < %s || echo samples 0) | awk '/^samples/ { print $2 }'", reader->out));
}

EngineTest(waiting, a_few_samples_reach_a_reader_without_flush_or_stop)
{
	control("sample $HIT");
	struct job *reader = parked_reader("cpu1/perf.data");

	for (int round = 1; round <= 3; round++) {
		workload("cpu=1 calls=1");
		eventually(samples_so_far(reader) == round);
	}
	check(job_running(reader), "the stream ended while its capture ran");
}

static long drain_turns(void)
{
	return to_number(sh("cat $(grep -l tracefs-drain /proc/%d/task/*/comm | sed s/comm$/schedstat/) | "
			    "awk '{ sum += $3 } END { print sum }'",
			    daemon_pid()));
}

/* Longer than any timer of the drain's. */
static bool drain_sleeps(void)
{
	long before = drain_turns();

	poll(NULL, 0, 1200);
	return drain_turns() == before;
}

EngineTest(waiting, an_unread_capture_sleeps_until_a_reader_comes)
{
	control("target pid %d; sample $HIT", getpid());
	workload("calls=1");
	eventually(drain_sleeps());
	struct job *reader = parked_reader("perf.data");

	eventually(samples_so_far(reader) == 1);
	workload("calls=1");
	eventually(samples_so_far(reader) == 2);
}

/* They are what lets perf, and our tables, sort a large capture in little memory. */
MountTest(waiting, an_unread_capture_that_passes_the_watermark_still_gets_rounds)
{
	control("target pid %d; sample $HIT", getpid());
	eventually(drain_sleeps());
	workload("calls=20000");
	eventually(drain_sleeps());
	control("stop");
	const char *offset = sh("perf script -D -i - < perf.data | grep FINISHED_ROUND | "
				"sed -n 's/.*\\(0x[0-9a-f]*\\) .0x8.: PERF_RECORD_FINISHED_ROUND.*/\\1/p' | tail -n 1");

	assert_number(strtol(offset, NULL, 16), >, 500000);
}

EngineTest(waiting, perf_script_follows_a_live_stream)
{
	control("sample $HIT");
	struct job *perf = reader_start("stdbuf -oL perf script -i - -F trace", "perf.data");

	workload("calls=5");
	eventually(occurrences(slurp(perf->out), "\n") == 5);
}

EngineTest(waiting, a_stream_opened_while_idle_takes_the_next_capture)
{
	struct job *reader = parked_reader("perf.data");

	control("ring 1M");
	assert_same(slurp(reader->out), "");
	control("sample $HIT");
	workload("calls=12");
	control("stop");
	job_finish(reader);
	assert_calls(reader->out, 0, 11);
}

EngineTest(waiting, new_events_end_a_stream_after_all_of_its_capture)
{
	control("sample $HIT");
	struct job *reader = parked_reader("perf.data");
	struct job *slow = reader_stalled("perf.data");

	workload("calls=12");
	control("sample $HIT");
	workload("calls=5");
	job_finish(reader);
	assert_calls(reader->out, 0, 11);
	job_finish(slow);
	assert_calls(slow->out, 0, 11);
}

EngineTest(waiting, clear_ends_a_stream_and_reset_does_not)
{
	control("sample $HIT");
	struct job *reader = parked_reader("perf.data");

	control("reset");
	workload("calls=12");
	eventually(samples_so_far(reader) == 12);
	control("clear");
	job_finish(reader);
	assert_calls(reader->out, 0, 11);
}

EngineTest(waiting, a_non_blocking_read_gives_eagain_until_the_end)
{
	int fd = open_file("cpu1/perf.data", O_RDONLY | O_NONBLOCK);

	assert_number(drain(fd), ==, EAGAIN);
	control("sample $HIT");
	assert_number(drain(fd), ==, EAGAIN);
	int later = open_file("cpu1/perf.data", O_RDONLY);

	check(!fcntl(later, F_SETFL, O_NONBLOCK), "%m");
	assert_number(drain(later), ==, EAGAIN);
	control("stop");
	assert_number(drain(fd), ==, 0);
}

EngineTest(waiting, poll_wakes_for_data_and_for_the_end)
{
	struct pollfd stream = { open_file("cpu1/perf.data", O_RDONLY | O_NONBLOCK), POLLIN, 0 };

	assert_number(poll(&stream, 1, 0), ==, 0);
	control("sample $HIT");
	eventually(drain(stream.fd) == EAGAIN && poll(&stream, 1, 0) == 0);
	job_start("workload cpu=1 rate=10 calls=100000");
	for (int i = 0; i < 3; i++) {
		int64_t since_ns = monotonic_ns();

		/* A poll that times out looks once more, so only the time taken shows a missed wake-up. */
		assert_number(poll(&stream, 1, PATIENCE_MS), ==, 1);
		check(nap(since_ns), "poll was never woken");
		assert_number(read(stream.fd, block, sizeof(block)), >, 0);
	}
	control("stop");
	assert_number(drain(stream.fd), ==, 0);
	assert_number(poll(&stream, 1, 0), ==, 1);
}

EngineTest(waiting, one_of_64_waiting_readers_can_be_interrupted)
{
	struct job *readers[64];

	for (int i = 0; i < 64; i++)
		readers[i] = parked_reader("cpu1/perf.data");
	kill(readers[0]->pid, SIGINT);
	kill(readers[1]->pid, SIGKILL);
	assert_number(job_wait(readers[0]), ==, 128 + SIGINT);
	assert_number(job_wait(readers[1]), ==, 128 + SIGKILL);
	control("sample $HIT");
	workload("cpu=1 calls=10");
	control("stop");
	for (int i = 2; i < 64; i++) {
		job_finish(readers[i]);
		assert_number(samples_so_far(readers[i]), ==, 10);
	}
}

EngineTest(waiting, interrupted_reads_lose_nothing)
{
	put_file("$TMP/read.py", "import signal, sys\n"
				 "signal.signal(signal.SIGALRM, lambda *_: None)\n"
				 "signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)\n"
				 "sys.stdout.buffer.write(sys.stdin.buffer.read())\n"
				 "signal.setitimer(signal.ITIMER_REAL, 0)\n");
	control("sample $HIT");
	struct job *reader = reader_start("python3 $TMP/read.py", "perf.data");

	workload("rate=10000 calls=5000");
	control("stop");
	job_finish(reader);
	assert_calls(reader->out, 0, 4999);
}
