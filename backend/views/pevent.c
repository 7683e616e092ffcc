/*
 * Sideband as libipt's tools read it: the files sideband.pevent and secondary.pevent.
 *
 * libipt takes an exec in its primary file for a switch to that process, so what happened on other CPUs has to be in a
 * secondary one. Both files come from the same pass over the records, and each keeps its share.
 */
#include "backend/views/pevent.h"

#include "backend/decode/trace_info.h"
#include "backend/recording/recording.h"
#include "backend/symbols/builds.h"
#include "backend/views/select.h"
#include "views.h"

#include <limits.h>

struct pevent_stream {
	struct stream stream;
	struct timeline *timeline;
	int lane;
	bool is_secondary;
	bool begun, is_timed, last_was_secondary;
	uint64_t time_ns;
	struct map places; /* from a mapped file's key to where it was found */
};

/* libipt refuses a record that is not exactly its fixed part, a name padded to 8 bytes, and the trailer. */
static const struct layout {
	size_t fixed;
	bool has_name;
} layouts[] = {
	[PERF_RECORD_MMAP] = { offsetof(struct mmap_record, identity), true },
	[PERF_RECORD_LOST] = { sizeof(struct lost_record), false },
	[PERF_RECORD_COMM] = { sizeof(struct comm_record), true },
	[PERF_RECORD_EXIT] = { sizeof(struct task_record), false },
	[PERF_RECORD_THROTTLE] = { sizeof(struct throttle_record), false },
	[PERF_RECORD_UNTHROTTLE] = { sizeof(struct throttle_record), false },
	[PERF_RECORD_FORK] = { sizeof(struct task_record), false },
	[PERF_RECORD_MMAP2] = { sizeof(struct mmap_record), true },
	[PERF_RECORD_AUX] = { sizeof(struct aux_record), false },
	[PERF_RECORD_ITRACE_START] = { sizeof(struct comm_record), false },
	[PERF_RECORD_LOST_SAMPLES] = { HEADER_BYTES + 8, false },
	[PERF_RECORD_SWITCH] = { HEADER_BYTES, false },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { sizeof(struct comm_record), false },
};

const struct mapping *item_mapping(const struct timeline *timeline, const struct item *item)
{
	if (item->kind != ITEM_RECORD || item->header.size < offsetof(struct mmap_record, identity) ||
	    (item->header.type != PERF_RECORD_MMAP && item->header.type != PERF_RECORD_MMAP2))
		return NULL;
	return space_find(
		tasks_space(timeline_tasks(timeline), load_u32(item->record + offsetof(struct mmap_record, pid))),
		load_u64(item->record + offsetof(struct mmap_record, start)));
}

/*
 * libipt opens files by the names in the records. If a mount was given other places to look, by symfs= or as a bundle,
 * these name the files that our own decoder uses. Sets `*path` if it has one, and returns 0 or -errno.
 */
static int find_elsewhere(struct pevent_stream *pevent, const struct item *item, const char **path)
{
	struct capture *capture = timeline_capture(pevent->timeline);
	const struct recording *recording = capture_recording(capture);
	const struct mapping *mapping = item_mapping(pevent->timeline, item);
	struct map_slot *slot;
	SCOPED_BUF(found);
	int result;

	if (!recording || (!*recording_symfs(recording) && !recording_cache(recording)) || !mapping ||
	    !mapping_names_file(mapping->file) || strcmp(mapping->file->path, *path) != 0)
		return 0;
	slot = map_insert(&pevent->places, mapping->file->key);
	if (slot && !slot->pointer) {
		result = mapped_file_place(capture, mapping, &found);
		if (result == -ENOMEM || result == -EINTR)
			return result;
		slot->pointer = strdup(result ? mapping->file->path : buf_text(&found));
	}
	if (!slot || !slot->pointer)
		return -ENOMEM;
	*path = slot->pointer;
	return 0;
}

