#include "backend/symbols/image.h"

#include "backend/base/map.h"

#include <sys/stat.h>

/* These limits count only the images that no reader is using. */
#define IDLE_BYTES (64 * MIB)
#define IDLE_IMAGES 256

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *newest;

static void image_free(struct image *image)
{
	symbol_table_fini(&image->table);
	vec_fini(&image->segments);
	free(image);
}

/* Takes a reference to the image with that key, adding `fresh` if there is none. */
static struct image *cache_take(uint64_t key, struct image *fresh)
{
	struct image **link = &newest, *image;

	GUARD(&cache_lock);
	while (*link && (*link)->key != key)
		link = &(*link)->older;
	image = *link ? *link : fresh;
	if (*link)
		*link = image->older;
	if (image) {
		image->refs++;
		image->older = newest;
		newest = image;
	}
	return image;
}

struct image *image_get(uint64_t key, image_loader load, void *context)
{
	struct image *image = cache_take(key, NULL), *fresh = image ? NULL : calloc(1, sizeof(*fresh));

	if (!fresh)
		return image;
	/* Outside the lock, so that a slow disk holds up only the reader that needs it. */
	fresh->key = key;
	load(fresh, context);
	symbol_table_seal(&fresh->table);
	image = fresh->table.names.failed ? NULL : cache_take(key, fresh);
	if (image != fresh)
		image_free(fresh);
	return image;
}

void image_put(struct image *image)
{
	uint64_t bytes = 0, count = 0, now = now_ns();

	GUARD(&cache_lock);
	if (!image || --image->refs)
		return;
	for (struct image **link = &newest; (image = *link);) {
		uint64_t own = image->table.names.size + image->table.symbols.capacity * sizeof(struct symbol);
		bool expired = image->expires_ns && image->expires_ns <= now;

		if (!image->refs && (expired || bytes + own > IDLE_BYTES || count == IDLE_IMAGES)) {
			*link = image->older;
			image_free(image);
			continue;
		}
		bytes += image->refs ? 0 : own;
		count += !image->refs;
		link = &image->older;
	}
}

uint64_t image_key(int fd, uint64_t seed)
{
	struct stat file;

	if (fd < 0 || fstat(fd, &file))
		return seed;
	uint64_t facts[] = { file.st_dev, file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_ctim.tv_sec,
			     (uint64_t)file.st_ctim.tv_nsec };

	return hash_bytes(facts, sizeof(facts), seed);
}

const struct image_segment *image_segment(const struct image *image, uint64_t offset)
{
	vec_each(segment, &image->segments)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}
