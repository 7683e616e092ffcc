/* timeline.json, in the Trace Event format. The format needs no order, so each kind of event comes in its turn. */
#include "backend/summary/trace_walk.h"
#include "summary.h"

#include <inttypes.h>

#define ITEMS_PER_FILL 512
/* Context switches get a track of their own beside the thread's, since calls stay open across them. */
#define SCHEDULE_TRACK ((uint64_t)1 << 24)

/* A thread's open slices. */
struct track_state {
	uint32_t pid;
	uint64_t open_calls, last_ns;
	uint64_t running_since_ns;
	char comm[16];
	bool schedule_named;
};

struct events_stream {
	struct stream stream;
	struct scope scope;
	enum { RECORDS, TRACE, REST } stage;
	struct timeline *timeline;
	struct symbols *symbols;
	struct trace_walk walk;
	struct map threads; /* from a tid to its struct track_state */
	uint64_t untimed;   /* stands in for the time of a trace that has none */
};

/* Adds a string that holds a raw name as the tables write it. */
static void buf_json(struct buf *out, const char *name)
{
	size_t start = out->size + 1, special = 0;
	char *room;

	buf_char(out, '"');
	buf_escaped(out, name, strlen(name), "");
	for (size_t i = start; i < out->size; i++)
		special += out->data[i] == '"' || out->data[i] == '\\';
	room = buf_room(out, special);
	if (!room)
		return;
	out->size += special;
	/* From the end, so that each byte moves once. */
	for (char *from = room - 1; special; from--) {
		from[special] = *from;
		if (*from == '"' || *from == '\\')
			from[--special] = '\\';
	}
	buf_char(out, '"');
}

static void add_time(struct buf *out, const char *key, uint64_t ns)
{
	buf_printf(out, ",\"%s\":%" PRIu64 ".%03u", key, ns / 1000, (unsigned)(ns % 1000));
}

