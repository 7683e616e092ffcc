#include "backend/decode/input_state.h"

#include "backend/decode/decoders.h"
#include "backend/decode/sample_filter.h"
#include "backend/output/table.h"

#include <inttypes.h>
#include <stdio.h>

#define BYTES_PER_STEP (64 * KIB)
/* perf pads each piece in a file to a multiple of this. */
#define PIECE_ALIGNMENT 8

struct input *input_new(struct cursor *cursor, const struct selection *selection)
{
	struct input *input = malloc(sizeof(*input));

	if (!input) {
		cursor_close(cursor);
		return NULL;
	}
	*input = (struct input){ .source.input = input, .pid = NO_PID, .tid = NO_PID, .holes.cpu = selection->cpu };
	input->seek.active = selection->skip_ns > 0;
	if (!timeline_init(&input->timeline, cursor, selection, TIMELINE_TRACE) &&
	    (!selection_names_symbols(selection) || (input->in_function = calloc(1, sizeof(*input->in_function)))) &&
	    !names_init(&input->names, input->timeline.capture, &input->timeline.tasks))
		return input;
	input_free(input);
	return NULL;
}

void input_free(struct input *input)
{
	if (!input)
		return;
	if (input->state)
		input->free_state(input->state);
	segment_fini(&input->segment);
	holes_fini(&input->holes);
	names_fini(&input->names);
	buf_fini(&input->bytes);
	buf_fini(&input->source.note);
	timeline_fini(&input->timeline);
	free(input->in_function);
	free(input);
}

struct source *input_source(struct input *input)
{
	return &input->source;
}

int input_share_symbols(struct input *input, struct symbols **common)
{
	struct capture *capture = input->timeline.capture;

	if (!*common) {
		*common = symbols_share(input->names.symbols, capture);
		return *common ? 0 : -ENOMEM;
	}
	symbols_free(input->names.symbols);
	input->names.symbols = symbols_share(*common, capture);
	return input->names.symbols ? 0 : -ENOMEM;
}

int input_skip_records(struct input *input)
{
	return capture_recording(input->timeline.capture) ? 0 : input_catch_up(input, NO_TIME);
}

struct stamp input_stamp(const struct input *input)
{
	return (struct stamp){ input->source.time_ns, input->pid, input->tid,
			       capture_is_per_thread(input->timeline.capture) ? NO_CPU
									      : input->timeline.selection.cpu };
}

uint64_t input_take_switch_time(struct input *input)
{
	uint64_t time_ns = input->switched_ns;

	input->switched_ns = NO_TIME;
	return time_ns;
}

/* After a failure it passes, and naming it fails too. */
static bool is_in_function(const struct input *input, uint64_t address)
{
	const struct stack_source source = { input->timeline.capture, input->names.symbols, &input->timeline.tasks };
	int verdict = address ? verdict_recall(input->in_function, &input->names, address) : 0;

	if (verdict < 0) {
		verdict = frame_passes(&source, &input->timeline.selection, input->pid,
				       &(struct frame){ .address = address });
		verdict_keep(input->in_function, input, address, verdict);
	}
	return verdict;
}

bool input_is_selected(const struct input *input)
{
	const struct selection *selection = &input->timeline.selection;

	/* select_lanes has chosen the CPUs. */
	if (!selection_has_time(selection, input->source.time_ns) ||
	    !selection_has_task(selection, input->pid, input->tid))
		return false;
	if (!selection_has_thread(selection, &input->timeline.tasks, input->tid))
		return false;
	/* A row of trace has no stack, so its own addresses count. */
	return !input->in_function || is_in_function(input, input->row_addresses[0]) ||
	       is_in_function(input, input->row_addresses[1]);
}

bool input_is_late(const struct input *input)
{
	return input->timeline.selection.to_ns && input->source.time_ns > input->timeline.selection.to_ns;
}

const struct tasks *input_tasks(const struct input *input)
{
	return &input->timeline.tasks;
}

int input_locate(struct input *input, uint64_t address, struct location *location)
{
	return symbols_lookup(input->names.symbols, &input->timeline.tasks, input->pid, address, location);
}

struct names *input_names(struct input *input)
{
	return &input->names;
}

void *input_state(struct input *input, size_t size, void (*free_state)(void *state))
{
	if (!input->state) {
		input->state = calloc(1, size);
		input->free_state = free_state;
	}
	return input->state;
}

int input_note(struct input *input, size_t at, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	buf_printf(&input->source.note, "# %s (%s %d, offset %" PRIu64 ")\n", text,
		   capture_is_per_thread(input->timeline.capture) ? "thread" : "CPU", input->timeline.selection.cpu,
		   input->offset + at);
	return STEP_NOTE;
}

void input_set_thread(struct input *input, uint32_t tid)
{
	const struct thread *thread = tasks_thread(&input->timeline.tasks, tid);

	input->tid = tid;
	input->pid = tid == input->timeline.running_tid ? input->timeline.running_pid : thread ? thread->pid : NO_PID;
	names_enter(&input->names, input->pid);
}

