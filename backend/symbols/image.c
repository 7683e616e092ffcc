#include "backend/symbols/image.h"

#include "backend/base/map.h"
#include "resident.h"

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
	vec_fini(&image->history);
	free(image);
}

static uint64_t image_bytes(const struct image *image)
{
	return image->table.names.size + image->table.symbols.capacity * sizeof(struct symbol);
}

/* Frees the oldest image that no reader uses. The caller asks again while it needs more. */
static uint64_t shrink(struct resident_cache *cache, uint64_t wanted)
{
	struct image **oldest = NULL, *image;
	uint64_t freed = 0;

	(void)cache;
	(void)wanted;
	if (pthread_mutex_trylock(&cache_lock))
		return 0;
	for (struct image **link = &newest; *link; link = &(*link)->older)
		oldest = (*link)->refs ? oldest : link;
	if (oldest) {
		image = *oldest;
		*oldest = image->older;
		freed = sizeof(*image) + image_bytes(image);
		image_free(image);
	}
	pthread_mutex_unlock(&cache_lock);
	return freed;
}

static void register_cache(void)
{
	static struct resident_cache cache = { .shrink = shrink };

	resident_add_cache(&cache);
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
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct image *image = cache_take(key, NULL), *fresh = image ? NULL : calloc(1, sizeof(*fresh));

	if (!fresh)
		return image;
	pthread_once(&once, register_cache);
	/* Outside the lock, so that a slow disk holds up no other file. Errands for one file take turns, so it loads
	 * once. */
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
		uint64_t own = image_bytes(image);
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
