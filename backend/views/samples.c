/* The table `samples`. */
#include "backend/decode/data_source.h"
#include "backend/decode/fields.h"
#include "backend/decode/stack.h"
#include "backend/output/table.h"
#include "backend/recording/recording.h"
#include "backend/views/loss_note.h"
#include "backend/views/select.h"
#include "views.h"

#define BATCH_RECORDS 256
#define PLACE_BITS 10

/* The fields of a sample that come before the counts that it read. */
#define BEFORE_COUNTS                                                                                                  \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |             \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* What is worked out once for an event. */
struct event_text {
	struct buf name;
	struct fields fields;
};

/* The columns ip, symbol and dso for one address, then its name in a stack. Most samples repeat a few addresses. */
struct place {
	uint64_t address, space_version, kernel_version;
	size_t columns_size;
	struct buf text;
	uint64_t file_address; /* for the column address, or 0 until a sample needs it */
	bool after_call, lasting;
};

struct samples_stream {
	struct stream stream;
	struct selection selection;
	struct timeline *timeline;
	struct stack_source source;
	struct map events; /* by index */
	struct map counts; /* by id, the last value that a sample read */
	struct place places[1 << PLACE_BITS];
	struct stack stack;
};

/* The address space that a sample was taken in. */
struct whereabouts {
	uint32_t pid;
	uint64_t space_version, kernel_version;
};

static uint64_t version_of(const struct tasks *tasks, uint32_t pid)
{
	const struct space *space = tasks_space(tasks, pid);

	return space ? space->version : 0;
}

static void place_describe(struct place *place, const struct location *location)
{
	place->text.size = 0;
	table_address(&place->text, place->address, true);
	table_name(&place->text, location->symbol);
	table_name(&place->text, location->dso);
	place->columns_size = place->text.size;
	if (location->symbol)
		buf_escaped(&place->text, location->symbol, strlen(location->symbol), ";");
	else
		buf_hex(&place->text, place->address);
}

/* NULL without memory. */
static struct place *place_of(struct samples_stream *samples, const struct whereabouts *where,
			      const struct frame *frame)
{
	uint64_t address = frame->address;
	uint64_t hash = (address + (where->space_version << 20)) * 0x9e3779b97f4a7c15;
	struct place *place = &samples->places[hash >> (64 - PLACE_BITS)];
	struct location location;

	if (place->lasting && place->address == address && place->after_call == frame->after_call &&
	    place->space_version == where->space_version && place->kernel_version == where->kernel_version)
		return place;
	if (frame_locate(&samples->source, where->pid, frame, &location)) {
		samples->stream.text.failed = true;
		return NULL;
	}
	place->address = address;
	place->file_address = 0;
	place->after_call = frame->after_call;
	place->space_version = where->space_version;
	place->kernel_version = where->kernel_version;
	place_describe(place, &location);
	place->lasting = !location.provisional && !place->text.failed;
	samples->stream.text.failed |= place->text.failed;
	return place->text.failed ? NULL : place;
}

static const struct event_text *event_text_of(struct samples_stream *samples, size_t index)
{
	struct event_text *text = map_pointer(&samples->events, index);
	const struct recording *recording = capture_recording(timeline_capture(samples->timeline));
	const struct declared_event *event = text ? NULL : capture_event(timeline_capture(samples->timeline), index);

	if (!event)
		return text;
	text = map_add_zeroed(&samples->events, index, sizeof(*text));
	if (!text) {
		samples->stream.text.failed = true;
		return NULL;
	}
	table_name(&text->name, event->name);
	text->name.failed |=
		fields_init(&text->fields, &event->format,
			    recording ? recording_is_big_endian(recording) : __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
			    recording ? recording_long_bytes(recording) : sizeof(long)) < 0;
	return text;
}

static void add_stack(struct samples_stream *samples, const struct whereabouts *where)
{
	struct buf *out = &samples->stream.text;

	for (size_t i = samples->stack.count; i > 0; i--) {
		const struct place *place = place_of(samples, where, &samples->stack.frames[i - 1]);

		if (place)
			buf_add(out, place->text.data + place->columns_size, place->text.size - place->columns_size);
		buf_char(out, i > 1 ? ';' : '\t');
	}
	if (!samples->stack.count)
		buf_str(out, "-\t");
}

static uint64_t file_address_of(struct samples_stream *samples, uint32_t pid, struct place *place)
{
	if (!place->file_address) {
		place->file_address =
			symbols_address(samples->source.symbols, samples->source.tasks, pid, place->address);
		samples->stream.text.failed |= symbols_error(samples->source.symbols) < 0;
	}
	return place->file_address;
}

/* The columns data_address, latency and source. The kernel writes 0 for what the hardware did not measure. */
static void add_memory(const struct sample *sample, struct buf *out)
{
	if (!(sample->data_address | sample->latency | sample->data_source)) {
		buf_str(out, "-\t-\t-\n");
		return;
	}
	table_address(out, sample->data_address, sample->data_address);
	table_number(out, sample->latency, sample->latency);
	data_source_describe(sample->data_source, out);
	buf_char(out, '\n');
}

