/* Publishing sideband and ticks, and what it costs the lanes when the journal has to forget. */
#include "backend/capture/internal.h"
#include "resident.h"

static uint64_t oldest_time(const struct segment *segment)
{
	if (segment->kind != SEGMENT_RECORDS || !segment->size)
		return segment->time_ns;
	if (record_header(segment->data).type == PERF_RECORD_SAMPLE)
		return load_u64(segment->data + offsetof(struct live_sample, time));
	return record_trailer(segment->data).time;
}

/* Ages out the data that the journal can no longer name. What nobody has read yet stays, and is flagged. */
static void expire(struct backlog *backlog, uint64_t time_ns)
{
	struct lane *lane = backlog->lane;
	uint64_t end = backlog_start(backlog), read = lane->capture->overwrite ? UNKNOWN : backlog->frontier;
	uint64_t unread = 0;

	for (; end < backlog->published && oldest_time(backlog_segment(backlog, end)) <= time_ns; end++)
		unread += end >= read ? backlog_segment(backlog, end)->size : 0;
	if (unread)
		lane_add_gap(lane, &(struct gap){ now_ns(), 0, UNKNOWN, lane->cpu, .cause = GAP_SIDEBAND_EXPIRED });
	lane->names_expired = true;
	backlog_raise_floor(backlog, min_u64(end, read));
}

static bool is_watched(const struct capture *capture)
{
	/* Only what is behind the last tick can be pruned from the journal. */
	return (capture->readers && !capture->overwrite) ||
	       journal_bytes(&capture->journal) > capture->journal.limit / 2;
}

void capture_rouse(struct capture *capture)
{
	if (is_watched(capture))
		waiters_wake(&capture->sleepers);
}

bool capture_is_watched(struct capture *capture, struct waiter *sleeper)
{
	GUARD(&capture->lock);
	if (is_watched(capture))
		return true;
	waiter_add(&capture->sleepers, sleeper);
	return false;
}

void capture_forget_sleeper(struct capture *capture, struct waiter *sleeper)
{
	GUARD(&capture->lock);
	waiter_remove(&capture->sleepers, sleeper);
}

static bool append_to_journal(struct capture *capture, uint64_t time_ns, const void *records, size_t size)
{
	bool appended = !journal_append(&capture->journal, capture->seq + 1, time_ns, records, size);
	size_t before = capture->journal.bytes.size;
	uint64_t harmed = 0;

	capture->seq += appended;
	if (capture->keeper && appended && size)
		capture->keeper->added(capture->keeper, records, size, time_ns);
	if (journal_is_due(&capture->journal))
		harmed = journal_compact(&capture->journal, capture->sideband_id, capture_backlogs_held(capture));
	if (capture->keeper && capture->journal.bytes.size < before)
		capture->keeper->shrunk(capture->keeper, &capture->journal.bytes);
	for (size_t i = 0; harmed && i < capture->lanes.count; i++)
		backlog_each(backlog, capture->lanes.items[i])
			expire(backlog, harmed);
	capture_rouse(capture);
	capture_wake_readers(capture);
	return appended;
}

int capture_add_sideband(struct capture *capture, struct buf *records)
{
	records_identify_vdso(records);
	GUARD(&capture->lock);
	if (records->failed || (records->size && !append_to_journal(capture, now_ns(), records->data, records->size)))
		return -ENOMEM;
	return 0;
}

int capture_add_tasks(struct capture *capture, const struct tasks *now)
{
	struct live_trailer stamp = { .id = capture->sideband_id };
	struct tasks known = { 0 };
	SCOPED_BUF(records);

	RANKED(RANK_CAPTURE);
	pthread_mutex_lock(&capture->lock);
	tasks_replay(&known, &capture->journal.bytes);
	pthread_mutex_unlock(&capture->lock);
	/* At first, time 0 puts these before all samples. Later they must not overtake those already recorded. */
	stamp.time = known.threads.count ? now_ns() : 0;
	tasks_describe(now, &known, &stamp, &records);
	tasks_fini(&known);
	return capture_add_sideband(capture, &records);
}

void capture_tick(struct capture *capture, uint64_t horizon_ns)
{
	/* perf releases a record two rounds after it came, and the first tick may not yet be past it. */
	enum { TICKS_AFTER_DATA = 4 };
	struct journal *journal = &capture->journal;

	GUARD(&capture->lock);
	if (horizon_ns <= journal->horizon_ns)
		return;
	journal->horizon_ns = horizon_ns;
	journal->idle_ticks = capture->seq == journal->data_seq ? journal->idle_ticks + 1 : 0;
	if (journal->idle_ticks >= TICKS_AFTER_DATA)
		journal->idle_ticks = TICKS_AFTER_DATA;
	else
		append_to_journal(capture, horizon_ns, NULL, 0);
	journal->data_seq = capture->seq;
}

uint64_t capture_stall_time(struct capture *capture)
{
	uint64_t oldest_ns = NOT_STALLED;

	GUARD(&capture->lock);
	vec_each(lane, &capture->lanes)
		oldest_ns = min_u64(oldest_ns, (*lane)->backlogs[BACKLOG_SAMPLES].stall_ns);
	return oldest_ns;
}

uint64_t capture_sideband_id(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->sideband_id;
}
