/* Samples and context switches in timeline.json. */
#include "backend/decode/fields.h"
#include "backend/decode/stack.h"
#include "backend/recording/recording.h"
#include "backend/summary/chart_activity.h"
#include "backend/summary/profile.h"

#define RECORDS_PER_STEP 256
/* How long a sample is drawn if its period says nothing about time. */
#define USUAL_WIDTH_NS NS_PER_MS

struct records_part {
	struct chart_part part;
	struct chart *chart;
	struct timeline *timeline;
	struct stack_source source;
	struct selection profiled; /* of the event whose stacks are drawn, once there is one */
	const struct declared_event *off_cpu;
	struct waits *waits;
	struct map activities;     /* by thread_key */
	struct map fields;         /* by the event's index */
	uint64_t lost_ns, last_ns; /* the times of the latest loss, and of the latest record */
	bool aside;
	struct stack stack;
	struct buf names, text; /* of the sample at hand */
};

static struct activity *activity_of(struct records_part *records, const struct stamp *stamp)
{
	struct activity *activity = map_pointer(&records->activities, thread_key(stamp));

	if (!is_one_thread(stamp) || stamp->time_ns == NO_TIME)
		return NULL;
	if (!activity && (activity = map_add_zeroed(&records->activities, thread_key(stamp), sizeof(*activity))))
		activity->track = chart_track(records->chart, stamp, records->aside ? "activity" : NULL);
	records->chart->out->failed |= !activity;
	return activity && activity->track ? activity : NULL;
}

/* Appends the stack's names to `names`, and leaves in `text` the stack as `samples` has it. */
static void name_stack(struct records_part *records, const struct item *item, const struct sample *sample)
{
	struct stack *stack = &records->stack;
	bool failed = stack_walk(stack, &records->source, &item->event->attr.pe, sample) < 0;
	bool recorded = stack->count;

	if (!recorded && sample->has_ip)
		stack_push(stack, sample->ip, false);
	records->text.size = 0;
	for (size_t i = stack->count; i-- > 0 && !failed;) {
		struct location location;

		failed = frame_locate(&records->source, item->stamp.pid, &stack->frames[i], &location) < 0;
		if (failed)
			break;
		profile_name_location(&location, &records->names);
		buf_char(&records->names, 0);
		if (!recorded)
			continue;
		if (location.symbol)
			buf_escaped(&records->text, location.symbol, strlen(location.symbol), ";");
		else
			buf_hex(&records->text, stack->frames[i].address);
		buf_fill(&records->text, ';', i > 0);
	}
	records->chart->out->failed |= failed || records->names.failed || records->text.failed;
}

static const struct fields *fields_of(struct records_part *records, const struct item *item)
{
	const struct recording *recording = capture_recording(records->chart->scope.capture);
	struct fields *fields = map_pointer(&records->fields, item->event_index);

	if (fields)
		return fields;
	fields = map_add_zeroed(&records->fields, item->event_index, sizeof(*fields));
	records->chart->out->failed |=
		!fields ||
		fields_init(fields, &item->event->format,
			    recording ? recording_is_big_endian(recording) : __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
			    recording ? recording_long_bytes(recording) : sizeof(long)) < 0;
	return fields;
}

/* The values are strings, since JSON's readers round a number of 64 bits. */
static void add_fields(struct records_part *records, const struct item *item, const struct sample *sample)
{
	const struct fields *fields = sample->raw ? fields_of(records, item) : NULL;
	struct buf *out = records->chart->out;
	const char *before = ",\"fields\":{";

	if (!fields || !fields->list.count)
		return;
	records->text.size = 0;
	fields_print(fields, sample->raw, sample->raw_size, &records->text);
	buf_text(&records->text);
	out->failed |= records->text.failed;
	for (char *rest = out->failed ? NULL : records->text.data, *value; (value = strsep(&rest, " ")); before = ",") {
		const char *name = strsep(&value, "=");

		buf_str(out, before);
		json_text(out, name, strlen(name));
		buf_char(out, ':');
		json_text(out, value ?: "", strlen(value ?: ""));
	}
	buf_char(out, '}');
}

