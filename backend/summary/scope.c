#include "backend/summary/scope.h"

#include "backend/decode/trace_info.h"
#include "backend/recording/event_names.h"
#include "backend/recording/recording.h"

#include <inttypes.h>

#define RECORDS_PER_STEP 4096

static bool is_sampled(const struct declared_event *event, const struct trace_info *trace)
{
	const struct perf_event_attr *attr = &event->attr.pe;

	if (!attr->sample_period || (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
		return false;
	/* Each kind of core has an SPE PMU of its own, and the trace's records give the type of only one. */
	return !trace->event || (attr->type != trace->event->attr.pe.type && !event_name_is_tracer(event->name));
}

void scope_name_event(const struct scope *scope, struct buf *out)
{
	const struct declared_event *event;
	bool joined = false;

	for (size_t i = 0; !joined && (event = capture_event(scope->capture, i)); i++)
		joined = selection_has_event(&scope->selection, event) &&
			 strcmp(event->name, scope->selection.event->name) != 0;
	(joined ? event_name_add_plain : buf_str)(out, scope->selection.event->name);
}

/*
 * A recording's first event may have no samples by design, as mem-loads-aux has in those of `perf mem`. So it gives way
 * to a later one that has some, or to a trace.
 */
static const struct declared_event *find_event(const struct scope *scope, const struct trace_info *trace)
{
	const struct recording *recording = capture_recording(scope->capture);
	const struct declared_event *chosen = scope->selection.event, *first = NULL, *event;

	if (chosen)
		return is_sampled(chosen, trace) ? chosen : NULL;
	for (size_t i = 0; (event = capture_event(scope->capture, i)); i++) {
		if (!is_sampled(event, trace) || !selection_has_event(&scope->selection, event))
			continue;
		if (!recording || recording_has_samples(recording, i))
			return event;
		first = first ? first : event;
	}
	return scope->decoder ? NULL : first;
}

static bool has_rival(const struct scope *scope, const struct trace_info *trace)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(scope->capture, i)); i++)
		if (is_sampled(event, trace) && !selection_has_event(&scope->selection, event))
			return true;
	return scope->decoder;
}

int scope_settle(struct scope *scope)
{
	/*
	 * The choice must not depend on any condition but event=, or a filter would change what the summary is about.
	 */
	const struct selection everything = { .cpu = ALL_CPUS };
	const struct selection named = { .conditions = scope->selection.conditions };
	struct trace_info trace;
	struct item item;
	int result = 1;

	if (!scope->unsettled)
		return 0;
	if (!scope->search &&
	    select_timeline(&scope->search, scope->scene, &everything, TIMELINE_SAMPLES, CURSOR_RETAINED, NULL))
		return -ENOMEM;
	trace_info_read(scope->capture, &trace);
	for (int i = 0; i < RECORDS_PER_STEP && result > 0 && (result = timeline_next(scope->search, &item)) > 0; i++) {
		if (item.kind != ITEM_RECORD || item.header.type != PERF_RECORD_SAMPLE ||
		    !is_sampled(item.event, &trace) || !selection_has_event(&named, item.event))
			continue;
		if (selection_has_event(&scope->selection, item.event)) {
			scope->found = scope->selection.event;
			result = 0;
		} else if (!scope->found || item.event_index < scope->found_index) {
			scope->found = item.event;
			scope->found_index = item.event_index;
		}
	}
	if (result)
		return result;
	if (scope->found || scope->decoder)
		scope->selection.event = scope->found;
	scope->unsettled = false;
	timeline_free(scope->search);
	scope->search = NULL;
	return 0;
}

void scope_init(struct scope *scope, struct scene *scene, const struct selection *selection)
{
	uint64_t window_ns = scene_window(scene), end_ns;
	const struct decoder *decoder;
	struct trace_info trace;

	*scope = (struct scope){ scene, scene_capture(scene, ALL_CPUS), *selection, .first_ns = UINT64_MAX };
	decoder = decoder_of(trace_info_read(scope->capture, &trace) ? trace.tracer : NULL);
	if ((decoder->knows_calls || decoder->next_operation) && selection_has_trace(selection, scope->capture))
		scope->decoder = decoder;
	scene_choose_event(scene, &scope->selection);
	scope->unsettled = !scope->selection.event && !capture_recording(scope->capture);
	scope->selection.event = find_event(scope, &trace);
	scope->unsettled &= scope->selection.event && has_rival(scope, &trace);
	end_ns = capture_end_time(scope->capture);
	if (window_ns)
		scope->selection.from_ns = max_u64(selection->from_ns, end_ns - min_u64(end_ns, window_ns));
}

