/* Opening a recording as a capture. */
#include "backend/recording/internal.h"
#include "files.h"

#include <sys/stat.h>

const char *recording_symfs(const struct recording *recording)
{
	return recording->symfs ? recording->symfs : "";
}

const char *recording_kallsyms(const struct recording *recording)
{
	return recording->kallsyms;
}

const char *recording_cache(const struct recording *recording)
{
	return recording->cache;
}

const char *recording_kcore(const struct recording *recording)
{
	return recording->kcore;
}

uint64_t recording_newest_time(const struct recording *recording)
{
	return max_u64(recording->newest_sample_ns, recording->capture->tracer ? recording->newest_other_ns : 0);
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

struct recording_layout recording_layout(const struct recording *recording)
{
	return (struct recording_layout){
		.file_bytes = recording->size,
		.data_offset = recording->data.offset,
		.is_whole_file = !recording->piped && !recording->cut && !recording->has_thread_files,
		.is_compressed = recording->compressed,
		.is_swapped = recording->swapped,
	};
}

struct capture *recording_capture(const struct recording *recording)
{
	return recording->capture;
}

static uint64_t total_for(int lane, const struct map *totals)
{
	uint64_t total = 0;

	map_each(slot, totals)
		total += lane_holds(lane, (int)slot->key) ? slot->number : 0;
	return total;
}

struct lane_extent recording_extent(const struct recording *recording, int lane)
{
	return (struct lane_extent){ total_for(lane, &recording->data_bytes),
				     total_for(lane, &recording->aux_records) };
}

const struct buf *recording_feature(const struct recording *recording, int feature)
{
	return has_feature(recording, feature) ? &recording->features[feature] : NULL;
}

static void recording_free(struct recording *recording)
{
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
	vec_each(part, &recording->parts)
		fd_close(&part->fd);
	vec_fini(&recording->parts);
	chunk_put(recording->early);
	free(recording->cache);
	free(recording->kcore);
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

static bool publish_events(struct recording *recording)
{
	vec_each(event, &recording->events) {
		struct declared_event model = { .attr = event->attr, .name = event->name, .format = event->format };

		model.tracepoint = event->format.size ? event->tracepoint : NULL;
		if (event == recording->events.items)
			model.trace_info = recording->trace_info;
		if (capture_add_event(recording->capture, &model))
			return false;
	}
	capture_publish_events(recording->capture);
	return true;
}

static int read_recording(struct recording *recording, const char *path, struct opened_recording *opened,
			  struct error *err)
{
	struct stat status;
	SCOPED_BUF(head);

	if (folder_open(recording, path, &head, err))
		return error_result(err);
	recording->fd = open_regular(buf_text(&head));
	if (recording->fd < 0 || fstat(recording->fd, &status))
		return error_set(err, recording->fd < 0 ? -recording->fd : EIO, "%s",
				 recording->fd == -EINVAL ? "it is not a regular file" : strerror(-recording->fd));
	recording->size = (uint64_t)status.st_size;
	opened->modified = status.st_mtime;
	if (header_read(recording, err))
		return error_result(err);
	folder_join(recording);
	if (index_build(recording, err))
		return error_result(err);
	if (!recording->events.count && recording->blocks.count)
		return error_in_file(err, recording->data.offset, "no event is declared among the records that begin");
	return !features_interpret(recording, &opened->status) && publish_events(recording) ? 0 : error_oom(err);
}

int recording_open(const struct recording_paths *paths, struct opened_recording *opened, struct error *err)
{
	static const struct recording_operations operations = { playback_next, playback_free, recording_read,
								recording_free };
	struct capture *capture = capture_new();
	struct recording *recording = capture ? calloc(1, sizeof(*recording)) : NULL;
	struct error cause;

	*opened = (struct opened_recording){ .capture = capture };
	if (!recording)
		return error_oom(err);
	recording->fd = -1;
	recording->capture = capture;
	capture->recording = recording;
	capture->operations = &operations;
	capture->sealed = true;
	if (resolve_option("symfs", paths->symfs, true, &recording->symfs, err) ||
	    resolve_option("kallsyms", paths->kallsyms, false, &recording->kallsyms, err))
		return error_result(err);
	if (read_recording(recording, paths->file, opened, &cause))
		return error_set(err, cause.code, "cannot mount %.200s: %.400s", paths->file, cause.text);
	return 0;
}