static void add_marker(struct records_part *records, const struct item *item, const struct sample *sample)
{
	struct buf *out = records->chart->out;
	struct location location = { 0 };

	if (sample->has_ip)
		out->failed |= symbols_lookup(records->source.symbols, records->source.tasks, item->stamp.pid,
					      sample->ip, &location) < 0;
	chart_sample(records->chart, item->event->name, &item->stamp, &location);
	buf_str(out, ",\"period\":");
	buf_decimal(out, sample->period);
	if (records->text.size) {
		buf_str(out, ",\"stack\":");
		json_text(out, records->text.data, records->text.size);
	}
	add_fields(records, item, sample);
	buf_str(out, "}}");
}

/* The time that a sample stands for, or 0 if it is one occurrence of something, as a tracepoint's is. */
static uint64_t width_of(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT ||
	    attr->sample_period <= !attr->freq || attr_is_off_cpu(attr))
		return 0;
	if (attr->freq)
		return NS_PER_S / attr->sample_freq;
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK)
		return min_u64(attr->sample_period, NS_PER_S);
	return USUAL_WIDTH_NS;
}

static void add_stack(struct records_part *records, const struct item *item)
{
	uint64_t width_ns = width_of(&item->event->attr.pe);
	struct activity *activity;

	if (!width_ns || !selection_has_event(&records->profiled, item->event))
		return;
	records->profiled.event = records->profiled.event ?: item->event;
	activity = activity_of(records, &item->stamp);
	if (activity && !records->chart->out->failed)
		activity_sample(records->chart, activity, records->names.data, records->stack.count,
				item->stamp.time_ns, width_ns);
}

static bool is_wait(const struct records_part *records, const struct item *item)
{
	return records->waits && item->event == records->off_cpu;
}

/* When the thread ran again, or 0 if that is unknown. */
static uint64_t end_of_wait(struct records_part *records, const struct item *item)
{
	uint64_t length_ns;
	enum wait_outcome outcome = waits_find(records->waits, &item->stamp, &length_ns);

	records->chart->scope.unsure_waits += outcome == WAIT_UNSURE && item->kind == ITEM_RECORD;
	return outcome == WAIT_TIMED ? item->stamp.time_ns + length_ns : 0;
}

/* A sample that is not selected is of use only if it begins a wait that lasts into the selected time. */
static void add_sample(struct records_part *records, const struct item *item)
{
	struct chart *chart = records->chart;
	uint64_t woken_ns = is_wait(records, item) ? end_of_wait(records, item) : 0;
	bool selected = item->kind == ITEM_RECORD && scope_covers(&chart->scope, item->stamp.time_ns);
	struct activity *activity;
	struct sample sample;

	if (!selected && (woken_ns <= chart->asked.from_ns || item->stamp.time_ns >= chart->asked.from_ns ||
			  selection_names_symbols(&chart->asked)))
		return;
	if (!sample_parse(&item->event->attr.pe, item->record, &sample)) {
		chart->scope.errors++;
		return;
	}
	sample.stamp = item->stamp;
	chart_name_thread(chart, chart->tasks, &item->stamp, NULL);
	records->names.size = 0;
	if (woken_ns)
		buf_add(&records->names, "off-cpu", sizeof("off-cpu"));
	name_stack(records, item, &sample);
	if (selected)
		add_marker(records, item, &sample);
	if (!woken_ns)
		add_stack(records, item);
	else if ((activity = activity_of(records, &item->stamp)) && !chart->out->failed)
		activity_wait(chart, activity, records->names.data, records->stack.count + 1, item->stamp.time_ns,
			      woken_ns);
}

