#include "backend/capture/internal.h"
#include "backend/output/text_log.h"

struct capture *capture_new(void)
{
	struct capture *capture = malloc(sizeof(*capture));

	if (!capture)
		return NULL;
	*capture = (struct capture){ .refs = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .traced_tid = NO_PID };
	capture->realtime_offset_ns = realtime_offset_ns();
	if (!journal_init(&capture->journal) && (capture->common = lane_new(capture, ALL_CPUS)))
		return capture;
	capture_put(capture);
	return NULL;
}

struct capture *capture_get(struct capture *capture)
{
	if (capture)
		ref_take(&capture->refs);
	return capture;
}

void capture_put(struct capture *capture)
{
	if (!capture || !ref_drop(&capture->refs))
		return;
	vec_each(event, &capture->events)
		declared_event_free(*event);
	vec_each(lane, &capture->lanes)
		lane_put(*lane);
	lane_put(capture->common);
	vec_fini(&capture->events);
	vec_fini(&capture->lanes);
	journal_fini(&capture->journal);
	if (capture->keeper)
		capture->keeper->release(capture->keeper);
	text_log_put(capture->notices);
	map_fini(&capture->event_ids);
	if (capture->recording)
		capture->operations->free(capture->recording);
	free(capture);
}

void capture_set_keeper(struct capture *capture, struct keeper *keeper)
{
	capture->keeper = keeper;
}

struct keeper *capture_keeper(const struct capture *capture)
{
	return capture->keeper;
}

int capture_lane_of(const struct capture *capture, const struct stamp *stamp)
{
	return capture->per_thread ? (int)stamp->tid : stamp->cpu;
}

const struct machine_identity *capture_identity(const struct capture *capture)
{
	return capture->recording ? &capture->identity : machine_identity();
}

const struct tracer *capture_tracer(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->tracer;
}

struct lane *capture_lane(const struct capture *capture, int cpu)
{
	vec_each(lane, &capture->lanes)
		if ((*lane)->cpu == cpu)
			return *lane;
	return NULL;
}

void capture_add_lane(struct capture *capture, struct lane *lane)
{
	struct lane **lanes;
	size_t at = 0;

	GUARD(&capture->lock);
	lanes = capture->lanes.items;
	while (at < capture->lanes.count && lanes[at]->cpu < lane->cpu)
		at++;
	if (at < capture->lanes.count && lanes[at]->cpu == lane->cpu)
		lane_put(lanes[at]);
	else
		memmove(lanes + at + 1, lanes + at, (capture->lanes.count++ - at) * sizeof(*lanes));
	lanes[at] = lane_get(lane);
	for (struct cursor *cursor = capture->cursors; cursor; cursor = cursor->next)
		cursor_follow(cursor, lane);
}

void capture_end_stopped_readers(struct capture *capture)
{
	GUARD(&capture->lock);
	for (struct cursor *cursor = capture->cursors; cursor; cursor = cursor->next)
		cursor_end_if_stopped(cursor);
	waiters_wake(&capture->waiters);
}

void capture_wake_readers(struct capture *capture)
{
	/* A flight recorder's readers get nothing until it stops. */
	if (!capture->overwrite)
		waiters_wake(&capture->waiters);
}

void capture_seal(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	capture->sealed = true;
	pthread_mutex_unlock(&capture->lock);
	capture_end_stopped_readers(capture);
}

uint64_t capture_end_time_locked(const struct capture *capture)
{
	vec_each(lane, &capture->lanes)
		if ((*lane)->running)
			return now_ns();
	return capture->stopped_ns;
}

uint64_t capture_end_time(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture_end_time_locked(capture);
}

uint64_t capture_newest_time(struct capture *capture)
{
	uint64_t newest_ns = 0;

	GUARD(&capture->lock);
	vec_each(lane, &capture->lanes) {
		if ((*lane)->running)
			return now_ns();
		backlog_each(backlog, *lane)
			if (backlog->published > backlog_start(backlog))
				newest_ns =
					max_u64(newest_ns, backlog_segment(backlog, backlog->published - 1)->time_ns);
	}
	return newest_ns ? min_u64(newest_ns, capture->stopped_ns) : capture->stopped_ns;
}

void capture_set_mode(struct capture *capture, bool overwrite, uint32_t traced_tid)
{
	GUARD(&capture->lock);
	capture->overwrite = overwrite;
	capture->traced_tid = traced_tid;
}

void capture_set_sources(struct capture *capture, const struct tracer *tracer, uint64_t sideband_id)
{
	GUARD(&capture->lock);
	if (tracer)
		capture->tracer = tracer;
	if (sideband_id)
		capture->sideband_id = sideband_id;
}

bool capture_has_sideband(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->journal.bytes.size > 0;
}

uint64_t capture_backlogs_held(const struct capture *capture)
{
	uint64_t held = 0;

	vec_each(lane, &capture->lanes)
		backlog_each(backlog, *lane)
			held += backlog->held;
	return held;
}

uint64_t capture_held_bytes(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture_backlogs_held(capture) + capture->journal.charged;
}

void capture_fit_journal(struct capture *capture, uint64_t backlog_bytes)
{
	GUARD(&capture->lock);
	journal_fit(&capture->journal, backlog_bytes);
}

const struct recording *capture_recording(const struct capture *capture)
{
	return capture->recording;
}

bool capture_is_per_thread(const struct capture *capture)
{
	return capture->per_thread;
}

bool capture_overwrites(const struct capture *capture)
{
	return capture->overwrite;
}

uint32_t capture_traced_tid(const struct capture *capture)
{
	return capture->traced_tid;
}

int64_t capture_realtime_offset_ns(const struct capture *capture)
{
	return capture->realtime_offset_ns;
}

struct lane *capture_common_lane(const struct capture *capture)
{
	return capture->common;
}

size_t capture_lane_count(const struct capture *capture)
{
	return capture->lanes.count;
}

int capture_lane_cpu(const struct capture *capture, size_t index)
{
	return capture->lanes.items[index]->cpu;
}