/* The caller closes it. */
static void begin_event(struct buf *out, char phase, const char *name, uint32_t pid, uint64_t track, uint64_t time_ns)
{
	buf_printf(out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%" PRIu64, phase, pid == NO_PID ? 0 : pid, track);
	add_time(out, "ts", time_ns);
	if (name) {
		buf_str(out, ",\"name\":");
		buf_json(out, name);
	}
}

static void add_name(struct buf *out, const char *kind, uint32_t pid, uint64_t track, const char *name)
{
	begin_event(out, 'M', kind, pid, track, 0);
	buf_str(out, ",\"args\":{\"name\":");
	buf_json(out, name);
	buf_str(out, "}}");
}

static uint32_t track_of(uint32_t tid)
{
	return tid == NO_PID ? 0 : tid;
}

/*
 * Finds or adds a thread's state. Whenever the thread's name has changed, also writes the events that name its track.
 */
static struct track_state *state_of(struct events_stream *events, const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct map_slot *slot = map_insert(&events->threads, track_of(tid));
	const struct thread *thread = tasks_thread(tasks, tid), *leader = tasks_thread(tasks, pid);
	struct track_state *state = slot ? slot->pointer : NULL;
	struct buf *out = &events->stream.text;

	if (slot && !state)
		state = slot->pointer = calloc(1, sizeof(*state));
	out->failed |= !state;
	if (!state)
		return NULL;
	state->pid = pid;
	if (thread && thread->comm[0] && strcmp(thread->comm, state->comm) != 0) {
		memcpy(state->comm, thread->comm, sizeof(state->comm));
		add_name(out, "thread_name", pid, track_of(tid), state->comm);
		add_name(out, "process_name", pid, track_of(pid), leader ? leader->comm : state->comm);
	}
	return state;
}

static void add_instant(struct events_stream *events, const char *name, const struct stamp *stamp,
			const struct location *location)
{
	struct buf *out = &events->stream.text;

	begin_event(out, 'i', name, stamp->pid, track_of(stamp->tid), stamp->time_ns);
	buf_str(out, ",\"cat\":\"sample\",\"s\":\"t\",\"args\":{\"symbol\":");
	buf_json(out, location->symbol ? location->symbol : "");
	buf_str(out, ",\"dso\":");
	buf_json(out, location->dso ? location->dso : "");
	if (stamp->cpu != NO_CPU)
		buf_printf(out, ",\"cpu\":%d", stamp->cpu);
	buf_str(out, "}}");
}

static void add_sample(struct events_stream *events, const struct item *item)
{
	struct location location = { 0 };
	struct sample sample;

	if (sample_parse(&item->event->attr.pe, item->record, &sample) && sample.has_ip)
		events->stream.text.failed |= symbols_lookup(events->symbols, timeline_tasks(events->timeline),
							     item->stamp.pid, sample.ip, &location) < 0;
	state_of(events, timeline_tasks(events->timeline), item->stamp.pid, item->stamp.tid);
	add_instant(events, item->event->name, &item->stamp, &location);
}

static void add_switch(struct events_stream *events, const struct item *item)
{
	const struct stamp *stamp = &item->stamp;
	struct track_state *state = state_of(events, timeline_tasks(events->timeline), stamp->pid, stamp->tid);
	struct buf *out = &events->stream.text;
	uint64_t since = state ? state->running_since_ns : 0;

	if (!state)
		return;
	state->running_since_ns = item->header.misc & PERF_RECORD_MISC_SWITCH_OUT ? 0 : stamp->time_ns;
	if (!since || state->running_since_ns)
		return;
	if (!state->schedule_named)
		add_name(out, "thread_name", stamp->pid, SCHEDULE_TRACK + stamp->tid, state->comm);
	state->schedule_named = true;
	begin_event(out, 'X', "running", stamp->pid, SCHEDULE_TRACK + stamp->tid, since);
	add_time(out, "dur", stamp->time_ns - since);
	buf_printf(out, ",\"cat\":\"switch\",\"args\":{\"cpu\":%d}}", stamp->cpu);
}

static int fill_records(struct events_stream *events)
{
	struct item item;
	int result = timeline_next(events->timeline, &item);
	bool is_switch = result > 0 && item.kind == ITEM_RECORD && item.stamp.tid && item.stamp.tid != NO_PID &&
			 (item.header.type == PERF_RECORD_SWITCH || item.header.type == PERF_RECORD_SWITCH_CPU_WIDE);

	if (result > 0 && (scope_takes(&events->scope, &item) || is_switch) &&
	    scope_covers_row(&events->scope, &item.stamp))
		(is_switch ? add_switch : add_sample)(events, &item);
	return result;
}

static void close_calls(struct buf *out, struct track_state *state, uint32_t track, uint64_t depth)
{
	for (; state->open_calls > depth; state->open_calls--) {
		begin_event(out, 'E', NULL, state->pid, track, state->last_ns);
		buf_char(out, '}');
	}
}

static void add_call(struct events_stream *events, struct track_state *state, uint64_t time_ns)
{
	const struct call *call = &events->walk.call;
	uint32_t track = track_of(input_stamp(events->walk.input).tid);
	struct buf *out = &events->stream.text;
	struct location location;

	state->last_ns = time_ns;
	close_calls(out, state, track, call->stack->frames.count - !call->is_return);
	/* This opens several calls at once if the window begins in the middle of them. */
	for (; state->open_calls < call->stack->frames.count; state->open_calls++) {
		events->stream.text.failed |=
			input_locate(events->walk.input, call->stack->frames.items[state->open_calls].entry,
				     &location) < 0;
		begin_event(out, 'B', location.symbol ? location.symbol : "[unknown]", state->pid, track, time_ns);
		buf_str(out, ",\"cat\":\"call\"}");
	}
}

static void add_trace_row(struct events_stream *events)
{
	struct stamp stamp = input_stamp(events->walk.input);
	struct track_state *state;
	struct location location;

	/* A thread that is not selected must not even get a track. */
	if (!selection_has_task(&events->scope.selection, stamp.pid, stamp.tid))
		return;
	state = state_of(events, input_tasks(events->walk.input), stamp.pid, stamp.tid);
	if (!state || !scope_covers(&events->scope, stamp.time_ns))
		return;
	stamp.time_ns = stamp.time_ns == NO_TIME ? events->untimed += 1000 : stamp.time_ns;
	if (events->scope.decoder->knows_calls) {
		add_call(events, state, stamp.time_ns);
	} else {
		events->stream.text.failed |=
			input_locate(events->walk.input, events->walk.operation.ip, &location) < 0;
		add_instant(events, events->scope.decoder->tracer->name, &stamp, &location);
	}
}

static int fill_trace(struct events_stream *events)
{
	int step = events->scope.decoder ? trace_walk_next(&events->walk, &events->scope) : STEP_END;

	if (step == STEP_ROW)
		add_trace_row(events);
	if (step == STEP_NOTE)
		map_each(slot, &events->threads)
			if (slot->pointer)
				close_calls(&events->stream.text, slot->pointer, (uint32_t)slot->key, 0);
	return step;
}

static void add_counters(struct events_stream *events)
{
	struct stream *intervals = scene_open_intervals(events->scope.scene, NULL);
	struct buf *out = &events->stream.text;
	SCOPED_BUF(name);

	/* One fill gives all that the log now holds, after its header. */
	out->failed |= !intervals || stream_fill(intervals, SIZE_MAX) == -ENOMEM || !*buf_text(&intervals->text);
	for (char *rest = out->failed ? NULL : intervals->text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *time = take_word(&line), *cpu = take_word(&line), *event = take_word(&line),
			   *delta = take_word(&line);
		uint64_t time_ns;

		if (!parse_u64(time, &time_ns) || !strcmp(delta, "-") || !scope_covers(&events->scope, time_ns))
			continue;
		name.size = 0;
		buf_printf(&name, "%s cpu%s", event, cpu);
		begin_event(out, 'C', buf_text(&name), 0, 0, time_ns);
		buf_printf(out, ",\"args\":{\"delta\":%s}}", delta);
	}
	stream_free(intervals);
}

static void add_gaps(struct events_stream *events)
{
	struct buf *out = &events->stream.text;
	gap_list gaps = { 0 };

	out->failed |= capture_gaps(events->scope.capture, ALL_CPUS, &gaps) < 0;
	vec_each(gap, &gaps) {
		if (gap->time_ns < events->scope.selection.from_ns || gap->cause == GAP_OVERRUN)
			continue;
		begin_event(out, 'i', "gap", 0, 0, gap->time_ns == UNKNOWN ? events->scope.last_ns : gap->time_ns);
		buf_printf(out, ",\"cat\":\"gap\",\"s\":\"g\",\"args\":{\"cause\":\"%s\",\"cpu\":%d",
			   gap_cause_name(gap->cause), gap->cpu);
		if (gap->size != UNKNOWN)
			buf_printf(out, ",\"size\":%" PRIu64, gap->size);
		buf_str(out, "}}");
	}
	vec_fini(&gaps);
}

static void add_rest(struct events_stream *events)
{
	struct buf *out = &events->stream.text;
	SCOPED_BUF(description);

	add_counters(events);
	add_gaps(events);
	if (events->threads.count || events->scope.last_ns)
		scope_describe(&events->scope, &description);
	else
		buf_str(&description, scope_advice(&events->scope));
	buf_str(&description, events->untimed ? "; the trace has no times, so each step is drawn as 1 us" : "");
	buf_str(out, "\n],\n\"otherData\":{\"description\":");
	buf_json(out, buf_text(&description));
	buf_str(out, "}}\n");
}

static int events_fill(struct stream *stream, size_t wanted)
{
	struct events_stream *events = CONTAINER_OF(stream, struct events_stream, stream);
	int result = 1;

	(void)wanted;
	if (events->stage == REST) {
		add_rest(events);
		return 0;
	}
	for (int i = 0; i < ITEMS_PER_FILL && result == 1; i++)
		result = (events->stage == RECORDS ? fill_records : fill_trace)(events);
	events->stage += !result;
	return result < 0 ? result : 1;
}

static void events_close(struct stream *stream)
{
	struct events_stream *events = CONTAINER_OF(stream, struct events_stream, stream);

	map_each(slot, &events->threads)
		free(slot->pointer);
	map_fini(&events->threads);
	trace_walk_fini(&events->walk);
	symbols_free(events->symbols);
	timeline_free(events->timeline);
	scope_fini(&events->scope);
	free(events);
}

struct stream *trace_events_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct events_stream *events = calloc(1, sizeof(*events));
	struct selection every_event;

	(void)wake;
	if (!events)
		return NULL;
	events->stream = (struct stream){ .fill = events_fill, .close = events_close, .heavy = true };
	scope_init(&events->scope, scene, selection);
	events->scope.shows_trace = true;
	every_event = events->scope.selection;
	every_event.event = selection->event;
	/* Each later event begins with its comma. */
	buf_str(&events->stream.text,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_name\",\"args\":{\"name\":\"CPUs\"}}");
	if (!select_timeline(&events->timeline, scene, &every_event, TIMELINE_SAMPLES, CURSOR_RETAINED, NULL) &&
	    (events->symbols = symbols_new(timeline_capture(events->timeline))))
		return &events->stream;
	stream_free(&events->stream);
	return NULL;
}
