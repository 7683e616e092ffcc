/* The file bundle.tar. It decodes the capture once, to learn which code it reaches, and then sends the archive. */
#include "backend/export/bundle.h"

#include "backend/decode/decoders.h"
#include "backend/decode/stack.h"
#include "backend/decode/verdicts.h"
#include "backend/views/select.h"
#include "views.h"

#define BATCH_STEPS 256
/* The kernel's mapping may run to the end of the address space, and its code is never this long. */
#define MAX_KERNEL_BYTES (128 * MIB)

struct bundle_stream {
	struct stream stream;
	struct scene *scene;
	struct selection selection;
	struct job *wake;
	struct cargo *cargo;
	struct timeline *timeline; /* until the records have been read */
	const struct decoder *decoder;
	bool takes_all; /* we cannot decode its trace, so any mapped code may have been reached */
	lane_list lanes;
	size_t passes; /* each lane's trace gets two: for its branches, and for its operations */
	struct input *input;
	struct bundle *bundle;
	int error;
	struct stack stack;
	struct verdicts reached;
};

static bool can_decode(const struct decoder *decoder)
{
#ifndef WITH_LIBIPT
	/* Without libipt, the row for PT only says what is lacking. */
	if (decoder->next_instruction)
		return false;
#endif
	return decoder->next_branch || decoder->next_operation;
}

static int reach_sample(struct bundle_stream *self, const struct item *item)
{
	const struct tasks *tasks = timeline_tasks(self->timeline);
	const struct stack_source source = { .capture = timeline_capture(self->timeline),
					     .symbols = cargo_symbols(self->cargo),
					     .tasks = tasks };
	uint32_t pid = item->stamp.pid;
	struct sample sample;
	int result;

	if (!item->event || !sample_parse(&item->event->attr.pe, item->record, &sample))
		return 0;
	result = stack_walk(&self->stack, &source, &item->event->attr.pe, &sample);
	if (!result && sample.has_ip)
		result = cargo_reach(self->cargo, tasks, pid, sample.ip, false);
	/* A tracepoint's fields may name the kernel's functions. */
	if (!result && sample.raw_size)
		result = cargo_reach(self->cargo, tasks, NO_PID, UINT64_MAX, false);
	/* A return address is named after the call before it. */
	for (size_t i = 0; !result && i < self->stack.count; i++)
		result =
			cargo_reach(self->cargo, tasks, pid, self->stack.frames[i].address, false)
				?: cargo_reach(self->cargo, tasks, pid, self->stack.frames[i].address - (i > 0), false);
	for (size_t i = 0; !result && i < 2 * sample.branch_count; i++)
		result = cargo_reach(self->cargo, tasks, pid,
				     load_u64(sample.branches + i / 2 * BRANCH_ENTRY_BYTES + i % 2 * 8), false);
	return result;
}

static bool traces_kernel(struct capture *capture)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		if (event->attr.pe.type >= PERF_TYPE_MAX && !event->attr.pe.exclude_kernel)
			return true;
	return false;
}

static int reach_mapping(struct bundle_stream *self, const struct item *item)
{
	const struct tasks *tasks = timeline_tasks(self->timeline);
	struct mmap_record mapped;
	int result = 0;

	if (item->header.size <= offsetof(struct mmap_record, identity) ||
	    item->header.misc & PERF_RECORD_MISC_MMAP_DATA)
		return 0;
	memcpy(&mapped, item->record, offsetof(struct mmap_record, identity));
	if (mapped.pid != NO_PID)
		return cargo_reach(self->cargo, tasks, mapped.pid, mapped.start, true);
	const struct mapping *mapping = space_find(tasks_space(tasks, NO_PID), mapped.start);

	if (!mapping || !traces_kernel(timeline_capture(self->timeline)))
		return 0;
	for (uint64_t at = 0; !result && at < min_u64(mapping->end - mapping->start, MAX_KERNEL_BYTES); at += 4 * KIB)
		result = cargo_reach(self->cargo, tasks, NO_PID, mapping->start + at, true);
	return result;
}

