/* The table `branches`: taken branches, from the branch stacks of samples and from Intel PT or BTS. */
#include "backend/decode/decoders.h"
#include "backend/decode/lbr.h"
#include "backend/output/table.h"
#include "backend/views/loss_note.h"
#include "backend/views/select.h"
#include "views.h"

#define HEADER "time_ns\tcpu\ttid\tfrom\tto\tkind\tmispredicted\tcycles\tfrom_symbol\tto_symbol\n"

/* The text of the kind column, with its tab. */
static const char *const kind_fields[] = {
	[BRANCH_UNKNOWN] = "-\t",
	[BRANCH_CONDITIONAL] = "cond\t",
	[BRANCH_JUMP] = "jump\t",
	[BRANCH_INDIRECT_JUMP] = "indirect_jump\t",
	[BRANCH_CALL] = "call\t",
	[BRANCH_INDIRECT_CALL] = "indirect_call\t",
	[BRANCH_RETURN] = "return\t",
	[BRANCH_SYSCALL] = "syscall\t",
	[BRANCH_SYSRET] = "sysret\t",
	[BRANCH_INTERRUPT] = "interrupt\t",
	[BRANCH_INTERRUPT_RETURN] = "interrupt_return\t",
	[BRANCH_ABORT] = "abort\t",
};

static void add_branch(const struct branch *branch, struct names *names, struct buf *out)
{
	table_address(out, branch->from, branch->from);
	table_address(out, branch->to, branch->to);
	buf_str(out, kind_fields[branch->kind]);
	table_number(out, branch->prediction == PREDICTION_WRONG, branch->prediction != PREDICTION_UNKNOWN);
	table_number(out, branch->cycles, branch->cycles);
	names_add_symbol(names, branch->from, out);
	names_add_symbol(names, branch->to, out);
	table_end(out);
}

struct trace_decoder {
	struct branch branch;
};

static int trace_step(struct source *source)
{
	struct trace_decoder *decoder = source->context;

	return input_next_branch(source->input, &decoder->branch);
}

static void trace_print(struct source *source, struct buf *out)
{
	struct trace_decoder *decoder = source->context;

	input_add_stamp(source->input, out);
	add_branch(&decoder->branch, input_names(source->input), out);
}

/*
 * The source of branches from samples' branch stacks (LBR). One serves all CPUs, since a timeline already sorts samples
 * by time. Each step yields all the branches of one sample.
 */
struct stack_decoder {
	struct source source;
	struct timeline *timeline;
	struct names names;
	struct sample sample;
	size_t events_seen;
	bool has_branches;
};

/*
 * Whether no event samples branch stacks, so that this source can end. If it kept reading a live capture, it would make
 * room for new trace faster than the trace's decoders can follow.
 */
static bool only_traces(struct stack_decoder *decoder)
{
	struct capture *capture = timeline_capture(decoder->timeline);
	const struct declared_event *event;

	if (decoder->has_branches ||
	    (decoder->events_seen && decoder->events_seen == timeline_event_count(decoder->timeline)))
		return false;
	for (; (event = capture_event(capture, decoder->events_seen)); decoder->events_seen++)
		decoder->has_branches |= samples_branches(&event->attr.pe);
	return decoder->events_seen && !decoder->has_branches &&
	       (capture_recording(capture) || decoder_of(capture_tracer(capture))->next_branch);
}

static int stack_step(struct source *source)
{
	struct stack_decoder *decoder = CONTAINER_OF(source, struct stack_decoder, source);
	struct item item;
	int result = only_traces(decoder) ? 0 : timeline_next(decoder->timeline, &item);

	if (result <= 0)
		return result;
	source->time_ns = item.stamp.time_ns;
	if (decoder->has_branches && table_note_loss(&source->note, &item))
		return STEP_NOTE;
	if (item.kind != ITEM_RECORD || item.header.type != PERF_RECORD_SAMPLE ||
	    !samples_branches(&item.event->attr.pe))
		return STEP_BUSY;
	if (sample_parse(&item.event->attr.pe, item.record, &decoder->sample))
		return STEP_ROW;
	item.kind = ITEM_MALFORMED;
	table_note_loss(&source->note, &item);
	return STEP_NOTE;
}

static void stack_print(struct source *source, struct buf *out)
{
	struct stack_decoder *decoder = CONTAINER_OF(source, struct stack_decoder, source);
	const struct stamp *stamp = &decoder->sample.stamp;
	struct branch branch;

	names_enter(&decoder->names, stamp->pid);
	for (size_t i = decoder->sample.branch_count; i-- > 0;) {
		if (!lbr_entry(&decoder->sample, i, &branch))
			continue;
		table_number(out, stamp->time_ns, stamp->time_ns != NO_TIME);
		table_number(out, (uint64_t)stamp->cpu, stamp->cpu != NO_CPU);
		table_number(out, stamp->tid, stamp->tid != NO_PID);
		add_branch(&branch, &decoder->names, out);
	}
}

static void stack_close(struct source *source)
{
	struct stack_decoder *decoder = CONTAINER_OF(source, struct stack_decoder, source);

	names_fini(&decoder->names);
	timeline_free(decoder->timeline);
	free(decoder);
}

static struct source *stack_decoder_new(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct stack_decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return NULL;
	decoder->source = (struct source){ .step = stack_step, .print = stack_print, .close = stack_close };
	if (!select_timeline(&decoder->timeline, scene, selection, TIMELINE_SAMPLES, CURSOR_ALL, wake) &&
	    !names_init(&decoder->names, timeline_capture(decoder->timeline), timeline_tasks(decoder->timeline)))
		return &decoder->source;
	stack_close(&decoder->source);
	return NULL;
}

static bool may_trace_branches(const struct scene *scene, int cpu)
{
	struct error unused;

	for (const struct tracer *const *tracer = tracers; *tracer; tracer++)
		if (decoder_of(*tracer)->next_branch && scene_has_tracer(scene, cpu, (*tracer)->file, &unused))
			return true;
	return false;
}

struct stream *branches_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct trace_table type = { sizeof(struct trace_decoder), trace_step, trace_print, decoder_free };
	struct stream *stream = merge_open(HEADER);

	if (!stream)
		return NULL;
	merge_add(stream, stack_decoder_new(scene, selection, wake));
	if (may_trace_branches(scene, selection->cpu))
		merge_add_decoders(stream, &type, scene, selection, wake);
	return stream;
}
