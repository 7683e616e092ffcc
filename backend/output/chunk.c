#include "backend/output/chunk.h"

#include "resident.h"

#include <sys/mman.h>

/* Below this, malloc. Above it, mappings of our own, which go back to the kernel the moment they are freed. */
#define SMALLEST_MAPPED (64 * KIB)
/* Enough for the chunks that a few replies, or a spool's writes, hold at one time. */
#define MOST_KEPT_BYTES (8 * MIB)

/* Recycled chunks that nobody holds, oldest first. */
static struct {
	pthread_mutex_t lock;
	struct chunk *chunks[MOST_KEPT_BYTES / SMALLEST_MAPPED];
	size_t count, bytes;
} kept = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void chunk_free(struct chunk *chunk)
{
	if (chunk->mapped)
		munmap(chunk->bytes, chunk->capacity);
	free(chunk);
}

/* Needs the lock. */
static struct chunk *unkeep(size_t index)
{
	struct chunk *chunk = kept.chunks[index];

	kept.bytes -= chunk->capacity;
	for (kept.count--; index < kept.count; index++)
		kept.chunks[index] = kept.chunks[index + 1];
	return chunk;
}

/* Needs the lock. Gives the number of bytes freed. */
static size_t keep_at_most(size_t bytes)
{
	size_t before = kept.bytes;

	while (kept.count && kept.bytes > bytes)
		chunk_free(unkeep(0));
	return before - kept.bytes;
}

static void keep(struct chunk *chunk)
{
	GUARD(&kept.lock);
	keep_at_most(MOST_KEPT_BYTES - chunk->capacity);
	kept.chunks[kept.count++] = chunk;
	kept.bytes += chunk->capacity;
}

/* The newest, since it is the likeliest to be in the CPU's cache. */
static struct chunk *take_kept(size_t capacity)
{
	GUARD(&kept.lock);
	for (size_t i = kept.count; i--;)
		if (kept.chunks[i]->capacity == capacity)
			return unkeep(i);
	return NULL;
}

static uint64_t shrink(struct resident_cache *cache, uint64_t wanted)
{
	uint64_t freed;

	(void)cache;
	if (pthread_mutex_trylock(&kept.lock))
		return 0;
	freed = keep_at_most(kept.bytes - min_u64(kept.bytes, wanted));
	pthread_mutex_unlock(&kept.lock);
	return freed;
}

static void register_cache(void)
{
	static struct resident_cache cache = { .shrink = shrink };

	resident_add_cache(&cache);
}

static uint8_t *map_bytes(size_t size, bool huge)
{
	size_t slack = huge ? LARGEST_CHUNK : 0, lead;
	uint8_t *bytes = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		return NULL;
	if (!huge)
		return bytes;
	lead = -(uintptr_t)bytes % LARGEST_CHUNK;
	if (lead)
		munmap(bytes, lead);
	munmap(bytes + lead + size, slack - lead);
	madvise(bytes + lead, size, MADV_HUGEPAGE);
	return bytes + lead;
}

struct chunk *chunk_on_heap(size_t capacity)
{
	struct chunk *chunk = malloc(sizeof(*chunk) + capacity);

	if (chunk)
		*chunk = (struct chunk){ .refs = 1, .capacity = capacity, .bytes = (uint8_t *)(chunk + 1) };
	return chunk;
}

struct chunk *chunk_new(size_t capacity, bool huge)
{
	struct chunk *chunk;
	uint8_t *bytes;

	if (capacity < SMALLEST_MAPPED)
		return chunk_on_heap(capacity);
	chunk = take_kept(capacity);
	bytes = chunk ? chunk->bytes : NULL;
	if (!chunk && !(chunk = chunk_on_heap(0)))
		return NULL;
	if (!bytes)
		bytes = map_bytes(capacity, huge && capacity % LARGEST_CHUNK == 0);
	*chunk = (struct chunk){ .refs = 1, .mapped = true, .capacity = capacity, .bytes = bytes };
	if (bytes)
		return chunk;
	free(chunk);
	return NULL;
}

struct chunk *chunk_copy(const void *bytes, size_t size)
{
	struct chunk *chunk = resident_admit(size) ? NULL : chunk_on_heap(size);

	if (chunk && size)
		memcpy(chunk->bytes, bytes, size);
	return chunk;
}

void chunk_touch(struct chunk *chunk)
{
	for (size_t at = 0; chunk && at < chunk->capacity; at += 4 * KIB)
		chunk->bytes[at] = 0;
}

struct chunk *chunk_get(struct chunk *chunk)
{
	if (chunk)
		ref_take(&chunk->refs);
	return chunk;
}

void chunk_put(struct chunk *chunk)
{
	if (!chunk || !ref_drop(&chunk->refs))
		return;
	if (chunk->recycled)
		keep(chunk);
	else
		chunk_free(chunk);
}

void chunk_recycle(struct chunk *chunk)
{
	static pthread_once_t registered = PTHREAD_ONCE_INIT;

	pthread_once(&registered, register_cache);
	chunk->recycled = chunk->mapped && chunk->capacity <= LARGEST_CHUNK;
	chunk_put(chunk);
}

void chunk_free_recycled(void)
{
	GUARD(&kept.lock);
	keep_at_most(0);
}

bool chunk_is_shared(const struct chunk *chunk)
{
	return __atomic_load_n(&chunk->refs, __ATOMIC_ACQUIRE) > 1;
}
