/*
 * Selecting by task, on a capture with no scene: three threads of two processes each leave a sample and an SPE record.
 */
#include "tests/unit/captures.h"

#include "backend/capture/producer.h"
#include "backend/decode/decoders.h"

static const struct {
	uint32_t pid, tid;
} threads[] = { { 10, 10 }, { 10, 11 }, { 20, 20 } };

static void add_thread(struct capture *capture, uint64_t id, size_t index)
{
	const struct live_trailer who = { threads[index].pid, threads[index].tid, .time = 1000 * (index + 1),
					  .id = id };
	const struct {
		struct live_sample start;
		uint32_t cpu, reserved;
	} sample = { .start = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) }, id, 0x1000, who.pid, who.tid, who.time } };
	/* Three packets: the instruction's address, the context (which holds the tid), and the end of the record. */
	const uint8_t spe[] = { 0xb0, 0, 0x10, 0, 0, 0, 0, 0, 0, 0x64, (uint8_t)who.tid, 0, 0, 0, 0x01 };
	struct lane *lane = capture_lane(capture, 0);
	struct buf sideband = { 0 };

	add_comm(&sideband, "worker", false, &who);
	publish_sideband(capture, &sideband);
	check(publish_records(&lane->backlogs[BACKLOG_TRACE], &sample, sizeof(sample), 1), "the backlog is full");
	lane_append_aux(lane, &(struct aux_piece){ { spe }, { sizeof(spe) }, .ring_offset = index * sizeof(spe) },
			false);
}

static struct capture *three_threads(void)
{
	const union attr attr = {
		.pe = { .size = sizeof(attr.pe), .sample_type = LIVE_SAMPLE_TYPE, .sample_id_all = 1 }
	};
	struct capture *capture = capture_with_lanes(1, MIB, 0);
	const struct {
		struct perf_event_header header;
		uint64_t kind, pmu_type;
	} info = { .header = { RECORD_AUXTRACE_INFO, 0, sizeof(info) } };
	SCOPED_BUF(trace_info);
	uint64_t id;

	buf_add(&trace_info, &info, sizeof(info));
	id = capture_declare(capture, "cycles", &attr, NULL, &trace_info);
	capture_publish_events(capture);
	capture->tracer = &tracer_spe;
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		add_thread(capture, id, i);
	capture_seal(capture);
	return capture;
}

static char *sampled_tids(struct capture *capture, const struct selection *selection)
{
	struct timeline *timeline =
		timeline_new(cursor_open(capture, 0, CURSOR_RETAINED, NULL), selection, TIMELINE_SAMPLES);
	struct buf out = { 0 };
	struct item item;
	int result;

	check(timeline, "out of memory");
	while ((result = timeline_next(timeline, &item)) > 0)
		if (item.kind == ITEM_RECORD && item.header.type == PERF_RECORD_SAMPLE)
			buf_printf(&out, "%u ", item.stamp.tid);
	assert_number(result, ==, 0);
	check(tasks_thread(timeline_tasks(timeline), 20), "sideband must be applied whatever is selected");
	timeline_free(timeline);
	return buf_kept(&out);
}

static int step_operation(struct source *source)
{
	struct operation operation;

	return input_next_operation(source->input, &operation);
}

static void print_tid(struct source *source, struct buf *out)
{
	buf_printf(out, "%u ", input_stamp(source->input).tid);
}

static void close_input(struct source *source)
{
	input_free(source->input);
}

static char *traced_tids(struct capture *capture, const struct selection *selection)
{
	struct input *input = input_new(cursor_open(capture, 0, CURSOR_RETAINED, NULL), selection);
	struct stream *table = merge_open("");
	struct buf out = { 0 };
	struct source *source;
	struct blob *blob;

	check(input && table, "out of memory");
	source = input_source(input);
	source->step = step_operation;
	source->print = print_tid;
	source->close = close_input;
	merge_add(table, source);
	assert_number(stream_to_blob(table, &blob), ==, 0);
	blob_read(blob, 0, blob_size(blob), &out);
	blob_free(blob);
	return buf_kept(&out);
}

static void assert_selects(struct selection selection, const char *tids)
{
	struct capture *capture = three_threads();

	assert_same(sampled_tids(capture, &selection), tids);
	assert_same(traced_tids(capture, &selection), tids);
	capture_put(capture);
}

UnitTest(selection, no_tasks_means_every_task)
{
	assert_selects((struct selection){ 0 }, "10 11 20 ");
}

UnitTest(selection, a_pid_selects_all_threads_of_the_process)
{
	assert_selects((struct selection){ .pids = { (const uint32_t[]){ 10 }, 1 } }, "10 11 ");
}

UnitTest(selection, a_tid_selects_one_thread)
{
	assert_selects((struct selection){ .tids = { (const uint32_t[]){ 99, 10 }, 2 } }, "10 ");
}

UnitTest(selection, a_row_must_have_both_a_listed_pid_and_a_listed_tid)
{
	const uint32_t pid = 10, tids[] = { 11, 20 };

	assert_selects((struct selection){ .pids = { &pid, 1 }, .tids = { tids, 2 } }, "11 ");
}

UnitTest(selection, a_task_that_never_ran_selects_nothing)
{
	assert_selects((struct selection){ .pids = { (const uint32_t[]){ 11 }, 1 } }, "");
}
