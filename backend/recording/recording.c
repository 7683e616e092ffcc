/* Opening a recording as a scene. */
#include "backend/events/resolve.h"
#include "backend/recording/event_names.h"
#include "backend/recording/internal.h"
#include "backend/scene/scene.h"

#include <strings.h>
#include <sys/stat.h>

const char *recording_symfs(const struct recording *recording)
{
	return recording->symfs ? recording->symfs : "";
}

const char *recording_kallsyms(const struct recording *recording)
{
	return recording->kallsyms;
}

bool recording_keeps_cores_apart(const struct recording *recording)
{
	return recording->cores_apart;
}

bool recording_has_samples(const struct recording *recording, size_t event_index)
{
	return recording->events.items[event_index].has_samples;
}

bool recording_is_big_endian(const struct recording *recording)
{
	return recording->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

size_t recording_long_bytes(const struct recording *recording)
{
	return recording->long_bytes;
}

const uint64_t *recording_event_ids(const struct recording *recording, size_t index, size_t *count)
{
	*count = recording->events.items[index].ids.count;
	return recording->events.items[index].ids.items;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	vec_each(event, &recording->events) {
		buf_fini(&event->format);
		vec_fini(&event->ids);
	}
	for (int feature = 0; feature < FEATURE_BITS; feature++)
		buf_fini(&recording->features[feature]);
	vec_fini(&recording->events);
	vec_fini(&recording->blocks);
	buf_fini(&recording->trace_info);
	map_fini(&recording->build_ids);
	map_fini(&recording->data_bytes);
	map_fini(&recording->aux_records);
	fd_close(&recording->fd);
	free(recording->symfs);
	free(recording->kallsyms);
	free(recording);
}

/* The daemon leaves its folder, so the path is made absolute now. */
static int resolve_option(const char *option, const char *path, bool folder, char **resolved, struct error *err)
{
	struct stat status;

	if (!path)
		return 0;
	*resolved = realpath(path, NULL);
	if (!*resolved || stat(*resolved, &status))
		return error_set(err, errno, "cannot use %s=%.200s: %s", option, path, strerror(errno));
	if (folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s=%.200s is not a %s", option, path,
				 folder ? "folder" : "regular file");
	return 0;
}

/* A recording has samples, and no counts, so `counters` lists its events without values. */
static bool publish_events(struct recording *recording, struct scene *scene)
{
	vec_each(event, &recording->events) {
		struct declared_event model = { .attr = event->attr, .name = event->name, .format = event->format };
		struct reading reading = { .row = scene->readings.count, .cpu = ALL_CPUS };

		model.tracepoint = event->format.size ? event->tracepoint : NULL;
		if (event == recording->events.items)
			model.trace_info = recording->trace_info;
		if (!capture_add_event(recording->capture, &model) || !vec_reserve(&scene->readings, 1) ||
		    !(reading.event = event_new(event->name)))
			return false;
		scene->readings.items[scene->readings.count++] = reading;
	}
	capture_publish_events(recording->capture);
	return true;
}

static int read_recording(struct recording *recording, const char *path, struct scene *scene, struct error *err)
{
	struct stat status;

	recording->fd = open_regular(path);
	if (recording->fd < 0 || fstat(recording->fd, &status))
		return error_set(err, recording->fd < 0 ? -recording->fd : EIO, "%s",
				 recording->fd == -EINVAL ? "it is not a regular file" : strerror(-recording->fd));
	recording->size = (uint64_t)status.st_size;
	scene->birth = status.st_mtime;
	if (header_read(recording, err) || index_build(recording, err))
		return error_result(err);
	if (!recording->events.count && recording->blocks.count)
		return error_in_file(err, recording->data.offset, "no event is declared among the records that begin");
	return features_interpret(recording, &scene->status) && publish_events(recording, scene) ? 0 : error_oom(err);
}

/* The modifiers may be left out: "cycles" finds "cycles:ppp". With `plain`, it finds "cpu_core/cycles:ppp/" too. */
static int find_event(struct scene *scene, const char *name, bool plain)
{
	const struct declared_event *event;
	SCOPED_BUF(known);

	for (size_t i = 0; (event = capture_event(scene->capture, i)); i++) {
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
	scene->capture->recording->cores_apart = scene->chosen_event;
	if (!scene->chosen_event && find_event(scene, name, true))
		return error_oom(err);
	if (scene->chosen_event)
		return 0;
	error_format(err, EINVAL, "the recording has no event '%.100s'; it has", name);
	for (size_t i = 0; i < 16 && (event = capture_event(scene->capture, i)); i++) {
		SCOPED_BUF(shown);

		buf_escaped(&shown, event->name, strlen(event->name), "");
		error_append(err, "%s %s", i ? "," : "", buf_text(&shown));
	}
	return -EINVAL;
}

int recording_open(const struct recording_options *options, struct scene *scene, struct error *err)
{
	struct recording *recording = (scene->capture = capture_new()) ? calloc(1, sizeof(*recording)) : NULL;
	struct error cause;

	if (!recording)
		return error_oom(err);
	recording->fd = -1;
	recording->capture = scene->capture;
	scene->capture->recording = recording;
	scene->capture->sealed = true;
	if (resolve_option("symfs", options->symfs, true, &recording->symfs, err) ||
	    resolve_option("kallsyms", options->kallsyms, false, &recording->kallsyms, err))
		return error_result(err);
	if (read_recording(recording, options->path, scene, &cause))
		return error_set(err, cause.code, "cannot mount %.200s: %.400s", options->path, cause.text);
	return options->event ? choose_event(scene, options->event, err) : 0;
}
