/* The build ids of a live capture's executables, so that a copy of it is never decoded against other builds. */
#include "backend/export/writer.h"
#include "backend/machine/vdso.h"
#include "backend/output/blob.h"
#include "backend/perfdata/file.h"
#include "backend/symbols/builds.h"
#include "backend/symbols/hold.h"
#include "errand.h"

/* Listed as [vdso], it would make perf pass over its own vDSO: see capture/vdso_id.c. This is what ldd calls it. */
#define VDSO_SONAME "linux-vdso.so.1"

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

/* With no capture, nothing is opened and the file counts as not found. */
static struct build_id identify(struct capture *capture, const struct mapping *mapping)
{
	struct build_id id;

	/* With no entry a reader would trust whatever has the name now. */
	if (!capture || live_file_build_id(capture, mapping, &id))
		memset(id.bytes, 0xff, id.size = sizeof(id.bytes));
	return id;
}

/* The format has one id for a path, so where a path has meant two builds it gets one that matches neither. */
static bool list_file(struct capture *capture, struct map *files, const struct mapping *mapping)
{
	const char *path = mapping->file->path;
	struct map_slot *slot = map_insert(files, hash_bytes(path, strlen(path), 0));
	struct build_id id = identify(capture, mapping);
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

static bool list_segment(struct capture *capture, const struct segment *segment, struct tasks *tasks, struct map *seen,
			 struct map *files)
{
	record_each(record, segment->data, segment->size) {
		uint64_t time_ns = record_trailer(record).time;
		const struct mapping *mapping;
		struct mmap_record mapped;
		uint64_t key;

		tasks_apply(tasks, record, time_ns ? time_ns : segment->time_ns);
		if (record_header(record).type != PERF_RECORD_MMAP2)
			continue;
		memcpy(&mapped, record, sizeof(mapped));
		mapping = space_find(tasks_space(tasks, mapped.pid), mapped.start);
		if (!mapping || !mapping_names_file(mapping->file))
			continue;
		/* A file that was rewritten in place has been two builds under one inode. */
		key = capture && !(mapped.header.misc & PERF_RECORD_MISC_MMAP_DATA)
			      ? hold_build_key(capture, mapping->file)
			      : mapping->file->key;
		if (!map_find(seen, key) && !(map_insert(seen, key) && list_file(capture, files, mapping)))
			return false;
	}
	return !tasks->failed;
}

void build_ids_write(struct capture *capture, bool look, struct buf *out)
{
	/* No CPU has this number, so the cursor gives sideband alone. */
	struct cursor *cursor = cursor_open(capture, MAX_CPUS, CURSOR_RETAINED, NULL);
	struct map seen = { 0 }, files = { 0 };
	struct tasks tasks = { 0 };
	struct segment segment;
	struct build_id kernel;
	int result = -ENOMEM;

	while (cursor && (result = cursor_next(cursor, &segment)) > 0) {
		out->failed |= segment.kind == SEGMENT_SIDEBAND &&
			       !list_segment(look ? capture : NULL, &segment, &tasks, &seen, &files);
		segment_fini(&segment);
	}
	out->failed |= result < 0;
	if (!live_kernel_build_id(&kernel))
		add_entry(out, KERNEL_MAP_NAME, &kernel, PERF_RECORD_MISC_KERNEL);
	if (vdso_build_id()->size)
		add_entry(out, VDSO_SONAME, vdso_build_id(), PERF_RECORD_MISC_USER);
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

/*
 * The end of a snapshot's perf.data. stat needs its size and must open no file, so the table of build ids is given room
 * for every executable, and is filled in at the first read.
 */
struct late_end {
	struct blob_source source;
	struct capture *capture;
	pthread_mutex_t lock;
	struct buf bytes;
	uint64_t offset;   /* of `bytes` in the file */
	size_t section_at; /* where in `bytes` the table's offset and size stand */
	bool filled;
};

static int fill_in(struct late_end *end)
{
	struct section section;
	SCOPED_BUF(table);
	char *room;

	build_ids_write(end->capture, true, &table);
	/* A signal cuts the search short, and what it left out must not be kept. */
	if (errands_interrupted())
		return -EINTR;
	memcpy(&section, end->bytes.data + end->section_at, sizeof(section));
	if (table.failed || table.size > section.size)
		return table.failed ? -ENOMEM : -EIO;
	room = end->bytes.data + (section.offset - end->offset);
	memset(room, 0, section.size);
	memcpy(room, buf_text(&table), table.size);
	section.size = table.size;
	memcpy(end->bytes.data + end->section_at, &section, sizeof(section));
	end->filled = true;
	return 0;
}

static int late_end_read(struct blob_source *source, uint64_t offset, void *bytes, size_t size)
{
	struct late_end *end = CONTAINER_OF(source, struct late_end, source);

	GUARD(&end->lock);
	int result = end->filled ? 0 : fill_in(end);

	if (!result)
		memcpy(bytes, end->bytes.data + offset, size);
	return result;
}

static void late_end_free(struct blob_source *source)
{
	struct late_end *end = CONTAINER_OF(source, struct late_end, source);

	capture_put(end->capture);
	buf_fini(&end->bytes);
	free(end);
}

int build_ids_defer(struct capture *capture, uint64_t features, struct buf *bytes, struct blob *blob)
{
	struct late_end *end = bytes->failed ? NULL : malloc(sizeof(*end));
	size_t earlier = (size_t)__builtin_popcountll(features & (((uint64_t)1 << FEATURE_BUILD_ID) - 1));

	if (!end)
		return -ENOMEM;
	*end = (struct late_end){ .source = { .read = late_end_read, .free = late_end_free },
				  .capture = capture_get(capture),
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .bytes = *bytes,
				  .offset = blob_size(blob),
				  .section_at = earlier * sizeof(struct section),
				  .filled = !(features >> FEATURE_BUILD_ID & 1) };
	*bytes = (struct buf){ 0 };
	blob_set_source(blob, &end->source);
	blob_add_sourced(blob, 0, end->bytes.size);
	return 0;
}
