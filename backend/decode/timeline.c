#include "backend/decode/timeline_state.h"

#include "backend/base/heap.h"
#include "backend/decode/sample_filter.h"

/*
 * Once this much is waiting to be sorted, records are returned even if an earlier one may still come, so that memory
 * stays bounded. Only a file without FINISHED_ROUND records comes near it.
 */
#define MAX_WAITING_BYTES (512 * MIB)

struct entry_time {
	uint64_t time_ns;
	uint32_t offset;
	uint32_t event; /* its index, or NO_EVENT */
};

#define NO_EVENT UINT32_MAX

/* One segment's wanted records, sorted. */
struct run {
	struct segment segment;
	size_t next;
	VEC(struct entry_time) entries;
};

int timeline_init(struct timeline *timeline, struct cursor *cursor, const struct selection *selection,
		  enum timeline_use use)
{
	*timeline = (struct timeline){
		.cursor = cursor, .selection = *selection, .use = use, .running_pid = NO_PID, .running_tid = NO_PID
	};
	if (!cursor)
		return -ENOMEM;
	timeline->capture = cursor_capture(cursor);
	cursor_skip_samples(cursor, use != TIMELINE_SAMPLES);
	if (capture_recording(timeline->capture) && use == TIMELINE_TRACE &&
	    !(timeline->aux_cursor = cursor_open(timeline->capture, selection->cpu, CURSOR_RAW, NULL)))
		return -ENOMEM;
	return 0;
}

static void run_free(struct run *run)
{
	if (!run)
		return;
	segment_fini(&run->segment);
	vec_fini(&run->entries);
	free(run);
}

void timeline_fini(struct timeline *timeline)
{
	vec_each(run, &timeline->heap)
		run_free(*run);
	run_free(timeline->spent);
	sample_filter_free(timeline->filter);
	vec_fini(&timeline->heap);
	vec_fini(&timeline->events);
	tasks_fini(&timeline->tasks);
	cursor_close(timeline->cursor);
	cursor_close(timeline->aux_cursor);
}

struct timeline *timeline_new(struct cursor *cursor, const struct selection *selection, enum timeline_use use)
{
	struct timeline *timeline = malloc(sizeof(*timeline));

	if (!timeline) {
		cursor_close(cursor);
		return NULL;
	}
	if (!timeline_init(timeline, cursor, selection, use))
		return timeline;
	timeline_free(timeline);
	return NULL;
}

void timeline_free(struct timeline *timeline)
{
	if (timeline)
		timeline_fini(timeline);
	free(timeline);
}

struct capture *timeline_capture(const struct timeline *timeline)
{
	return timeline->capture;
}

const struct tasks *timeline_tasks(const struct timeline *timeline)
{
	return &timeline->tasks;
}

size_t timeline_event_count(const struct timeline *timeline)
{
	return timeline->events.count;
}

static uint64_t run_time(const struct run *run)
{
	return run->entries.items[run->next].time_ns;
}

static bool run_before(const struct run *a, const struct run *b)
{
	return run_time(a) != run_time(b) ? run_time(a) < run_time(b) : a->segment.seq < b->segment.seq;
}

static bool heap_add(struct timeline *timeline, struct run *run)
{
	if (!vec_push(&timeline->heap, run))
		return false;
	heap_added(timeline->heap.items, timeline->heap.count, run_before);
	timeline->waiting_bytes += run->segment.size;
	return true;
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry_time *left = a, *right = b;

	return left->time_ns != right->time_ns ? compare_u64(left->time_ns, right->time_ns)
					       : compare_u64(left->offset, right->offset);
}

static uint32_t event_of(const struct timeline *timeline, const uint8_t *record)
{
	uint64_t id, index = 0;

	if (timeline->events.count > 1 && record_event_id(&timeline->events.items[0]->attr.pe, record, &id))
		index = capture_event_index(timeline->capture, id);
	return index < timeline->events.count ? (uint32_t)index : NO_EVENT;
}

static struct stamp stamp_of(const struct timeline *timeline, const uint8_t *record, uint32_t event, bool *valid)
{
	struct stamp stamp = { NO_TIME, NO_PID, NO_PID, NO_CPU };

	*valid = event != NO_EVENT && record_stamp(&timeline->events.items[event]->attr.pe, record, &stamp);
	return stamp;
}

/* A recording's segments mix all CPUs. */
static bool concerns(const struct timeline *timeline, const uint8_t *record, const struct stamp *stamp)
{
	return timeline->selection.cpu == ALL_CPUS || !capture_recording(timeline->capture) ||
	       record_is_sideband(record_header(record).type) ||
	       capture_lane_of(timeline->capture, stamp) == timeline->selection.cpu;
}