/* With one trailer for all, since libipt takes one sample type for the whole file. It does not know the later types. */
static int add_record(struct pevent_stream *pevent, const struct item *item, const struct live_trailer *trailer)
{
	struct layout layout =
		item->header.type < COUNT_OF(layouts) ? layouts[item->header.type] : (struct layout){ 0 };
	const char *name = layout.has_name ? (const char *)item->record + layout.fixed : NULL;
	int result;

	if (!layout.fixed || item->header.size < layout.fixed ||
	    (layout.has_name && !memchr(name, 0, min_u64(item->header.size - layout.fixed, 2 * (uint64_t)PATH_MAX))))
		return 0;
	result = layout.has_name ? find_elsewhere(pevent, item, &name) : 0;
	if (!result)
		record_add(&pevent->stream.text, item->record, layout.fixed, name, trailer);
	return result;
}

/* A record without a time describes what was there before, and was written on no CPU. */
static bool is_secondary(const struct pevent_stream *pevent, const struct item *item)
{
	int lane = capture_lane_of(timeline_capture(pevent->timeline), &item->stamp);

	if (item->kind != ITEM_RECORD || !record_is_sideband(item->header.type) || lane < 0 || lane == pevent->lane)
		return false;
	/* Without times libipt reads one file after the other, which would put the mappings out of order. */
	if (!pevent->is_timed)
		return item->header.type == PERF_RECORD_COMM;
	return item->stamp.time_ns != NO_TIME;
}

static void begin(struct pevent_stream *pevent)
{
	struct trace_info info;

	trace_info_read(timeline_capture(pevent->timeline), &info);
	pevent->begun = true;
	pevent->is_timed = info.conv.valid && trace_info_field(&info, PT_INFO_TSC_MASK);
	/*
	 * A time before the clock's zero would convert to the far future, and hold back all that follows. A trace
	 * without times stays at that zero, so there every record must be due at once.
	 */
	if ((int64_t)info.conv.zero > 0 || !pevent->is_timed)
		pevent->time_ns = info.conv.zero;
}

static int pevent_fill(struct stream *stream, size_t wanted)
{
	struct pevent_stream *pevent = CONTAINER_OF(stream, struct pevent_stream, stream);
	struct live_trailer trailer;
	struct item item;
	int result = timeline_next(pevent->timeline, &item);
	bool secondary;

	(void)wanted;
	if (result <= 0)
		return result;
	if (!pevent->begun)
		begin(pevent);
	secondary = is_secondary(pevent, &item);
	/* libipt merges the files by time alone, so a record must be later than the one before it in the other file. */
	if (pevent->is_timed)
		pevent->time_ns =
			max_u64(pevent->time_ns + (secondary != pevent->last_was_secondary), item.stamp.time_ns);
	pevent->last_was_secondary = secondary;
	if (secondary != pevent->is_secondary)
		return 1;
	trailer = (struct live_trailer){
		item.stamp.pid, item.stamp.tid, pevent->time_ns, (uint32_t)item.stamp.cpu, 0, 0
	};
	if (item.kind == ITEM_RECORD)
		return add_record(pevent, &item, &trailer) ?: 1;
	if (item.kind != ITEM_UNSELECTED)
		record_add_lost(&stream->text, item.kind == ITEM_OVERRUN ? item.missed : 1, &trailer);
	return 1;
}

static void pevent_close(struct stream *stream)
{
	struct pevent_stream *pevent = CONTAINER_OF(stream, struct pevent_stream, stream);

	map_each(slot, &pevent->places)
		free(slot->pointer);
	map_fini(&pevent->places);
	timeline_free(pevent->timeline);
	free(pevent);
}

static struct stream *open_share(struct scene *scene, const struct selection *selection, bool secondary,
				 struct job *wake)
{
	struct pevent_stream *pevent = calloc(1, sizeof(*pevent));

	if (!pevent)
		return NULL;
	pevent->stream = (struct stream){ .fill = pevent_fill, .close = pevent_close, .heavy = true };
	pevent->lane = selection->cpu;
	pevent->is_secondary = secondary;
	if (!select_timeline(&pevent->timeline, scene, selection, TIMELINE_SIDEBAND, CURSOR_ALL, wake))
		return &pevent->stream;
	stream_free(&pevent->stream);
	return NULL;
}

struct stream *pevent_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	return open_share(scene, selection, false, wake);
}

struct stream *pevent_secondary_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	return open_share(scene, selection, true, wake);
}
