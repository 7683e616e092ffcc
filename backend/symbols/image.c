#include "backend/symbols/image.h"

static void image_free(struct cache_entry *entry)
{
	struct image *image = CONTAINER_OF(entry, struct image, cached);

	symbol_table_fini(&image->table);
	vec_fini(&image->segments);
	vec_fini(&image->history);
	free(image);
}

static struct file_cache cache = { image_free, .idle_bytes = 64 * MIB, .idle_entries = 256,
				   .lock = PTHREAD_MUTEX_INITIALIZER };

struct image *image_get(uint64_t key, image_loader load, void *context)
{
	struct cache_entry *found = file_cache_find(&cache, key);
	struct image *fresh;

	if (found)
		return CONTAINER_OF(found, struct image, cached);
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return NULL;
	/* No lock is held, so a slow disk holds up no other file. Errands for one file take turns, so it loads once. */
	fresh->cached.key = key;
	load(fresh, context);
	symbol_table_seal(&fresh->table);
	fresh->cached.bytes =
		sizeof(*fresh) + fresh->table.names.size + fresh->table.symbols.capacity * sizeof(struct symbol);
	if (fresh->table.names.failed) {
		image_free(&fresh->cached);
		return NULL;
	}
	found = file_cache_add(&cache, &fresh->cached);
	return CONTAINER_OF(found, struct image, cached);
}

void image_put(struct image *image)
{
	if (image)
		file_cache_put(&cache, &image->cached);
}

const struct image_segment *image_segment(const struct image *image, uint64_t offset)
{
	vec_each(segment, &image->segments)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}
