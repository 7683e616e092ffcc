/* Under random faults, every perf.data that we write tells the losses of the capture that it was copied from. */
#include "tests/unit/captures.h"

#include "backend/export/export.h"
#include "backend/output/blob.h"
#include "backend/perfdata/gap_note.h"
#include "backend/recording/recording.h"
#include "backend/spool/spooling.h"
#include "spool.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#define CPUS 2

struct source {
	struct capture *capture;
	uint64_t id, hits;
	uint64_t untold[CPUS]; /* lost records for which the kernel has yet to write a LOST record */
};

/* The gaps' sizes by cause, with 1 for a row of unknown size. */
struct story {
	uint64_t by_cause[GAP_CAUSES], samples, aux_bytes;
	bool incomplete;
};

static struct source source_new(uint64_t backlog_bytes)
{
	struct source source = { .capture = capture_with_lanes(CPUS, backlog_bytes, 0) };
	union attr attr = dummy_attr();

	attr.pe.sample_type = LIVE_SAMPLE_TYPE;
	attr.pe.sample_id_all = 1;
	source.id = capture_declare(source.capture, "hit", &attr, NULL, &(struct buf){ 0 });
	capture_set_sources(source.capture, NULL, source.id);
	capture_publish_events(source.capture);
	return source;
}

static struct live_trailer trailer_of(const struct source *source, int cpu)
{
	return (struct live_trailer){ 1, 1, now_ns(), (uint32_t)cpu, .id = source->id };
}

static bool publish(struct backlog *backlog, const struct buf *records, uint64_t samples, bool tells_loss)
{
	struct stats counts = { .values = { [STAT_RECORDS] = samples + tells_loss, [STAT_SAMPLES] = samples },
				.incomplete = tells_loss };
	size_t room;
	uint8_t *to = backlog_claim(backlog, records->size, false, &room);

	if (to) {
		memcpy(to, records->data, records->size);
		backlog_commit(backlog, records->size, now_ns(), &counts);
	}
	return to;
}

/* As the kernel does, it tells of a loss only ahead of the next record that finds room. */
static void hit(struct source *source, int cpu, bool ring_is_full)
{
	struct backlog *backlog = &capture_lane(source->capture, cpu)->backlogs[BACKLOG_SAMPLES];
	struct live_trailer trailer = trailer_of(source, cpu);
	uint64_t count = 1 + random_below(60);
	SCOPED_BUF(records);

	if (source->untold[cpu])
		record_add_lost(&records, source->untold[cpu], &trailer);
	for (uint64_t i = 0; i < count; i++) {
		struct live_sample sample = {
			{ PERF_RECORD_SAMPLE, 0, sizeof(sample) + 8 }, source->id, 1, 1, 1, now_ns()
		};

		buf_add(&records, &sample, sizeof(sample));
		buf_u64(&records, (uint64_t)cpu);
	}
	source->hits += count;
	if (!ring_is_full && publish(backlog, &records, count, source->untold[cpu] > 0)) {
		source->untold[cpu] = 0;
		return;
	}
	source->untold[cpu] += count;
	backlog_note_lost(backlog, 0, count, now_ns());
}

/* A piece of trace, and perhaps a hole after it, whose AUX record may never be published. */
static void trace(struct source *source, int cpu)
{
	static const enum gap_cause holes[] = { GAP_TRUNCATED, GAP_PARTIAL, GAP_UNDRAINED, GAP_FLUSH, GAP_SNAPSHOT };
	static const uint8_t bytes[2048];
	struct lane *lane = capture_lane(source->capture, cpu);
	struct aux_piece piece = { { bytes }, { 8 + 8 * random_below(255) }, .reference = 1 };
	struct live_trailer trailer = trailer_of(source, cpu);
	enum gap_cause cause = random_of(holes);
	struct aux_record record = { .header.type = PERF_RECORD_AUX };
	SCOPED_BUF(records);

	if (lane_append_aux(lane, &piece, false) || random_below(3))
		return;
	lane_note_gap(lane, cause, true, 0, cause == GAP_UNDRAINED ? 4096 : UNKNOWN, trailer.time);
	record.offset = lane->aux_bytes;
	record.flags = cause == GAP_PARTIAL ? PERF_AUX_FLAG_PARTIAL : PERF_AUX_FLAG_TRUNCATED;
	record_add(&records, &record, sizeof(record), NULL, &trailer);
	if ((cause == GAP_TRUNCATED || cause == GAP_PARTIAL) && random_below(2))
		publish(&lane->backlogs[BACKLOG_TRACE], &records, 0, true);
}