void scope_widen_event(struct scope *scope, const struct selection *asked)
{
	scope->selection.event = asked->event;
	scene_choose_event(scope->scene, &scope->selection);
}

void scope_fini(struct scope *scope)
{
	if (scope->search)
		timeline_free(scope->search);
	capture_put(scope->capture);
}

bool scope_covers(struct scope *scope, uint64_t time_ns)
{
	if (time_ns == NO_TIME)
		return true;
	if (!selection_has_time(&scope->selection, time_ns))
		return false;
	scope->first_ns = min_u64(scope->first_ns, time_ns);
	scope->last_ns = max_u64(scope->last_ns, time_ns);
	return true;
}

bool scope_covers_row(struct scope *scope, const struct stamp *stamp)
{
	return selection_has_row(&scope->selection, stamp) && scope_covers(scope, stamp->time_ns);
}

bool scope_takes(struct scope *scope, const struct item *item)
{
	scope->missed += item->kind == ITEM_OVERRUN ? item->missed : 0;
	scope->errors += item->kind == ITEM_MALFORMED;
	return item->kind == ITEM_RECORD && item->header.type == PERF_RECORD_SAMPLE;
}

void scope_count_hole(struct scope *scope, uint64_t time_ns)
{
	scope->errors += selection_has_time(&scope->selection, time_ns);
}

/*
 * Whether a gap affects this summary. Lost sideband does, since any row may lose its names. An overrun does not, since
 * it was another reader that fell behind.
 */
static bool harms(const struct scope *scope, const struct gap *gap)
{
	bool in_trace = gap->aux || gap->of_tracer;

	if (gap->time_ns < scope->selection.from_ns || gap->cause >= GAP_FLUSH || gap->cause == GAP_OVERRUN)
		return false;
	return !in_trace || !scope->selection.event || scope->shows_trace;
}

static void describe_loss(const struct scope *scope, struct buf *out)
{
	uint64_t lost = scope->missed, holes = 0;
	gap_list gaps = { 0 };

	out->failed |= capture_gaps(scope->capture, ALL_CPUS, &gaps) < 0;
	vec_each(gap, &gaps) {
		bool counted =
			(gap->cause == GAP_LOST_RECORDS || gap->cause == GAP_LOST_SIDEBAND) && gap->size != UNKNOWN;

		if (harms(scope, gap))
			*(counted ? &lost : &holes) += counted ? gap->size : 1;
	}
	vec_fini(&gaps);
	if (lost)
		buf_printf(out, "; lost %" PRIu64 " records", lost);
	if (holes)
		buf_printf(out, "; lost data in %" PRIu64 " gaps", holes);
	if (scope->unsure_waits)
		buf_printf(out, "; %" PRIu64 " waits left out for missing records", scope->unsure_waits);
	if (scope->unsure_calls)
		buf_printf(out, "; left out %" PRIu64 " calls that overlap missing records", scope->unsure_calls);
	if (scope->errors)
		buf_printf(out, "; %" PRIu64 " holes or errors in decoding", scope->errors);
}

void scope_note_loss(const struct scope *scope, struct buf *out)
{
	size_t start = out->size;

	describe_loss(scope, out);
	if (out->size == start)
		return;
	/* The first part's semicolon. */
	out->data[start] = '#';
	buf_char(out, '\n');
}

void scope_describe(const struct scope *scope, struct buf *out)
{
	if (scope->first_ns <= scope->last_ns)
		buf_printf(out, "over %.3f s", (double)(scope->last_ns - scope->first_ns) / NS_PER_S);
	else
		buf_str(out, "over no known time");
	describe_loss(scope, out);
}

const char *scope_advice(const struct scope *scope)
{
	if (scope->selection.conditions && (scope->selection.event || scope->decoder))
		return "Nothing that was recorded meets the conditions in this folder's name";
	if (scene_kind(scope->scene) == SCENE_RECORDING)
		return "This recording has no samples of that event; choose another with the mount option event=NAME";
	if (!scope->selection.event && scope->decoder && capture_overwrites(scope->capture))
		return "The trace is still in the tracer's ring; take it out with: mkdir snapshots/NAME";
	if (scope->selection.event || scope->decoder)
		return "Nothing has been recorded in this time; for a profile, write: echo 'stack fp; sample "
		       "cpu-clock' > control";
	return "Nothing is sampled; write: echo 'stack fp; sample cpu-clock' > control";
}
