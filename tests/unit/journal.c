/* Sideband in bounded memory: whatever it drops, the samples that are kept must still have their names. */
#include "tests/unit/captures.h"

#include "backend/capture/producer.h"
#include "backend/capture/tasks.h"

#define LIMIT (64 * KIB)
#define LIVES 5000
#define SHELL_PID 2
#define LIBRARY 0x7000
#define PROGRAM 0x1000

static struct capture *begin(bool overwrite)
{
	struct capture *capture = capture_with_lanes(1, 4 * MIB, 0);
	const struct live_trailer shell = { SHELL_PID, SHELL_PID, .time = 0 };
	struct buf records = { 0 };

	capture->overwrite = overwrite;
	capture->journal.limit = LIMIT;
	add_comm(&records, "shell", false, &shell);
	add_mmap(&records, "/library", LIBRARY, 0x1000, 0, &shell);
	publish_sideband(capture, &records);
	return capture;
}

static void sample(struct capture *capture, const struct live_trailer *who)
{
	struct live_sample record = {
		{ PERF_RECORD_SAMPLE, 0, sizeof(record) }, .pid = who->pid, .tid = who->tid, .time = who->time
	};

	journal_note_seen(&capture->journal, who->tid, who->time);
	check(publish_records(&capture_lane(capture, 0)->backlogs[BACKLOG_SAMPLES], &record, sizeof(record), 1),
	      "the backlog is full");
}

enum sampling { NEVER, BEFORE_EXIT_IS_PUBLISHED, AFTER_EXIT_IS_PUBLISHED };

/* A child of the shell, with its parent's library and a program of its own. */
static void live(struct capture *capture, uint32_t number, enum sampling sampling)
{
	const struct live_trailer who = { 100 + number, 100 + number, .time = (number + 1) * NS_PER_MS };
	struct buf records = { 0 };

	add_task(&records, PERF_RECORD_FORK, SHELL_PID, &who);
	add_comm(&records, text("p%u", who.pid), false, &who);
	add_mmap(&records, text("/p%u", who.pid), PROGRAM, 0x1000, 0, &who);
	if (sampling == BEFORE_EXIT_IS_PUBLISHED) {
		publish_sideband(capture, &records);
		sample(capture, &who);
	}
	add_task(&records, PERF_RECORD_EXIT, SHELL_PID, &who);
	publish_sideband(capture, &records);
	if (sampling == AFTER_EXIT_IS_PUBLISHED)
		sample(capture, &who);
	if (number % 25 == 0)
		capture_tick(capture, who.time);
	assert_number(journal_bytes(&capture->journal), <, LIMIT + 2 * KIB);
}

static void assert_named(const struct tasks *tasks, const uint8_t *record)
{
	uint32_t pid = load_u32(record + offsetof(struct live_sample, pid));
	const struct thread *thread = tasks_thread(tasks, pid);
	const struct mapping *program = space_find(tasks_space(tasks, pid), PROGRAM);

	check(thread && program && space_find(tasks_space(tasks, pid), LIBRARY), "process %u is unknown", pid);
	assert_same(thread->comm, text("p%u", pid));
	assert_same(program->file->path, text("/p%u", pid));
}

/* Reads as a new reader would, and frees the capture. */
static long named_samples(struct capture *capture)
{
	struct cursor *cursor = cursor_open(capture, 0, CURSOR_RETAINED, NULL);
	struct tasks tasks = { 0 };
	long count = 0;

	check(is_complete(capture), "it reports a loss");
	for (struct segment segment = { 0 }; next_segment(cursor, &segment);) {
		record_each(record, segment.data, segment.size) {
			tasks_apply(&tasks, record, 0);
			if (segment.kind == SEGMENT_RECORDS)
				assert_named(&tasks, record);
		}
		count += segment.kind == SEGMENT_RECORDS;
	}
	tasks_fini(&tasks);
	cursor_close(cursor);
	capture_put(capture);
	return count;
}

UnitTest(journal, processes_that_were_never_sampled_make_way_for_those_that_were)
{
	struct capture *capture = begin(false);

	for (uint32_t i = 0; i < LIVES; i++)
		live(capture, i, i % 100 ? NEVER : AFTER_EXIT_IS_PUBLISHED);
	assert_number(named_samples(capture), ==, LIVES / 100);
}

static void record_every_process(enum sampling sampling)
{
	struct capture *capture = begin(true);

	for (uint32_t i = 0; i < LIVES; i++)
		live(capture, i, sampling);
	assert_number(named_samples(capture), >, 50);
}

UnitTest(journal, a_flight_recorder_keeps_only_samples_that_it_can_name)
{
	record_every_process(BEFORE_EXIT_IS_PUBLISHED);
}

/* The usual order for a short process, since the drain takes sideband first. */
UnitTest(journal, a_sample_drained_after_its_processs_exit_keeps_its_name)
{
	record_every_process(AFTER_EXIT_IS_PUBLISHED);
}

UnitTest(journal, unread_samples_that_lose_their_names_stay_and_are_flagged)
{
	struct capture *capture = begin(false);
	gap_list gaps = { 0 };

	for (uint32_t i = 0; i < LIVES; i++)
		live(capture, i, BEFORE_EXIT_IS_PUBLISHED);
	assert_number(stat_of(capture, STAT_BACKLOG_BYTES), ==, LIVES * sizeof(struct live_sample));
	capture_gaps(capture, 0, &gaps);
	check(gaps.count && gaps.items[0].cause == GAP_SIDEBAND_EXPIRED && !is_complete(capture), "nothing says so");
	vec_fini(&gaps);
	capture_put(capture);
}

static bool is_complete_with_trace(uint32_t lives, bool wrapped)
{
	static const uint8_t ring[64];
	const struct aux_piece history = {
		{ ring, ring }, { 0, sizeof(ring) }, .replaces = true, .never_wrapped = !wrapped
	};
	struct capture *capture = begin(true);
	bool complete;

	for (uint32_t i = 0; i < lives; i++)
		live(capture, i, BEFORE_EXIT_IS_PUBLISHED);
	check(!lane_append_aux(capture_lane(capture, 0), &history, true), "there is no room");
	complete = is_complete(capture);
	capture_put(capture);
	return complete;
}

UnitTest(journal, a_flight_recorders_trace_that_outlives_its_names_is_flagged)
{
	check(!is_complete_with_trace(LIVES, false), "nothing says so");
	check(is_complete_with_trace(10, false), "it is flagged though nothing was forgotten");
	check(is_complete_with_trace(LIVES, true), "it is flagged though the ring has moved on");
}