static void add_row(struct samples_stream *samples, const struct sample *sample, size_t event_index, uint64_t period)
{
	const struct tasks *tasks = timeline_tasks(samples->timeline);
	const struct stamp *stamp = &sample->stamp;
	struct whereabouts where = { stamp->pid, version_of(tasks, stamp->pid), version_of(tasks, NO_PID) };
	const struct event_text *event = event_text_of(samples, event_index);
	const struct thread *thread = stamp->tid == NO_PID ? NULL : tasks_thread(tasks, stamp->tid);
	struct place *place =
		sample->has_ip ? place_of(samples, &where, &(struct frame){ .address = sample->ip }) : NULL;
	/* The stack's frames may take over the place's slot, so this is read first. */
	uint64_t address = place ? file_address_of(samples, stamp->pid, place) : 0;
	struct buf *out = &samples->stream.text;

	if (!event)
		return;
	table_number(out, stamp->time_ns, stamp->time_ns != NO_TIME);
	table_number(out, (uint64_t)stamp->cpu, stamp->cpu != NO_CPU);
	table_number(out, stamp->pid, stamp->pid != NO_PID);
	table_number(out, stamp->tid, stamp->tid != NO_PID);
	table_name(out, !stamp->tid ? "swapper" : thread ? thread->comm : NULL);
	buf_append(out, &event->name);
	table_number(out, period, true);
	if (place)
		buf_add(out, place->text.data, place->columns_size);
	else
		buf_str(out, "-\t-\t-\t");
	add_stack(samples, &where);
	if (sample->raw && event->fields.list.count)
		fields_print(&event->fields, sample->raw, sample->raw_size, out);
	else
		buf_char(out, '-');
	buf_char(out, '\t');
	table_address(out, address, place);
	add_memory(sample, out);
}

/*
 * With PERF_SAMPLE_READ, a sample of a group's leader gives a row for each member. Its period is how much that member
 * has counted since the previous sample.
 */
static void add_members(struct samples_stream *samples, const struct item *item, const struct sample *sample)
{
	const struct perf_event_attr *attr = &item->event->attr.pe;
	const uint8_t *at = item->record + HEADER_BYTES + field_bytes(attr->sample_type & BEFORE_COUNTS);
	uint64_t members = load_u64(at);

	at += 8 + field_bytes(attr->read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	for (; members; members--, at += 16 + field_bytes(attr->read_format & PERF_FORMAT_LOST)) {
		uint64_t value = load_u64(at), id = load_u64(at + 8);
		uint64_t index = capture_event_index(timeline_capture(samples->timeline), id);
		struct map_slot *last = index == UNKNOWN ? NULL : map_insert(&samples->counts, id);

		samples->stream.text.failed |= index != UNKNOWN && !last;
		if (!last || value == last->number)
			continue;
		if ((item->kind == ITEM_RECORD || item->of_other_event) &&
		    selection_has_event(&samples->selection, capture_event(timeline_capture(samples->timeline), index)))
			add_row(samples, sample, index, value - last->number);
		last->number = value;
	}
}

static bool reads_group(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_GROUP &&
	       attr->read_format & PERF_FORMAT_ID;
}

static void add_item(struct samples_stream *samples, struct item *item)
{
	struct sample sample;
	/*
	 * A group's counts are followed through the samples that are left out, or the next period would include theirs.
	 */
	bool counts = item->kind == ITEM_UNSELECTED && item->event && reads_group(&item->event->attr.pe);

	if ((item->kind != ITEM_RECORD && !counts) || item->header.type != PERF_RECORD_SAMPLE) {
		table_note_loss(&samples->stream.text, item);
		return;
	}
	if (!item->event || !sample_parse(&item->event->attr.pe, item->record, &sample)) {
		item->kind = ITEM_MALFORMED;
		table_note_loss(&samples->stream.text, item);
		return;
	}
	sample.stamp = item->stamp;
	if (stack_walk(&samples->stack, &samples->source, &item->event->attr.pe, &sample))
		samples->stream.text.failed = true;
	if (reads_group(&item->event->attr.pe))
		add_members(samples, item, &sample);
	else
		add_row(samples, &sample, item->event_index, sample.period);
}

static int samples_fill(struct stream *stream, size_t wanted)
{
	struct samples_stream *samples = CONTAINER_OF(stream, struct samples_stream, stream);
	size_t enough = stream->text.size + wanted;
	struct item item;

	for (int taken = 0; taken < BATCH_RECORDS && (!taken || stream->text.size < enough); taken++) {
		int result = timeline_next(samples->timeline, &item);

		if (result <= 0)
			return result;
		add_item(samples, &item);
	}
	return 1;
}

static void samples_close(struct stream *stream)
{
	struct samples_stream *samples = CONTAINER_OF(stream, struct samples_stream, stream);

	map_each(slot, &samples->events) {
		struct event_text *text = slot->pointer;

		buf_fini(&text->name);
		fields_fini(&text->fields);
		free(text);
	}
	for (size_t i = 0; i < COUNT_OF(samples->places); i++)
		buf_fini(&samples->places[i].text);
	map_fini(&samples->events);
	map_fini(&samples->counts);
	symbols_free(samples->source.symbols);
	timeline_free(samples->timeline);
	free(samples);
}

struct stream *samples_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct samples_stream *samples = calloc(1, sizeof(*samples));

	if (!samples)
		return NULL;
	samples->selection = *selection;
	samples->stream = (struct stream){ .fill = samples_fill, .close = samples_close, .heavy = true };
	buf_str(&samples->stream.text, "time_ns\tcpu\tpid\ttid\tcomm\tevent\tperiod\tip\tsymbol\tdso\tstack\tfields\t"
				       "address\tdata_address\tlatency\tsource\n");
	if (!select_timeline(&samples->timeline, scene, selection, TIMELINE_SAMPLES, CURSOR_ALL, wake))
		samples->source = (struct stack_source){ timeline_capture(samples->timeline),
							 symbols_new(timeline_capture(samples->timeline)),
							 timeline_tasks(samples->timeline) };
	if (samples->source.symbols)
		return &samples->stream;
	stream_free(&samples->stream);
	return NULL;
}
