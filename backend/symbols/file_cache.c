#include "backend/symbols/file_cache.h"

#include "backend/base/map.h"

#include <sys/stat.h>

/* Keeps the newest idle entries that fit in so many bytes, and frees the rest. Returns the bytes freed. */
static uint64_t keep_idle(struct file_cache *cache, uint64_t bytes)
{
	uint64_t freed = 0, count = cache->idle_entries, now = now_ns();

	for (struct cache_entry **link = &cache->newest, *entry; (entry = *link);) {
		bool expired = entry->expires_ns && entry->expires_ns <= now;

		if (!entry->refs && (expired || !count || entry->bytes > bytes)) {
			*link = entry->older;
			freed += entry->bytes;
			cache->free(entry);
			continue;
		}
		bytes -= entry->refs ? 0 : entry->bytes;
		count -= !entry->refs;
		link = &entry->older;
	}
	return freed;
}

static uint64_t shrink(struct resident_cache *resident, uint64_t wanted)
{
	struct file_cache *cache = CONTAINER_OF(resident, struct file_cache, resident);
	uint64_t idle = 0, freed;

	if (pthread_mutex_trylock(&cache->lock))
		return 0;
	for (const struct cache_entry *entry = cache->newest; entry; entry = entry->older)
		idle += entry->refs ? 0 : entry->bytes;
	freed = keep_idle(cache, idle - min_u64(idle, wanted));
	pthread_mutex_unlock(&cache->lock);
	return freed;
}

/* Makes the entry with that key the newest, adding `fresh` if there is none. */
static struct cache_entry *take(struct file_cache *cache, uint64_t key, struct cache_entry *fresh)
{
	struct cache_entry **link = &cache->newest, *entry;

	GUARD(&cache->lock);
	while (*link && (*link)->key != key)
		link = &(*link)->older;
	entry = *link ? *link : fresh;
	if (*link)
		*link = entry->older;
	if (entry) {
		entry->refs++;
		entry->older = cache->newest;
		cache->newest = entry;
	}
	return entry;
}

struct cache_entry *file_cache_find(struct file_cache *cache, uint64_t key)
{
	return take(cache, key, NULL);
}

struct cache_entry *file_cache_add(struct file_cache *cache, struct cache_entry *fresh)
{
	struct cache_entry *entry = take(cache, fresh->key, fresh);

	if (!__atomic_test_and_set(&cache->registered, __ATOMIC_RELAXED)) {
		cache->resident.shrink = shrink;
		resident_add_cache(&cache->resident);
	}
	if (entry != fresh)
		cache->free(fresh);
	return entry;
}

void file_cache_put(struct file_cache *cache, struct cache_entry *entry)
{
	GUARD(&cache->lock);
	if (!--entry->refs)
		keep_idle(cache, cache->idle_bytes);
}

uint64_t file_cache_key(int fd, uint64_t seed)
{
	struct stat file;

	if (fd < 0 || fstat(fd, &file))
		return seed;
	uint64_t facts[] = { file.st_dev, file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_ctim.tv_sec,
			     (uint64_t)file.st_ctim.tv_nsec };

	return hash_bytes(facts, sizeof(facts), seed);
}