static void step(struct source *source, bool faulty)
{
	static const enum gap_cause others[] = { GAP_LOST_SIDEBAND, GAP_SIDEBAND_EXPIRED, GAP_UNDRAINED, GAP_OFFLINE };
	int cpu = (int)random_below(CPUS);
	enum gap_cause cause = random_of(others);
	bool sized = cause == GAP_LOST_SIDEBAND || cause == GAP_UNDRAINED;

	hit(source, cpu, faulty && !random_below(4));
	if (faulty)
		trace(source, cpu);
	if (faulty && !random_below(8))
		lane_note_gap(capture_lane(source->capture, cpu), cause, false, 0,
			      sized ? 1 + random_below(99) : UNKNOWN, now_ns());
}

static void stop(struct source *source)
{
	for (int cpu = 0; cpu < CPUS; cpu++)
		lane_set_running(capture_lane(source->capture, cpu), false);
	capture_end_stopped_readers(source->capture);
}

static void add_story(struct story *story, struct capture *capture)
{
	gap_list gaps = { 0 };

	assert_number(capture_gaps(capture, ALL_CPUS, &gaps), ==, 0);
	vec_each(gap, &gaps)
		story->by_cause[gap->cause] += gap->size == UNKNOWN ? 1 : gap->size;
	vec_fini(&gaps);
	/* These rows have no size, and a copy may join them. */
	story->by_cause[GAP_SIDEBAND_EXPIRED] = story->by_cause[GAP_SIDEBAND_EXPIRED] > 0;
	story->samples += stat_of(capture, STAT_SAMPLES);
	story->aux_bytes += stat_of(capture, STAT_AUX_BYTES);
	story->incomplete |= !is_complete(capture);
}

static struct capture *mount_file(const char *path)
{
	struct opened_recording opened;
	struct error err;

	check(!recording_open(&(struct recording_paths){ .file = path }, &opened, &err), "%s", err.text);
	buf_fini(&opened.status);
	return opened.capture;
}

/* Takes over the buffer. */
static struct capture *mount_bytes(const char *name, struct buf *bytes)
{
	struct capture *copy = mount_file(scratch_file(name, bytes->data, bytes->size));

	buf_fini(bytes);
	return copy;
}

static struct capture *copy_as_file(const char *name, struct capture *capture)
{
	struct buf bytes = { 0 };
	struct blob *blob;

	assert_number(export_file(capture, ALL_CPUS, &blob), ==, 0);
	assert_number(blob_read(blob, 0, blob_size(blob), &bytes), ==, 0);
	blob_free(blob);
	return mount_bytes(name, &bytes);
}

static void read_stream(struct stream *stream, struct buf *out)
{
	struct iovec part;

	while (stream_fill(stream, MIB) > 0) {
		for (size_t size = MIB; stream_pending(stream); size = MIB) {
			stream_peek(stream, 0, &size, &part, 1);
			buf_add(out, part.iov_base, size);
			stream_consume(stream, size);
		}
	}
}

/* Takes over the copy. */
static void assert_same_story(struct capture *copy, const struct source *source, const char *what)
{
	struct story want = { 0 }, got = { 0 };

	add_story(&want, source->capture);
	add_story(&got, copy);
	for (enum gap_cause cause = 0; cause < GAP_CAUSES; cause++)
		check(got.by_cause[cause] == want.by_cause[cause],
		      "%s: %s is %" PRIu64 ", and %" PRIu64 " in its source", what, gap_cause_name(cause),
		      got.by_cause[cause], want.by_cause[cause]);
	assert_number(got.incomplete, ==, want.incomplete);
	assert_number(got.samples + got.by_cause[GAP_LOST_RECORDS], ==, source->hits);
	capture_put(copy);
}