static bool list_entries(const struct timeline *timeline, struct run *run)
{
	uint64_t previous = 0;
	bool sorted = true, valid;

	record_each(record, run->segment.data, run->segment.size) {
		uint32_t type = record_header(record).type, event;
		struct stamp stamp;

		if (type >= RECORD_ATTR || (type == PERF_RECORD_SAMPLE && timeline->use != TIMELINE_SAMPLES))
			continue;
		event = event_of(timeline, record);
		stamp = stamp_of(timeline, record, event, &valid);
		if (valid && !concerns(timeline, record, &stamp))
			continue;
		/* A record without a timestamp keeps its place after the previous record. */
		stamp.time_ns = stamp.time_ns == NO_TIME ? previous : stamp.time_ns;
		sorted &= stamp.time_ns >= previous;
		previous = stamp.time_ns;
		if (!vec_push(&run->entries,
			      (struct entry_time){ previous, (uint32_t)(record - run->segment.data), event }))
			return false;
	}
	if (!sorted)
		vec_sort(&run->entries, compare_entries);
	return true;
}

static int add_run(struct timeline *timeline, struct segment *segment)
{
	struct run *run = calloc(1, sizeof(*run));
	bool listed;

	if (!run)
		return -ENOMEM;
	run->segment = *segment;
	segment->chunk = NULL;
	listed = list_entries(timeline, run);
	if (listed && run->entries.count && heap_add(timeline, run))
		return 1;
	listed &= !run->entries.count;
	run_free(run);
	return listed ? 1 : -ENOMEM;
}

static int absorb(struct timeline *timeline, struct segment *segment)
{
	switch (segment->kind) {
	case SEGMENT_RECORDS:
	case SEGMENT_SIDEBAND:
		return add_run(timeline, segment);
	case SEGMENT_EVENTS:
		for (size_t i = 0; i < segment->count; i++)
			if (!vec_push(&timeline->events, capture_event(timeline->capture, segment->offset + i)))
				return -ENOMEM;
		return 1;
	case SEGMENT_TICK:
		timeline->horizon_ns = max_u64(timeline->horizon_ns, segment->time_ns);
		return 1;
	case SEGMENT_OVERRUN:
		timeline->overrun = *segment;
		return 1;
	default:
		return 1;
	}
}

/* Reads one segment from the cursor. If `aux` is set, AUX bytes and overruns are returned there instead. */
static int pull(struct timeline *timeline, struct segment *aux)
{
	struct segment segment;
	int result = cursor_next(timeline->cursor, &segment);

	timeline->ended = !result;
	if (result <= 0)
		return result;
	if (aux && (segment.kind == SEGMENT_AUX || segment.kind == SEGMENT_OVERRUN)) {
		*aux = segment;
		return 1;
	}
	result = absorb(timeline, &segment);
	segment_fini(&segment);
	return result;
}

static void follow_switch(struct timeline *timeline, const struct item *item)
{
	uint32_t type = item->header.type;
	bool names_task = item->header.size >= sizeof(struct comm_record),
	     out = item->header.misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (names_task && (type == PERF_RECORD_ITRACE_START || (type == PERF_RECORD_SWITCH_CPU_WIDE && out))) {
		timeline->running_pid = load_u32(item->record + offsetof(struct comm_record, pid));
		timeline->running_tid = load_u32(item->record + offsetof(struct comm_record, tid));
	} else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		timeline->running_pid = out ? NO_PID : item->stamp.pid;
		timeline->running_tid = out ? NO_PID : item->stamp.tid;
	}
}

static int take(struct timeline *timeline, struct item *item)
{
	struct run *run = timeline->heap.items[0];
	const struct entry_time *entry = &run->entries.items[run->next++];
	bool valid;

	item->record = run->segment.data + entry->offset;
	item->header = record_header(item->record);
	item->stamp = stamp_of(timeline, item->record, entry->event, &valid);
	item->event = entry->event == NO_EVENT ? NULL : timeline->events.items[entry->event];
	item->event_index = entry->event;
	item->kind = valid || record_is_sideband(item->header.type) ? ITEM_RECORD : ITEM_MALFORMED;
	timeline->tasks.sample_ns = item->header.type == PERF_RECORD_SAMPLE ? entry->time_ns : 0;
	if (item->header.type != PERF_RECORD_SAMPLE && item->kind == ITEM_RECORD) {
		tasks_apply(&timeline->tasks, item->record,
			    item->stamp.time_ns ? item->stamp.time_ns : run->segment.time_ns);
		follow_switch(timeline, item);
	}
	if (run->next == run->entries.count) {
		run_free(timeline->spent);
		timeline->spent = run;
		timeline->waiting_bytes -= run->segment.size;
		timeline->heap.items[0] = timeline->heap.items[--timeline->heap.count];
	}
	heap_first_changed(timeline->heap.items, timeline->heap.count, run_before);
	return timeline->tasks.failed ? -ENOMEM : 1;
}

