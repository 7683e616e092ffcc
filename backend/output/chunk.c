#include "backend/output/chunk.h"

#include "resident.h"

#include <sys/mman.h>

/* Below this, malloc. Above it, mappings of our own, which go back to the kernel the moment they are freed. */
#define SMALLEST_MAPPED (64 * KIB)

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
	struct chunk *chunk = chunk_on_heap(capacity < SMALLEST_MAPPED ? capacity : 0);

	if (!chunk || capacity < SMALLEST_MAPPED)
		return chunk;
	*chunk = (struct chunk){ 1, true, capacity, map_bytes(capacity, huge && capacity % LARGEST_CHUNK == 0) };
	if (chunk->bytes)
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
	if (chunk->mapped)
		munmap(chunk->bytes, chunk->capacity);
	free(chunk);
}

bool chunk_is_shared(const struct chunk *chunk)
{
	return __atomic_load_n(&chunk->refs, __ATOMIC_ACQUIRE) > 1;
}
