#include "backend/summary/survey.h"

#include "backend/decode/trace_info.h"
#include "backend/recording/event_names.h"
#include "backend/recording/recording.h"

#include <inttypes.h>

static bool is_sampled(const struct declared_event *event, const struct trace_info *trace)
{
	const struct perf_event_attr *attr = &event->attr.pe;

	if (!attr->sample_period || (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
		return false;
	/* Each kind of core has an SPE PMU of its own, and the trace's records give the type of only one. */
	return !trace->event || (attr->type != trace->event->attr.pe.type && !event_name_is_tracer(event->name));
}

bool survey_is_about(const struct survey *survey, const struct declared_event *event)
{
	const struct recording *recording = survey->capture->recording;

	if (recording && recording_keeps_cores_apart(recording))
		return !strcmp(event->name, survey->event->name);
	return event_names_join(event->name, survey->event->name);
}

void survey_name_event(const struct survey *survey, struct buf *out)
{
	const struct declared_event *event;
	bool joined = false;

	for (size_t i = 0; !joined && (event = capture_event(survey->capture, i)); i++)
		joined = survey_is_about(survey, event) && strcmp(event->name, survey->event->name) != 0;
	(joined ? event_name_add_plain : buf_str)(out, survey->event->name);
}

/*
 * A recording's first event may have no samples by design, as mem-loads-aux has in those of `perf mem`. So it gives way
 * to a later one that has some, or to a trace.
 */
static const struct declared_event *find_event(const struct survey *survey, const struct trace_info *trace)
{
	const struct recording *recording = survey->capture->recording;
	const struct declared_event *chosen = survey->scene->chosen_event, *first = NULL, *event;

	if (chosen)
		return is_sampled(chosen, trace) ? chosen : NULL;
	for (size_t i = 0; (event = capture_event(survey->capture, i)); i++) {
		if (!is_sampled(event, trace))
			continue;
		if (!recording || recording_has_samples(recording, i))
			return event;
		first = first ? first : event;
	}
	return survey->tracer ? NULL : first;
}

void survey_init(struct survey *survey, struct scene *scene)
{
	uint64_t window_ns = scene_window(scene), end_ns;
	struct trace_info trace;

	*survey = (struct survey){ scene, scene_capture(scene, ALL_CPUS), .first_ns = UINT64_MAX };
	if (trace_info_read(survey->capture, &trace) && (trace.tracer == &tracer_pt || trace.tracer == &tracer_spe))
		survey->tracer = trace.tracer;
	survey->event = find_event(survey, &trace);
	end_ns = capture_end_time(survey->capture);
	survey->from_ns = window_ns ? end_ns - min_u64(end_ns, window_ns) : 0;
}

void survey_fini(struct survey *survey)
{
	capture_put(survey->capture);
}

bool survey_covers(struct survey *survey, uint64_t time_ns)
{
	if (time_ns == NO_TIME)
		return true;
	if (time_ns < survey->from_ns)
		return false;
	survey->first_ns = min_u64(survey->first_ns, time_ns);
	survey->last_ns = max_u64(survey->last_ns, time_ns);
	return true;
}

bool survey_takes(struct survey *survey, const struct item *item)
{
	if (item->stamp.time_ns != NO_TIME && item->stamp.time_ns < survey->from_ns)
		return false;
	survey->missed += item->kind == ITEM_OVERRUN ? item->missed : 0;
	survey->errors += item->kind == ITEM_MALFORMED;
	return item->kind == ITEM_RECORD && item->header.type == PERF_RECORD_SAMPLE;
}

/* Lost sideband can cost any stream its names. An overrun is another reader's loss. */
static bool harms(const struct survey *survey, const struct gap *gap)
{
	bool in_trace = gap->aux || gap->of_tracer;

	if (gap->time_ns < survey->from_ns || gap->cause >= GAP_FLUSH || gap->cause == GAP_OVERRUN)
		return false;
	return !in_trace || !survey->event || survey->shows_trace;
}

static void describe_loss(const struct survey *survey, struct buf *out)
{
	uint64_t lost = survey->missed, holes = 0;
	gap_list gaps = { 0 };

	out->failed |= !capture_gaps(survey->capture, ALL_CPUS, &gaps);
	vec_each(gap, &gaps) {
		bool counted =
			(gap->cause == GAP_LOST_RECORDS || gap->cause == GAP_LOST_SIDEBAND) && gap->size != UNKNOWN;

		if (harms(survey, gap))
			*(counted ? &lost : &holes) += counted ? gap->size : 1;
	}
	vec_fini(&gaps);
	if (lost)
		buf_printf(out, "; lost %" PRIu64 " records", lost);
	if (holes)
		buf_printf(out, "; lost data in %" PRIu64 " gaps", holes);
	if (survey->errors)
		buf_printf(out, "; %" PRIu64 " holes or errors in decoding", survey->errors);
}

void survey_describe(const struct survey *survey, struct buf *out)
{
	if (survey->first_ns <= survey->last_ns)
		buf_printf(out, "over %.3f s", (double)(survey->last_ns - survey->first_ns) / NS_PER_S);
	else
		buf_str(out, "over no known time");
	describe_loss(survey, out);
}

const char *survey_advice(const struct survey *survey)
{
	if (scene_kind(survey->scene) == SCENE_RECORDING)
		return "This recording has no samples of that event; choose another with the mount option event=NAME";
	if (!survey->event && survey->tracer && survey->capture->overwrite)
		return "The trace is still in the tracer's ring; take it out with: mkdir snapshots/NAME";
	if (survey->event || survey->tracer)
		return "Nothing has been recorded in this time; for a profile, write: echo 'stack fp; sample "
		       "cpu-clock' > control";
	return "Nothing is sampled; write: echo 'stack fp; sample cpu-clock' > control";
}