static int step_records(struct bundle_stream *self)
{
	struct item item;
	int result = timeline_next(self->timeline, &item);

	if (!result) {
		timeline_free(self->timeline);
		self->timeline = NULL;
	}
	if (result <= 0 || item.kind != ITEM_RECORD)
		return result;
	if (item.header.type == PERF_RECORD_SAMPLE)
		return reach_sample(self, &item);
	if (self->takes_all && (item.header.type == PERF_RECORD_MMAP || item.header.type == PERF_RECORD_MMAP2))
		return reach_mapping(self, &item);
	return 0;
}

static int reach_traced(struct bundle_stream *self, uint64_t address, bool needs_code)
{
	if (!address || verdict_recall(&self->reached, input_names(self->input), address) > 0)
		return 0;
	verdict_keep(&self->reached, self->input, address, true);
	return cargo_reach(self->cargo, input_tasks(self->input), input_stamp(self->input).pid, address, needs_code);
}

static int step_trace(struct bundle_stream *self)
{
	struct symbols *symbols = cargo_symbols(self->cargo);
	bool operations = self->passes % 2, needs_code = self->decoder->next_instruction;
	struct operation operation = { 0 };
	struct branch branch = { 0 };
	int step;

	if (!self->input) {
		step = select_trace(&self->input, self->scene, &self->selection, self->lanes.items[self->passes / 2],
				    CURSOR_ALL, self->wake);
		return step ? step : input_share_symbols(self->input, &symbols);
	}
	step = operations ? input_next_operation(self->input, &operation) : input_next_branch(self->input, &branch);
	input_source(self->input)->note.size = 0;
	if (step == STEP_END) {
		input_free(self->input);
		self->input = NULL;
		self->passes++;
	}
	if (step != STEP_ROW)
		return step;
	return reach_traced(self, operations ? operation.ip : branch.from, needs_code)
		       ?: reach_traced(self, branch.to, needs_code);
}

static int begin_archive(struct bundle_stream *self)
{
	struct blob *perf_data;

	return perf_data_blob(self->scene, ALL_CPUS, &perf_data)
		       ?: bundle_new(perf_data, self->cargo, scene_birth(self->scene), &self->bundle);
}

static int bundle_fill(struct stream *stream, size_t wanted)
{
	struct bundle_stream *self = CONTAINER_OF(stream, struct bundle_stream, stream);
	int result = self->error;

	(void)wanted;
	if (self->bundle)
		return bundle_write(self->bundle, &stream->text);
	for (int i = 0; i < BATCH_STEPS && result >= 0 && !self->bundle; i++)
		result = self->timeline                         ? step_records(self)
			 : self->passes < 2 * self->lanes.count ? step_trace(self)
								: begin_archive(self);
	/* A step that failed has skipped something, so trying again must not give an archive without it. */
	self->error = result < 0 && result != -EAGAIN ? result : 0;
	return result < 0 ? result : 1;
}

static void bundle_close(struct stream *stream)
{
	struct bundle_stream *self = CONTAINER_OF(stream, struct bundle_stream, stream);

	bundle_free(self->bundle);
	if (self->input)
		input_free(self->input);
	timeline_free(self->timeline);
	cargo_free(self->cargo);
	vec_fini(&self->lanes);
	scene_put(self->scene);
	free(self);
}

struct stream *bundle_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct bundle_stream *self = calloc(1, sizeof(*self));
	const struct tracer *tracer;

	if (!self)
		return NULL;
	self->stream = (struct stream){ .fill = bundle_fill, .close = bundle_close, .heavy = true };
	self->scene = scene_get(scene);
	self->selection = *selection;
	self->wake = wake;
	if (!select_timeline(&self->timeline, scene, selection, TIMELINE_SAMPLES, CURSOR_RETAINED, wake) &&
	    (self->cargo = cargo_new(timeline_capture(self->timeline)))) {
		tracer = capture_tracer(timeline_capture(self->timeline));
		self->decoder = decoder_of(tracer);
		self->takes_all = tracer && !can_decode(self->decoder);
		if (!tracer || self->takes_all || !select_lanes(scene, selection, &self->lanes))
			return &self->stream;
	}
	stream_free(&self->stream);
	return NULL;
}
