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
	uint64_t began_ns; /* of the calls that were open before the trace showed them */
	bool in_calls;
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
	struct call_sink sink;
	struct calls *calls;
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
 * A name is NULL if it is unknown.
 */
static struct track_state *named_state(struct events_stream *events, uint32_t pid, uint32_t tid, const char *comm,
				       const char *leader)
{
	struct map_slot *slot = map_insert(&events->threads, track_of(tid));
	struct track_state *state = slot ? slot->pointer : NULL;
	struct buf *out = &events->stream.text;

	if (slot && !state)
		state = slot->pointer = calloc(1, sizeof(*state));
	out->failed |= !state;
	if (!state)
		return NULL;
	state->pid = pid;
	if (comm && *comm && strcmp(comm, state->comm) != 0) {
		*stpncpy(state->comm, comm, sizeof(state->comm) - 1) = 0;
		add_name(out, "thread_name", pid, track_of(tid), state->comm);
		add_name(out, "process_name", pid, track_of(pid), leader ?: state->comm);
	}
	return state;
}

static struct track_state *state_of(struct events_stream *events, const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct thread *thread = tasks_thread(tasks, tid), *leader = tasks_thread(tasks, pid);

	return named_state(events, pid, tid, thread ? thread->comm : NULL, leader ? leader->comm : NULL);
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
	    selection_has_thread(&events->scope.selection, timeline_tasks(events->timeline), item.stamp.tid) &&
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

/* A call that began before the trace is known only when it ends, so it is one event with a duration. */
static void add_unseen_call(struct buf *out, const struct track_state *state, uint32_t track,
			    const struct callee *callee)
{
	begin_event(out, 'X', callee->symbol ?: "[unknown]", state->pid, track, state->began_ns);
	add_time(out, "dur", state->last_ns - state->began_ns);
	buf_str(out, ",\"cat\":\"call\"}");
}

static void add_call(struct call_sink *sink, const struct call *call)
{
	struct events_stream *events = CONTAINER_OF(sink, struct events_stream, sink);
	const struct call_stack *stack = call->stack;
	struct stamp stamp = stack->stamp;
	const struct thread *leader = tasks_thread(timeline_tasks(events->timeline), stamp.pid);
	struct track_state *state =
		named_state(events, stamp.pid, stamp.tid, stack->comm->symbol, leader ? leader->comm : NULL);
	size_t open = call->unseen ? 0 : call->depth + !call->is_return;
	uint32_t track = track_of(stamp.tid);
	struct buf *out = &events->stream.text;

	if (!state || !scope_covers(&events->scope, stamp.time_ns))
		return;
	state->last_ns = stamp.time_ns == NO_TIME ? events->untimed += 1000 : stamp.time_ns;
	/* Viewers nest slices by their starts, so the outer ones must begin before the first call. */
	if (!state->in_calls)
		state->began_ns =
			min_u64(state->last_ns - 1,
				stack->began_ns == NO_TIME ? UINT64_MAX
							   : max_u64(stack->began_ns, events->scope.selection.from_ns));
	state->in_calls = true;
	close_calls(out, state, track, call->depth);
	if (call->unseen)
		add_unseen_call(out, state, track, call->callee);
	/* This opens several calls at once if the window begins in the middle of them, or a hole has hidden them. */
	for (; state->open_calls < open; state->open_calls++) {
		begin_event(out, 'B', stack->frames.items[state->open_calls + 1].callee->symbol ?: "[unknown]",
			    state->pid, track, state->last_ns);
		buf_str(out, ",\"cat\":\"call\"}");
	}
	if (call->leaves_selection)
		close_calls(out, state, track, 0);
}

static void cut_calls(struct call_sink *sink, const struct call_stack *stack)
{
	struct events_stream *events = CONTAINER_OF(sink, struct events_stream, sink);
	uint32_t track = track_of(stack->stamp.tid);
	struct track_state *state = map_pointer(&events->threads, track);

	if (!state || !state->in_calls)
		return;
	state->in_calls = false;
	state->last_ns = max_u64(state->last_ns, stack->stamp.time_ns);
	close_calls(&events->stream.text, state, track, 0);
	if (stack->frames.items[0].callee)
		add_unseen_call(&events->stream.text, state, track, stack->frames.items[0].callee);
}

static void count_hole(struct call_sink *sink, const struct span *span)
{
	scope_count_hole(&CONTAINER_OF(sink, struct events_stream, sink)->scope, span->stamp.time_ns);
}

static int fill_calls(struct events_stream *events)
{
	if (!events->calls) {
		events->sink = (struct call_sink){ .row = add_call, .cut = cut_calls, .note = count_hole };
		events->calls = select_calls(&events->sink, events->scope.scene, &events->scope.selection,
					     CURSOR_RETAINED, NULL);
	}
	return events->calls ? calls_step(events->calls) : -ENOMEM;
}

static void add_operation(struct events_stream *events)
{
	struct stamp stamp = input_stamp(events->walk.input);
	struct location location;

	/* A thread that is not selected must not even get a track. */
	if (!selection_has_task(&events->scope.selection, stamp.pid, stamp.tid) ||
	    !state_of(events, input_tasks(events->walk.input), stamp.pid, stamp.tid) ||
	    !scope_covers(&events->scope, stamp.time_ns))
		return;
	stamp.time_ns = stamp.time_ns == NO_TIME ? events->untimed += 1000 : stamp.time_ns;
	events->stream.text.failed |= input_locate(events->walk.input, events->walk.operation.ip, &location) < 0;
	add_instant(events, events->scope.decoder->tracer->name, &stamp, &location);
}

static int fill_trace(struct events_stream *events)
{
	int step;

	if (!events->scope.decoder)
		return STEP_END;
	if (events->scope.decoder->knows_calls)
		return fill_calls(events);
	step = trace_walk_next(&events->walk, &events->scope);
	if (step == STEP_ROW)
		add_operation(events);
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

static void add_marks(struct events_stream *events)
{
	struct stream *notices = scene_open_notices(events->scope.scene, NULL);
	struct buf *out = &events->stream.text;

	out->failed |= !notices || stream_fill(notices, SIZE_MAX) == -ENOMEM || !*buf_text(&notices->text);
	for (char *rest = out->failed ? NULL : notices->text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *time = strsep(&line, "\t"), *kind = strsep(&line, "\t");
		uint64_t time_ns;

		if (!line || strcmp(kind, "mark") != 0 || !parse_u64(time, &time_ns) ||
		    !selection_has_time(&events->scope.selection, time_ns))
			continue;
		begin_event(out, 'i', NULL, 0, 0, time_ns);
		/* `notices` has escaped the text as the tables do, so only JSON's own two characters remain. */
		for (buf_str(out, ",\"name\":\""); *line; line++) {
			if (*line == '"' || *line == '\\')
				buf_char(out, '\\');
			buf_char(out, *line);
		}
		buf_str(out, "\",\"cat\":\"mark\",\"s\":\"g\"}");
	}
	stream_free(notices);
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
	add_marks(events);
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
	calls_free(events->calls);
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