UnitTest(copies, a_stream_a_snapshot_and_a_copy_of_a_copy_agree_with_their_source)
{
	struct job idle = { .cancelled = true };

	for (int round = 0; round < 40; round++) {
		struct source source = source_new(4 * MIB);
		struct stream *stream = export_pipe(cursor_open(source.capture, ALL_CPUS, CURSOR_ALL, &idle));
		struct capture *frozen, *copy;
		struct buf piped = { 0 };
		uint64_t needed = 0;

		for (uint64_t steps = 1 + random_below(80); steps; steps--) {
			step(&source, round % 8);
			if (!random_below(5))
				read_stream(stream, &piped);
		}
		frozen = capture_freeze(source.capture, &needed);
		assert_same_story(copy_as_file("snapshot", frozen), &source, "a snapshot");
		stop(&source);
		read_stream(stream, &piped);
		copy = mount_bytes("stream", &piped);
		assert_same_story(copy_as_file("again", copy), &source, "a recording's copy");
		assert_same_story(copy, &source, "a stream");
		stream_free(stream);
		capture_put(frozen);
		capture_put(source.capture);
	}
}

UnitTest(copies, a_reader_that_is_overrun_accounts_for_every_hit)
{
	struct source source = source_new(64 * KIB);
	struct job idle = { .cancelled = true };
	struct stream *slow = export_pipe(cursor_open(source.capture, ALL_CPUS, CURSOR_ALL, &idle));
	struct stream *fast = export_pipe(cursor_open(source.capture, ALL_CPUS, CURSOR_ALL, &idle));
	struct buf slow_bytes = { 0 }, fast_bytes = { 0 };
	struct story got = { 0 };
	struct capture *copy;

	for (int i = 0; i < 2000; i++) {
		step(&source, true);
		read_stream(fast, &fast_bytes);
		if (!random_below(300))
			read_stream(slow, &slow_bytes);
	}
	stop(&source);
	read_stream(slow, &slow_bytes);
	copy = mount_bytes("slow", &slow_bytes);
	add_story(&got, copy);
	assert_number(got.by_cause[GAP_OVERRUN], >, 0);
	assert_number(got.by_cause[GAP_OVERRUN], ==, stat_of(source.capture, STAT_OVERRUN_BYTES));
	assert_number(got.samples + got.by_cause[GAP_LOST_RECORDS], ==, source.hits);
	buf_fini(&fast_bytes);
	stream_free(slow);
	stream_free(fast);
	capture_put(copy);
	capture_put(source.capture);
}

static void limit_files(uint64_t bytes)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = min_u64(bytes, limit.rlim_max);
	assert_number(setrlimit(RLIMIT_FSIZE, &limit), ==, 0);
}

UnitTest(copies, the_files_of_a_spool_on_a_failing_disk_account_for_every_hit)
{
	struct text_log *notices = text_log_new("time_ns\tkind\tdetail\n", MIB);
	struct error err;

	signal(SIGXFSZ, SIG_IGN);
	assert_number(spool_set_folder(scratch(), &err), ==, 0);
	for (int round = 0; round < 12; round++) {
		struct spool_settings settings = { .size_bytes = 128 * KIB, .zstd = round % 3 == 2 };
		struct source source = source_new(4 * MIB);
		struct story want = { 0 }, got = { 0 };
		struct spool *spool;
		glob_t files;

		snprintf(settings.name, sizeof(settings.name), "run%d", round);
		assert_number(spool_new(&settings, notices, &spool, &err), ==, 0);
		spool_follow(spool, source.capture);
		for (int phase = 0; phase < 6; phase++) {
			limit_files(round && !random_below(4) ? random_below(24) * 4096 : UINT64_MAX);
			for (int i = 0; i < 60; i++)
				step(&source, true);
			spools_await(spool_mark(spool), now_ns() + 60 * NS_PER_S);
		}
		limit_files(UINT64_MAX);
		stop(&source);
		spools_await(spool_finish(spool), now_ns() + 60 * NS_PER_S);
		assert_number(glob(text("%s/%s.*", scratch(), settings.name), 0, NULL, &files), ==, 0);
		for (size_t i = 0; i < files.gl_pathc; i++) {
			struct capture *copy = mount_file(files.gl_pathv[i]);

			add_story(&got, copy);
			capture_put(copy);
		}
		globfree(&files);
		add_story(&want, source.capture);
		assert_number(got.samples + got.by_cause[GAP_LOST_RECORDS], ==, source.hits);
		assert_number(got.by_cause[GAP_LOST_SIDEBAND], ==, want.by_cause[GAP_LOST_SIDEBAND]);
		assert_number(got.by_cause[GAP_UNDRAINED], ==, want.by_cause[GAP_UNDRAINED]);
		check(got.aux_bytes == want.aux_bytes || got.by_cause[GAP_TRUNCATED],
		      "trace is missing without a word");
		capture_put(source.capture);
	}
	text_log_put(notices);
}
