/* A perf.data with a longer table of build ids. The table moves to the end, and all else is read from the original. */
#include "backend/export/bundle.h"
#include "backend/output/blob.h"

struct original {
	struct blob_source source;
	struct blob *blob;
};

static int read_exactly(const struct blob *blob, uint64_t offset, void *bytes, size_t size)
{
	SCOPED_BUF(read);
	int result = blob_read(blob, offset, size, &read);

	if (result || read.size != size)
		return result ? result : -EIO;
	if (size)
		memcpy(bytes, read.data, size);
	return 0;
}

static int original_read(struct blob_source *source, uint64_t offset, void *bytes, size_t size)
{
	return read_exactly(CONTAINER_OF(source, struct original, source)->blob, offset, bytes, size);
}

static void original_free(struct blob_source *source)
{
	struct original *original = CONTAINER_OF(source, struct original, source);

	blob_free(original->blob);
	free(original);
}

static uint64_t path_key(const char *path, size_t most)
{
	return hash_bytes(path, strnlen(path, most), 0);
}

/* Adds the paths that the table lacks. One that has meant two builds gets an id that matches neither. */
static void extend(struct buf *table, const struct cargo_list *list)
{
	struct map places = { 0 };
	size_t old = 0;

	for (size_t size; table->size - old > sizeof(struct build_id_record); old += size) {
		size = record_header(table->data + old).size;
		if (size <= sizeof(struct build_id_record) || size > table->size - old)
			break;
		table->failed |= !map_set_number(&places,
						 path_key(table->data + old + sizeof(struct build_id_record),
							  size - sizeof(struct build_id_record)),
						 old);
	}
	table->size = old;
	vec_each(build, &list->builds) {
		uint16_t mode = strcmp(build->path, KERNEL_MAP_NAME) ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
		struct build_id_record record = { { 0, mode | BUILD_ID_HAS_SIZE, 0 },
						  NO_PID,
						  .id_size = build->id.size };
		uint64_t key = path_key(build->path, UINT16_MAX);
		const struct map_slot *place = map_find(&places, key);
		size_t start = table->size;

		if (table->failed)
			break;
		memcpy(record.id, build->id.bytes, sizeof(record.id));
		if (place) {
			char *id = table->data + place->number + offsetof(struct build_id_record, id);

			if (place->number >= old && memcmp(id, record.id, sizeof(record.id)) != 0)
				memset(id, 0xff, sizeof(record.id));
			continue;
		}
		table->failed |= !map_set_number(&places, key, start);
		buf_add(table, &record, sizeof(record));
		buf_add(table, build->path, strlen(build->path) + 1);
		record_end(table, start);
	}
	map_fini(&places);
}

static int relist(const struct blob *plain, struct file_header *header, const struct cargo_list *list,
		  struct blob *blob)
{
	const uint64_t bit = (uint64_t)1 << FEATURE_BUILD_ID, at = header->data.offset + header->data.size;
	size_t count = 0, place = (size_t)__builtin_popcountll(header->features[0] & (bit - 1));
	size_t growth = header->features[0] & bit ? 0 : sizeof(struct section);
	struct section sections[FEATURE_BITS];
	SCOPED_BUF(table);
	int result;

	for (size_t i = 0; i < COUNT_OF(header->features); i++)
		count += (size_t)__builtin_popcountll(header->features[i]);
	result = read_exactly(plain, at, sections, count * sizeof(*sections));
	if (!result && !growth)
		result = blob_read(plain, sections[place].offset, sections[place].size, &table);
	if (result)
		return result;
	extend(&table, list);
	for (size_t i = 0; i < count; i++)
		sections[i].offset += sections[i].offset >= at ? growth : 0;
	if (growth)
		memmove(sections + place + 1, sections + place, (count - place) * sizeof(*sections));
	sections[place] = (struct section){ blob_size(plain) + growth, table.size };
	header->features[0] |= bit;
	blob_add(blob, header, sizeof(*header));
	blob_add_sourced(blob, sizeof(*header), at - sizeof(*header));
	blob_add(blob, sections, count * sizeof(*sections) + growth);
	blob_add_sourced(blob, at + count * sizeof(*sections), blob_size(plain) - at - count * sizeof(*sections));
	blob_add_buf(blob, &table);
	return 0;
}

int export_relisted(struct blob *plain, const struct cargo_list *list, struct blob **relisted)
{
	struct file_header header;
	struct original *original;
	struct blob *blob;

	/* A file in the other byte order, or from before there were features, stays as it is. */
	if (!list->builds.count || read_exactly(plain, 0, &header, sizeof(header)) || header.size != sizeof(header) ||
	    header.data.offset < sizeof(header))
		return blob_finish(plain, 0, relisted);
	blob = blob_new();
	original = blob ? malloc(sizeof(*original)) : NULL;
	if (!original) {
		blob_free(plain);
		return blob_finish(blob, -ENOMEM, relisted);
	}
	*original = (struct original){ { original_read, original_free }, plain };
	blob_set_source(blob, &original->source);
	return blob_finish(blob, relist(plain, &header, list, blob), relisted);
}