static int apply_records(struct input *input, uint64_t until_ns)
{
	struct timeline *timeline = &input->timeline;
	uint32_t tid = input->tid == NO_PID ? capture_traced_tid(timeline->capture) : input->tid;
	uint32_t ran = timeline->running_tid;
	struct item item;
	int result;

	while ((result = timeline_next_until(timeline, until_ns, &item)) > 0) {
		if (input->switched_ns == NO_TIME && ran != NO_PID && timeline->running_tid != ran)
			input->switched_ns = item.stamp.time_ns;
		/* Between a thread's switch out and the next switch in, the trace is still that thread's. */
		tid = timeline->running_tid == NO_PID ? tid : timeline->running_tid;
	}
	input_set_thread(input, capture_is_per_thread(timeline->capture) ? (uint32_t)timeline->selection.cpu : tid);
	return result ? result : timeline_peek_time(timeline, &input->next_record_ns);
}

int input_catch_up(struct input *input, uint64_t time_ns)
{
	uint64_t until_ns = time_ns == NO_TIME ? UINT64_MAX - 1 : time_ns;

	input->source.time_ns = max_u64(input->source.time_ns, time_ns);
	return until_ns < input->next_record_ns ? 0 : apply_records(input, until_ns);
}

void input_add_stamp(const struct input *input, struct buf *out)
{
	table_number(out, input->source.time_ns, input->source.time_ns != NO_TIME);
	table_number(out, (uint64_t)input->timeline.selection.cpu, !capture_is_per_thread(input->timeline.capture));
	table_number(out, input->tid, input->tid != NO_PID);
}

static int close_bytes(struct input *input, const char *hole)
{
	input->closed = true;
	input->hole = hole;
	return STEP_BUSY;
}

static int pass_break(struct input *input)
{
	int step = input->hole ? input_note(input, input->bytes.size, "%s", input->hole) : STEP_BUSY;

	input->offset += input->bytes.size;
	input->bytes.size = input->used = 0;
	input->closed = false;
	return step;
}

static int begin_segment(struct input *input)
{
	struct segment *segment = &input->segment;
	uint64_t expected = input->ring_end;
	int result;

	if (segment->kind == SEGMENT_OVERRUN) {
		segment->size = 0;
		input->ring_end = segment->reference ? 0 : expected;
		return segment->reference ? close_bytes(input, "overrun: this reader missed trace") : STEP_BUSY;
	}
	if (!input->info.words && !trace_info_read(input->timeline.capture, &input->info))
		return STEP_END;
	input->decoder = decoder_of(input->info.tracer);
	result = holes_find(&input->holes, input->timeline.capture, segment);
	if (result)
		return result;
	/* A reader that starts late need not report holes before its first byte. */
	while (!expected && input->holes.ahead.count && input->holes.ahead.items[0].ring_offset < segment->ring_offset)
		vec_remove(&input->holes.ahead, 0, 1);
	if (expected && (segment->ring_offset > expected || segment->ring_offset + PIECE_ALIGNMENT <= expected) &&
	    !input->info.tracer->entry_bytes)
		return close_bytes(input, "lost trace: what follows does not continue what came before");
	return segment->opens_piece && !input->decoder->spans_pieces ? close_bytes(input, NULL) : STEP_BUSY;
}

static int next_segment(struct input *input)
{
	int result;

	segment_fini(&input->segment);
	input->segment = (struct segment){ 0 };
	result = timeline_next_aux(&input->timeline, &input->segment);
	input->next_record_ns = 0;
	if (result > 0)
		return begin_segment(input);
	input->segment = (struct segment){ 0 };
	input->ended = !result;
	/* There is no tracer yet, so nothing else would consume the records, and they would pile up. */
	if (result == -EAGAIN && !capture_tracer(input->timeline.capture) && input_catch_up(input, NO_TIME))
		return -ENOMEM;
	return result ? result : close_bytes(input, NULL);
}

static int take_bytes(struct input *input, size_t size)
{
	struct segment *segment = &input->segment;

	if (input->used)
		memmove(input->bytes.data, input_bytes(input), input_left(input));
	input->bytes.size -= input->used;
	input->used = 0;
	input->offset = segment->offset - input->bytes.size;
	input->reference = segment->reference;
	buf_add(&input->bytes, segment->data, size);
	segment->data += size;
	segment->size -= (uint32_t)size;
	segment->offset += size;
	input->ring_end = segment->ring_offset += size;
	return input->bytes.failed ? -ENOMEM : STEP_BUSY;
}

static int read_on(struct input *input)
{
	const struct hole *hole = input->holes.ahead.count ? input->holes.ahead.items : NULL;
	const struct segment *segment = &input->segment;
	uint64_t position = segment->size ? segment->ring_offset : input->ring_end;

	if (input->ended)
		return STEP_END;
	if (input->closed)
		return pass_break(input);
	if (hole && hole->ring_offset <= position) {
		close_bytes(input, hole->partial ? "lost trace: the hardware wrote only part of its data"
						 : "lost trace: truncated, because the ring was full");
		vec_remove(&input->holes.ahead, 0, 1);
		return STEP_BUSY;
	}
	if (!segment->size)
		return next_segment(input);
	return take_bytes(input, min_u64(min_u64(segment->size, BYTES_PER_STEP),
					 hole ? hole->ring_offset - position : UINT64_MAX));
}

/* It takes two looks to end, so that the last selected rows get the times that they have in the whole trace. */
static bool has_passed_end(struct input *input)
{
	bool was_late = input->was_late;

	if (input->closed || !input->segment.size)
		return false;
	input->was_late = input_is_late(input);
	return was_late && input->was_late;
}

int input_more(struct input *input)
{
	int step;

	input->ended |= has_passed_end(input);
	if (!input->seek.active)
		return read_on(input);
	seek_uncover(input);
	step = read_on(input);
	return seek_advance(input, step);
}
