/* The build ids of a live capture's executables, so that a copy of it is never decoded against other builds. */
#include "backend/export/writer.h"
#include "backend/perfdata/file.h"
#include "backend/symbols/builds.h"

static void add_entry(struct buf *out, const char *path, const struct build_id *id, uint16_t mode)
{
	struct build_id_record record = { { 0, mode | BUILD_ID_HAS_SIZE, 0 }, NO_PID, .id_size = id->size };
	size_t start = out->size;

	memcpy(record.id, id->bytes, sizeof(record.id));
	buf_add(out, &record, sizeof(record));
	buf_add(out, path, strlen(path) + 1);
	record_end(out, start);
}

struct listed_file {
	struct build_id id;
	char path[];
};

static struct build_id identify(const struct mapping *mapping)
{
	struct build_id id;

	/* With no entry a reader would trust whatever has the name now. */
	if (live_file_build_id(mapping, &id))
		memset(id.bytes, 0xff, id.size = sizeof(id.bytes));
	return id;
}

/* The format has one id for a path, so where a path has meant two builds it gets one that matches neither. */
static bool list_file(struct map *files, const struct mapping *mapping)
{
	const char *path = mapping->file->path;
	struct map_slot *slot = map_insert(files, hash_bytes(path, strlen(path), 0));
	struct build_id id = identify(mapping);
	struct listed_file *listed = slot ? slot->pointer : NULL;

	if (listed && memcmp(&listed->id, &id, sizeof(id)) != 0)
		memset(listed->id.bytes, 0xff, listed->id.size = sizeof(id.bytes));
	if (!slot || listed)
		return slot;
	listed = slot->pointer = malloc(sizeof(*listed) + strlen(path) + 1);
	if (listed) {
		listed->id = id;
		memcpy(listed->path, path, strlen(path) + 1);
	}
	return listed;
}

static bool list_segment(const struct segment *segment, struct tasks *tasks, struct map *seen, struct map *files)
{
	record_each(record, segment->data, segment->size) {
		uint64_t time_ns = record_trailer(record).time;
		const struct mapping *mapping;
		struct mmap_record mapped;

		tasks_apply(tasks, record, time_ns ? time_ns : segment->time_ns);
		if (record_header(record).type != PERF_RECORD_MMAP2)
			continue;
		memcpy(&mapped, record, sizeof(mapped));
		mapping = space_find(tasks_space(tasks, mapped.pid), mapped.start);
		if (mapping && mapping_names_file(mapping->file) && !map_find(seen, mapping->file->key) &&
		    !(map_insert(seen, mapping->file->key) && list_file(files, mapping)))
			return false;
	}
	return !tasks->failed;
}

void build_ids_write(struct capture *capture, struct buf *out)
{
	/* No CPU has this number, so the cursor gives sideband alone. */
	struct cursor *cursor = cursor_open(capture, MAX_CPUS, CURSOR_RETAINED, NULL);
	struct map seen = { 0 }, files = { 0 };
	struct tasks tasks = { 0 };
	struct segment segment;
	struct build_id kernel;
	int result = -ENOMEM;

	while (cursor && (result = cursor_next(cursor, &segment)) > 0) {
		out->failed |= segment.kind == SEGMENT_SIDEBAND && !list_segment(&segment, &tasks, &seen, &files);
		segment_fini(&segment);
	}
	out->failed |= result < 0;
	if (!live_kernel_build_id(&kernel))
		add_entry(out, KERNEL_MAP_NAME, &kernel, PERF_RECORD_MISC_KERNEL);
	map_each(slot, &files) {
		const struct listed_file *file = slot->pointer;

		if (file && file->id.size)
			add_entry(out, file->path, &file->id, PERF_RECORD_MISC_USER);
		free(slot->pointer);
	}
	map_fini(&files);
	map_fini(&seen);
	tasks_fini(&tasks);
	cursor_close(cursor);
}