static void switch_thread(struct records_part *records, struct activity *activity, const struct stamp *stamp, bool out)
{
	/* The thread may have left its CPU and come back in the records that are missing. */
	if (activity->running_since_ns <= records->lost_ns)
		activity->running_since_ns = 0;
	if (selection_has_time(&records->chart->asked, stamp->time_ns) ||
	    (out && activity->running_since_ns && activity->running_since_ns < records->chart->asked.to_ns &&
	     stamp->time_ns > records->chart->asked.from_ns))
		chart_name_thread(records->chart, records->source.tasks, stamp, NULL);
	activity_switch(records->chart, activity, stamp, out);
}

static void add_item(struct records_part *records, const struct item *item)
{
	const struct selection *asked = &records->chart->asked;
	const struct stamp *stamp = &item->stamp;
	uint32_t type = item->header.type;
	struct activity *activity;

	scope_takes(&records->chart->scope, item);
	if (item->kind == ITEM_MALFORMED)
		return;
	records->last_ns = max_u64(records->last_ns, stamp->time_ns);
	if (item->kind == ITEM_OVERRUN || type == PERF_RECORD_LOST) {
		records->lost_ns = records->last_ns;
		return;
	}
	if (!selection_has_task(asked, stamp->pid, stamp->tid) || !selection_has_cpu(asked, stamp->cpu) ||
	    !selection_has_thread(asked, records->source.tasks, stamp->tid))
		return;
	if (type == PERF_RECORD_SAMPLE)
		add_sample(records, item);
	else if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) &&
		 (activity = activity_of(records, stamp)))
		switch_thread(records, activity, stamp, item->header.misc & PERF_RECORD_MISC_SWITCH_OUT);
}

static int step(struct chart_part *part)
{
	struct records_part *records = CONTAINER_OF(part, struct records_part, part);
	int result = records->waits ? waits_step(records->waits) : 0;
	struct item item;

	if (result)
		return result;
	for (int i = 0; i < RECORDS_PER_STEP && (result = timeline_next(records->timeline, &item)) > 0; i++)
		add_item(records, &item);
	if (!result)
		map_each(slot, &records->activities)
			activity_end(records->chart, slot->pointer, UINT64_MAX);
	return result;
}

static void part_free(struct chart_part *part)
{
	struct records_part *records = CONTAINER_OF(part, struct records_part, part);

	map_each(slot, &records->activities) {
		activity_fini(slot->pointer);
		free(slot->pointer);
	}
	map_each(slot, &records->fields) {
		fields_fini(slot->pointer);
		free(slot->pointer);
	}
	map_fini(&records->activities);
	map_fini(&records->fields);
	buf_fini(&records->names);
	buf_fini(&records->text);
	waits_free(records->waits);
	symbols_free(records->source.symbols);
	timeline_free(records->timeline);
	free(records);
}

static const struct declared_event *find_off_cpu(const struct chart *chart)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(chart->scope.capture, i)); i++)
		if (attr_is_off_cpu(&event->attr.pe) && selection_has_event(&chart->asked, event))
			break;
	return event;
}

struct chart_part *chart_records(struct chart *chart, bool aside)
{
	struct records_part *records = calloc(1, sizeof(*records));
	const struct declared_event *summarised = chart->scope.selection.event;
	struct scene *scene = chart->scope.scene;

	chart->out->failed |= !records;
	if (!records)
		return NULL;
	records->part = (struct chart_part){ step, part_free };
	records->chart = chart;
	records->aside = aside;
	records->off_cpu = find_off_cpu(chart);
	/* If the other summaries' event has no stacks to draw, it falls to the first sample that has. */
	records->profiled.event = summarised && width_of(&summarised->attr.pe) ? summarised : NULL;
	if (select_timeline(&records->timeline, scene, &chart->asked, TIMELINE_SAMPLES, CURSOR_RETAINED, NULL) ||
	    !(records->source.symbols = symbols_new(timeline_capture(records->timeline))) ||
	    (records->off_cpu && !(records->waits = select_waits(scene, records->off_cpu)))) {
		chart->out->failed = true;
		return &records->part;
	}
	records->source.capture = timeline_capture(records->timeline);
	chart->tasks = records->source.tasks = timeline_tasks(records->timeline);
	return &records->part;
}
