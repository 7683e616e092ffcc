/* A perf.data file as a scene. */
#include "backend/recording/event_names.h"
#include "backend/recording/recording.h"
#include "backend/scene/internal.h"

#include <strings.h>

/* A recording has samples, and no counts, so `counters` lists its events without values. */
static int list_events(struct frozen *frozen)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(frozen->capture, i)); i++) {
		struct reading reading = { .row = i, .cpu = ALL_CPUS };

		if (!vec_reserve(&frozen->readings, 1) || !(reading.event = event_new(event->name)))
			return -ENOMEM;
		frozen->readings.items[frozen->readings.count++] = reading;
	}
	return 0;
}

/* The modifiers may be left out: "cycles" finds "cycles:ppp". With `plain`, it finds "cpu_core/cycles:ppp/" too. */
static int find_event(struct scene *scene, const char *name, bool plain)
{
	const struct declared_event *event;
	SCOPED_BUF(known);

	for (size_t i = 0; (event = capture_event(scene->frozen.capture, i)); i++) {
		known.size = 0;
		(plain ? event_name_add_plain : buf_str)(&known, event->name);
		if (!strcasecmp(buf_text(&known), name) ||
		    (!scene->chosen_event && event_name_begins(buf_text(&known), name)))
			scene->chosen_event = event;
	}
	return known.failed ? -ENOMEM : 0;
}

static int choose_event(struct scene *scene, const char *name, struct error *err)
{
	const struct declared_event *event;

	if (find_event(scene, name, false))
		return error_oom(err);
	scene->cores_apart = scene->chosen_event;
	if (!scene->chosen_event && find_event(scene, name, true))
		return error_oom(err);
	if (scene->chosen_event)
		return 0;
	error_format(err, EINVAL, "the recording has no event '%.100s'; it has", name);
	for (size_t i = 0; i < 16 && (event = capture_event(scene->frozen.capture, i)); i++) {
		SCOPED_BUF(shown);

		buf_escaped(&shown, event->name, strlen(event->name), "");
		error_append(err, "%s %s", i ? "," : "", buf_text(&shown));
	}
	return -EINVAL;
}

int scene_open_recording(const struct recording_options *options, struct scene **scene, struct error *err)
{
	struct frozen *frozen = (*scene = scene_new(SCENE_RECORDING)) ? &(*scene)->frozen : NULL;
	struct opened_recording opened;
	int result;

	if (!frozen || !(frozen->notices = text_log_new(NOTICES_HEADER, 0)) ||
	    !(frozen->intervals = text_log_new(INTERVALS_HEADER, 0)))
		return error_oom(err);
	text_log_set_running(frozen->notices, false, true);
	text_log_set_running(frozen->intervals, false, true);
	result = recording_open(&(struct recording_paths){ options->path, options->symfs, options->kallsyms }, &opened,
				err);
	frozen->capture = opened.capture;
	frozen->status = opened.status;
	(*scene)->birth = opened.modified;
	if (result)
		return result;
	if (list_events(frozen))
		return error_oom(err);
	return options->event ? choose_event(*scene, options->event, err) : 0;
}