static bool can_take(const struct timeline *timeline)
{
	return timeline->heap.count && (run_time(timeline->heap.items[0]) <= timeline->horizon_ns || timeline->ended ||
					timeline->waiting_bytes > MAX_WAITING_BYTES);
}

static int next_item(struct timeline *timeline, struct item *item)
{
	while (!can_take(timeline)) {
		int result = timeline->ended ? 0 : pull(timeline, NULL);

		if (timeline->overrun.kind == SEGMENT_OVERRUN) {
			*item = (struct item){ .kind = ITEM_OVERRUN, .missed = timeline->overrun.count };
			item->stamp =
				(struct stamp){ timeline->overrun.time_ns, NO_PID, NO_PID, timeline->overrun.cpu };
			timeline->overrun = (struct segment){ 0 };
			return 1;
		}
		if (result < 0 || (!result && !timeline->heap.count))
			return result;
	}
	return take(timeline, item);
}

/* Returns 1, 0 or -ENOMEM. */
static int select_sample(struct timeline *timeline, struct item *item)
{
	const struct selection *selection = &timeline->selection;
	int result = selection_has_row(selection, &item->stamp) &&
		     selection_has_thread(selection, &timeline->tasks, item->stamp.tid);
	bool has_event = result && selection_has_event(selection, item->event);

	if (selection->to_ns && item->stamp.time_ns > selection->to_ns && item->stamp.cpu >= 0 &&
	    item->stamp.cpu < MAX_CPUS)
		cpuset_put(&timeline->past_end, item->stamp.cpu, true);
	if (result && selection_names_symbols(selection) &&
	    (has_event || item->event->attr.pe.sample_type & PERF_SAMPLE_READ))
		result = sample_filter_passes(&timeline->filter, timeline, selection, item);
	item->of_other_event = result > 0 && !has_event;
	return result > 0 ? has_event : result;
}

/* A loss is reported only after it, so a report from past the selected time may still be about that time. */
static bool may_tell_of_loss(const struct timeline *timeline, const struct item *item)
{
	bool is_loss = item->kind == ITEM_OVERRUN || item->header.type == PERF_RECORD_LOST ||
		       item->header.type == PERF_RECORD_LOST_SAMPLES;

	return is_loss && item->stamp.time_ns >= timeline->selection.from_ns &&
	       !cpuset_has(&timeline->past_end, item->stamp.cpu);
}

/* Returns 1, 0 or -ENOMEM. Sideband is always selected, since later records need it for their names. */
static int select_item(struct timeline *timeline, struct item *item)
{
	item->of_other_event = false;
	if (item->kind == ITEM_RECORD && record_is_sideband(item->header.type))
		return 1;
	if (item->kind == ITEM_RECORD && item->header.type == PERF_RECORD_SAMPLE)
		return select_sample(timeline, item);
	return selection_has_time(&timeline->selection, item->stamp.time_ns) || may_tell_of_loss(timeline, item);
}

int timeline_next(struct timeline *timeline, struct item *item)
{
	int result = next_item(timeline, item);

	if (result <= 0)
		return result;
	result = select_item(timeline, item);
	if (!result)
		item->kind = ITEM_UNSELECTED;
	return result < 0 ? result : 1;
}

int timeline_next_aux(struct timeline *timeline, struct segment *segment)
{
	struct item unused;
	int result = 1;

	if (timeline->aux_cursor)
		return cursor_next(timeline->aux_cursor, segment);
	for (*segment = (struct segment){ 0 }; result > 0 && segment->kind == SEGMENT_RECORDS;)
		result =
			timeline->waiting_bytes > MAX_WAITING_BYTES ? take(timeline, &unused) : pull(timeline, segment);
	return result;
}

int timeline_peek_time(struct timeline *timeline, uint64_t *time_ns)
{
	/* A live capture publishes nothing before the records that explain it. A file has to be read ahead. */
	while (timeline->aux_cursor && !timeline->ended && !can_take(timeline)) {
		int result = pull(timeline, NULL);

		if (result < 0)
			return result;
	}
	*time_ns = timeline->heap.count ? run_time(timeline->heap.items[0]) : UINT64_MAX;
	return 0;
}

int timeline_next_until(struct timeline *timeline, uint64_t time_ns, struct item *item)
{
	uint64_t next;
	int result = timeline_peek_time(timeline, &next);

	return result || !timeline->heap.count || next > time_ns ? result : take(timeline, item);
}
