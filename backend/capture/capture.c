#include "backend/capture/cursor.h"

#include "backend/recording/recording.h"
#include "budget.h"
#include "files.h"

struct capture *capture_new(void)
{
	struct capture *capture = malloc(sizeof(*capture));

	if (!capture)
		return NULL;
	*capture = (struct capture){ .refs = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .traced_tid = NO_PID };
	capture->realtime_offset_ns = realtime_offset_ns();
	if (journal_init(&capture->journal) && (capture->common = lane_new(capture, ALL_CPUS)))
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

static void declared_free(struct declared_event *event)
{
	buf_fini(&event->format);
	buf_fini(&event->trace_info);
	free(event->tracepoint);
	free(event->name);
	free(event);
}

void capture_put(struct capture *capture)
{
	if (!capture || !ref_drop(&capture->refs))
		return;
	vec_each(event, &capture->events)
		declared_free(*event);
	vec_each(lane, &capture->lanes)
		lane_put(*lane);
	lane_put(capture->common);
	vec_fini(&capture->events);
	vec_fini(&capture->lanes);
	journal_fini(&capture->journal);
	map_fini(&capture->event_ids);
	recording_free(capture->recording);
	free(capture);
}

bool capture_add_event(struct capture *capture, const struct declared_event *model)
{
	struct declared_event *event = vec_reserve(&capture->events, 1) ? malloc(sizeof(*event)) : NULL;

	if (!event)
		return false;
	*event = (struct declared_event){ .seq = model->seq, .attr = model->attr, .name = strdup(model->name) };
	event->tracepoint = model->tracepoint ? strdup(model->tracepoint) : NULL;
	buf_append(&event->format, &model->format);
	buf_append(&event->trace_info, &model->trace_info);
	if (!event->name || !event->tracepoint != !model->tracepoint || event->format.failed ||
	    event->trace_info.failed) {
		declared_free(event);
		return false;
	}
	capture->events.items[capture->events.count++] = event;
	return true;
}

uint64_t capture_declare(struct capture *capture, const char *name, const union attr *attr, const char *tracepoint,
			 const struct buf *trace_info)
{
	struct declared_event model = { .attr = *attr, .name = (char *)name, .tracepoint = (char *)tracepoint };
	SCOPED_BUF(format);

	/* Only the thread that declares changes the list, so it may read it unlocked. */
	for (size_t i = capture->events.count; i > 0; i--) {
		const struct declared_event *event = capture->events.items[i - 1];

		if (!memcmp(event->attr.words, attr->words, sizeof(attr->words)) && !strcmp(event->name, name))
			return i;
	}
	if (tracepoint && file_read(machine_tracing(), &format, "events/%s/format", tracepoint))
		return 0;
	model.format = format;
	if (trace_info)
		model.trace_info = *trace_info;
	GUARD(&capture->lock);
	return capture_add_event(capture, &model) ? capture->events.count : 0;
}

void capture_publish_events(struct capture *capture)
{
	GUARD(&capture->lock);
	if (capture->published_events == capture->events.count)
		return;
	capture->seq++;
	while (capture->published_events < capture->events.count)
		capture->events.items[capture->published_events++]->seq = capture->seq;
	waiters_wake(&capture->waiters);
}

void capture_withdraw_events(struct capture *capture)
{
	GUARD(&capture->lock);
	while (capture->events.count > capture->published_events)
		declared_free(capture->events.items[--capture->events.count]);
}

const struct declared_event *capture_event(struct capture *capture, size_t index)
{
	GUARD(&capture->lock);
	return index < capture->published_events ? capture->events.items[index] : NULL;
}

size_t capture_event_count(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->published_events;
}

uint64_t capture_event_index(const struct capture *capture, uint64_t id)
{
	const struct map_slot *slot = map_find(&capture->event_ids, id);

	return slot ? slot->number : !id ? 0 : capture->recording ? UNKNOWN : id - 1;
}

int capture_lane_of(const struct capture *capture, const struct stamp *stamp)
{
	return capture->per_thread ? (int)stamp->tid : stamp->cpu;
}

const struct machine_identity *capture_identity(const struct capture *capture)
{
	return capture->recording ? &capture->identity : machine_identity();
}

uint32_t capture_attr_size(struct capture *capture)
{
	uint64_t size = PERF_ATTR_SIZE_VER7;

	GUARD(&capture->lock);
	for (size_t i = 0; i < capture->published_events; i++)
		size = max_u64(size, capture->events.items[i]->attr.pe.size);
	return (uint32_t)size;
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

void capture_seal(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	capture->sealed = true;
	pthread_mutex_unlock(&capture->lock);
	capture_end_stopped_readers(capture);
}

static uint64_t oldest_time(const struct segment *segment)
{
	if (segment->kind != SEGMENT_RECORDS || !segment->size)
		return segment->time_ns;
	if (record_header(segment->data).type == PERF_RECORD_SAMPLE)
		return load_u64(segment->data + offsetof(struct live_sample, time));
	return record_trailer(segment->data).time;
}

/* Ages out the data that the journal can no longer name. What nobody has read yet stays, and is flagged. */
static void expire(struct lane *lane, uint64_t time_ns)
{
	uint64_t start = lane_start(lane), end = start, read = lane->capture->overwrite ? UNKNOWN : lane->frontier;
	uint64_t unread = 0;

	for (; end < lane->published && oldest_time(lane_segment(lane, end)) <= time_ns; end++)
		unread += end >= read ? lane_segment(lane, end)->size : 0;
	if (unread)
		lane_add_gap(lane, &(struct gap){ now_ns(), 0, UNKNOWN, lane->cpu, false, GAP_SIDEBAND_EXPIRED });
	lane_raise_floor(lane, min_u64(end, read));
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
	uint64_t harmed;

	if (!journal_append(&capture->journal, capture->seq + 1, time_ns, records, size))
		return false;
	capture->seq++;
	harmed = journal_compact(&capture->journal, capture->sideband_id);
	for (size_t i = 0; harmed && i < capture->lanes.count; i++)
		expire(capture->lanes.items[i], harmed);
	capture_rouse(capture);
	if (!capture->overwrite)
		waiters_wake(&capture->waiters);
	return true;
}

bool capture_add_sideband(struct capture *capture, const struct buf *records)
{
	GUARD(&capture->lock);
	return !records->failed &&
	       (!records->size || append_to_journal(capture, now_ns(), records->data, records->size));
}

bool capture_add_tasks(struct capture *capture, const struct tasks *now)
{
	struct live_trailer stamp = { .id = capture->sideband_id };
	struct tasks known = { 0 };
	SCOPED_BUF(records);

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

static uint64_t end_time(const struct capture *capture)
{
	vec_each(lane, &capture->lanes)
		if ((*lane)->running)
			return now_ns();
	return capture->stopped_ns;
}

uint64_t capture_end_time(struct capture *capture)
{
	GUARD(&capture->lock);
	return end_time(capture);
}

uint64_t capture_sideband_id(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->sideband_id;
}

static uint64_t retained_bytes(const struct lane *lane)
{
	const struct chunk *previous = NULL;
	uint64_t bytes = 0;

	for (uint64_t position = lane_start(lane); position < lane->published; position++) {
		const struct chunk *chunk = lane_segment(lane, position)->chunk;

		bytes += chunk && chunk != previous ? chunk->capacity : 0;
		previous = chunk;
	}
	return bytes;
}

static bool copy_lane(struct lane *copy, const struct lane *lane)
{
	if (!copy || !vec_reserve(&copy->segments, lane->published - lane_start(lane)))
		return false;
	for (uint64_t position = lane_start(lane); position < lane->published; position++) {
		copy->segments.items[copy->segments.count++] = *lane_segment(lane, position);
		chunk_get(vec_last(&copy->segments)->chunk);
	}
	copy->published = copy->segments.count;
	copy->record_bytes = lane->record_bytes;
	copy->aux_bytes = lane->aux_bytes;
	copy->aux_floor = lane->aux_floor;
	copy->aux_clean = lane->aux_clean;
	copy->stats = lane->stats;
	copy->held = retained_bytes(lane);
	budget_force(copy->held);
	vec_each(gap, &lane->gaps)
		if (!vec_push(&copy->gaps, *gap))
			return false;
	return true;
}

static bool copy_capture(struct capture *copy, const struct capture *capture)
{
	bool whole = journal_copy(&copy->journal, &capture->journal) && copy_lane(copy->common, capture->common);

	copy->seq = capture->seq;
	copy->sealed = true;
	copy->sideband_id = capture->sideband_id;
	copy->tracer = capture->tracer;
	copy->traced_tid = capture->traced_tid;
	copy->stopped_ns = end_time(capture);
	for (; whole && copy->published_events < capture->published_events; copy->published_events++)
		whole = capture_add_event(copy, capture->events.items[copy->published_events]);
	for (size_t i = 0; whole && i < capture->lanes.count; i++) {
		struct lane *lane = lane_new(copy, capture->lanes.items[i]->cpu);

		if (lane)
			copy->lanes.items[copy->lanes.count++] = lane;
		whole = copy_lane(lane, capture->lanes.items[i]);
	}
	return whole;
}

struct capture *capture_freeze(struct capture *capture, uint64_t *needed_bytes)
{
	struct capture *copy;
	uint64_t needed;

	GUARD(&capture->lock);
	needed = journal_bytes(&capture->journal);
	vec_each(lane, &capture->lanes)
		needed += retained_bytes(*lane);
	*needed_bytes += needed;
	copy = *needed_bytes <= budget_room() ? capture_new() : NULL;
	if (copy && copy_capture(copy, capture))
		return copy;
	capture_put(copy);
	return NULL;
}
