#include "backend/base/map.h"

#include "resident.h"

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

static size_t home_of(const struct map *map, uint64_t key)
{
	return mix(key) & (map->capacity - 1);
}

/* The key's slot, or the free one where it would go. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
	size_t i = home_of(map, key);

	while (map->slots[i].used && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

struct map_slot *map_find(const struct map *map, uint64_t key)
{
	struct map_slot *slot = map->count ? probe(map, key) : NULL;

	return slot && slot->used ? slot : NULL;
}

static bool map_grow(struct map *map)
{
	struct map larger = { .count = map->count, .capacity = map->capacity ? map->capacity * 2 : 8 };

	if (resident_admit(larger.capacity * sizeof(*larger.slots)))
		return false;
	larger.slots = malloc(larger.capacity * sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	/*
	 * Not calloc, which the compiler would also make of a memset. Its fresh pages would be read before they are
	 * written, so each would fault twice, and the second fault interrupts every CPU that runs one of our threads.
	 */
	explicit_bzero(larger.slots, larger.capacity * sizeof(*larger.slots));
	map_each(slot, map)
		*probe(&larger, slot->key) = *slot;
	free(map->slots);
	*map = larger;
	return true;
}

struct map_slot *map_insert(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);

	if (slot)
		return slot;
	if (map->count >= map->capacity / 2 && !map_grow(map))
		return NULL;
	slot = probe(map, key);
	*slot = (struct map_slot){ .key = key, .used = true };
	map->count++;
	return slot;
}

void *map_pointer(const struct map *map, uint64_t key)
{
	const struct map_slot *slot = map_find(map, key);

	return slot ? slot->pointer : NULL;
}

bool map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
	struct map_slot *slot = map_insert(map, key);

	if (slot)
		slot->pointer = pointer;
	return slot;
}

void *map_add_zeroed(struct map *map, uint64_t key, size_t size)
{
	void *item = resident_admit(size) ? NULL : calloc(1, size);

	if (item && map_set_pointer(map, key, item))
		return item;
	free(item);
	return NULL;
}

bool map_set_number(struct map *map, uint64_t key, uint64_t number)
{
	struct map_slot *slot = map_insert(map, key);

	if (slot)
		slot->number = number;
	return slot;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);
	size_t mask = map->capacity - 1, hole;

	if (!slot)
		return;
	hole = (size_t)(slot - map->slots);
	/*
	 * With linear probing, a lookup stops at an empty slot. Move back each later entry that the new hole would
	 * hide.
	 */
	for (size_t i = (hole + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
		if (((i - home_of(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].used = false;
	map->count--;
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
	for (size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0; i < map->capacity; i++)
		if (map->slots[i].used)
			return &map->slots[i];
	return NULL;
}

void map_fini(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	const uint8_t *at = bytes;
	uint64_t hash = mix(seed + size), last = 0;

	for (; size >= 8; at += 8, size -= 8)
		hash = mix(hash ^ load_u64(at)) + 1;
	if (size)
		memcpy(&last, at, size);
	return mix(hash ^ last);
}
