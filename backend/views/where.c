/* Turns the conditions of a folder in where/ into a selection, for the data that a scene holds at this moment. */
#include "backend/decode/decoders.h"
#include "backend/decode/trace_info.h"
#include "backend/recording/recording.h"
#include "backend/views/select.h"
#include "conditions.h"
#include "text.h"
#include "views.h"

#define MAX_EVENTS_SHOWN 16

static bool has_event(struct capture *capture, const char *wanted)
{
	const struct tracer *tracer = capture_tracer(capture);
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		if (event_is_called(event, wanted))
			return true;
	return tracer && !strcmp(tracer->name, wanted);
}

static int refuse_event(struct capture *capture, const char *wanted, struct error *err)
{
	const struct declared_event *event;
	SCOPED_BUF(text);

	buf_escaped(&text, wanted, strlen(wanted), "");
	error_format(err, EINVAL, "no event '%.100s' is sampled or traced here", buf_text(&text));
	for (size_t i = 0; i < MAX_EVENTS_SHOWN && (event = capture_event(capture, i)); i++) {
		text.size = 0;
		buf_escaped(&text, event->name, strlen(event->name), "");
		error_append(err, "%s %s", i ? "," : "; there are", buf_text(&text));
	}
	return -EINVAL;
}

int where_check(struct scene *scene, const struct conditions *conditions, struct error *err)
{
	struct capture *capture;
	int result = 0;

	if (!conditions->events.count)
		return 0;
	capture = scene_capture(scene, ALL_CPUS);
	vec_each(name, &conditions->events)
		if (!result && !has_event(capture, *name))
			result = refuse_event(capture, *name, err);
	capture_put(capture);
	return result;
}

static int find_first_sample(struct scene *scene, uint64_t *oldest_ns)
{
	struct timeline *timeline;
	struct item item;
	int result = select_timeline(&timeline, scene, &(struct selection){ .cpu = ALL_CPUS }, TIMELINE_SAMPLES,
				     CURSOR_RETAINED, NULL);

	while (result >= 0 && (result = timeline_next(timeline, &item)) > 0) {
		if (item.kind != ITEM_RECORD || item.header.type != PERF_RECORD_SAMPLE)
			continue;
		if (item.stamp.time_ns != NO_TIME)
			*oldest_ns = min_u64(*oldest_ns, item.stamp.time_ns);
		break;
	}
	timeline_free(timeline);
	return result < 0 ? result : 0;
}

static int find_first_trace(struct scene *scene, uint64_t *oldest_ns)
{
	const struct selection all = { .cpu = ALL_CPUS };
	lane_list lanes = { 0 };
	int result = scene_lanes(scene, &lanes);

	for (size_t i = 0; i < lanes.count && !result; i++) {
		uint64_t time_ns = NO_TIME;
		struct input *input;

		result = select_trace(&input, scene, &all, lanes.items[i], CURSOR_RETAINED, NULL)
				 ?: input_first_time(input, &time_ns);
		if (time_ns != NO_TIME)
			*oldest_ns = min_u64(*oldest_ns, time_ns);
		input_free(input);
	}
	vec_fini(&lanes);
	return result;
}

int where_select(struct scene *scene, const struct conditions *conditions, struct selection *selection)
{
	struct capture *capture = scene_capture(scene, ALL_CPUS);
	const struct recording *recording = capture_recording(capture);
	uint64_t newest_ns = recording ? recording_newest_time(recording) : capture_newest_time(capture);
	uint64_t oldest_ns = UINT64_MAX;
	int result = 0;

	if (conditions->from.has_offset || conditions->to.has_offset) {
		result = find_first_sample(scene, &oldest_ns);
		if (!result && capture_tracer(capture))
			result = find_first_trace(scene, &oldest_ns);
	}
	capture_put(capture);
	conditions_apply(conditions, oldest_ns == UINT64_MAX ? newest_ns : oldest_ns, newest_ns, selection);
	/* The view will meet a damaged file at the same place, and reports it better. */
	return result == -ENOMEM ? result : 0;
}
