/* The table `dsos`: each executable that the retained records map, and whether we have that very build. */
#include "backend/decode/timeline.h"
#include "backend/output/table.h"
#include "backend/symbols/builds.h"
#include "backend/views/select.h"
#include "text.h"
#include "views.h"

#define BATCH_RECORDS 64

struct dsos_stream {
	struct stream stream;
	struct timeline *timeline;
	struct map seen, rows;
	struct symbols *symbols;
};

/* False if the set already had the key. */
static bool is_new(struct dsos_stream *dsos, struct map *set, uint64_t key)
{
	if (map_find(set, key))
		return false;
	dsos->stream.text.failed |= !map_insert(set, key);
	return true;
}

static void add_row(struct dsos_stream *dsos, const struct mapping *mapping, bool in_kernel)
{
	const char *path = mapping->file->path;
	struct buf *out = &dsos->stream.text;
	size_t start = out->size;
	struct build_id id;
	int error = in_kernel ? symbols_find_kernel(dsos->symbols, timeline_tasks(dsos->timeline), mapping, &id)
			      : symbols_find_file(dsos->symbols, mapping, &id);

	out->failed |= error == -ENOMEM;
	table_name(out, has_prefix(path, KERNEL_MAP_NAME) ? KERNEL_MAP_NAME : path);
	table_name(out, build_id_text(&id).text);
	table_number(out, !error, true);
	table_name(out, symbols_reason(error));
	table_end(out);
	if (!out->failed && !is_new(dsos, &dsos->rows, hash_bytes(out->data + start, out->size - start, 0)))
		out->size = start;
}

static void add_mapping(struct dsos_stream *dsos, const struct mapping *mapping, bool in_kernel)
{
	if ((in_kernel || !mapping_is_anonymous(mapping)) &&
	    is_new(dsos, &dsos->seen, symbols_file_key(dsos->symbols, mapping)))
		add_row(dsos, mapping, in_kernel);
}

static void add_item(struct dsos_stream *dsos, const struct item *item)
{
	const struct mapping *mapping;
	uint32_t pid;

	if (item->kind != ITEM_RECORD || item->header.size <= offsetof(struct mmap_record, identity) ||
	    (item->header.type != PERF_RECORD_MMAP && item->header.type != PERF_RECORD_MMAP2) ||
	    item->header.misc & PERF_RECORD_MISC_MMAP_DATA)
		return;
	pid = load_u32(item->record + offsetof(struct mmap_record, pid));
	mapping = space_find(tasks_space(timeline_tasks(dsos->timeline), pid),
			     load_u64(item->record + offsetof(struct mmap_record, start)));
	if (mapping && pid != NO_PID)
		add_mapping(dsos, mapping, false);
}

/*
 * This comes last, because a module's MMAP record may precede that of the kernel, which is needed to choose the
 * kallsyms.
 */
static void add_kernel(struct dsos_stream *dsos)
{
	const struct space *space = tasks_space(timeline_tasks(dsos->timeline), NO_PID);

	space_each(mapping, space)
		add_mapping(dsos, mapping, true);
}

static int dsos_fill(struct stream *stream, size_t wanted)
{
	struct dsos_stream *dsos = CONTAINER_OF(stream, struct dsos_stream, stream);
	struct item item;
	int result = 1;

	(void)wanted;
	for (int taken = 0; taken < BATCH_RECORDS && (result = timeline_next(dsos->timeline, &item)) > 0; taken++)
		add_item(dsos, &item);
	if (!result)
		add_kernel(dsos);
	return result;
}

static void dsos_close(struct stream *stream)
{
	struct dsos_stream *dsos = CONTAINER_OF(stream, struct dsos_stream, stream);

	symbols_free(dsos->symbols);
	map_fini(&dsos->seen);
	map_fini(&dsos->rows);
	timeline_free(dsos->timeline);
	free(dsos);
}

struct stream *dsos_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct dsos_stream *dsos = calloc(1, sizeof(*dsos));

	if (!dsos)
		return NULL;
	dsos->stream = (struct stream){ .fill = dsos_fill, .close = dsos_close, .heavy = true };
	buf_str(&dsos->stream.text, "path\tbuild_id\tfound\treason\n");
	if (!select_timeline(&dsos->timeline, scene, selection, TIMELINE_SIDEBAND, CURSOR_RETAINED, wake) &&
	    (dsos->symbols = symbols_new(timeline_capture(dsos->timeline))))
		return &dsos->stream;
	stream_free(&dsos->stream);
	return NULL;
}
