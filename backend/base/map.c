#include "backend/base/map.h"

#include "resident.h"

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

static uint32_t mask_of(const struct map *map)
{
	return (uint32_t)(2 * map->capacity - 1);
}

static struct map_slot *slot_of(const struct map *map, uint32_t entry)
{
	return &map->slots[(entry & mask_of(map)) - 1];
}

/* The key's entry, or the free one where it would go. */
static uint32_t *probe(const struct map *map, uint64_t key)
{
	uint32_t hash = (uint32_t)mix(key), mask = mask_of(map), i = hash & mask;

	while (map->entries[i] && ((map->entries[i] ^ hash) > mask || slot_of(map, map->entries[i])->key != key))
		i = (i + 1) & mask;
	return &map->entries[i];
}

static uint32_t entry_for(const struct map *map, const struct map_slot *slot)
{
	return ((uint32_t)mix(slot->key) & ~mask_of(map)) | (uint32_t)(slot - map->slots + 1);
}

struct map_slot *map_find(const struct map *map, uint64_t key)
{
	uint32_t entry = map->count ? *probe(map, key) : 0;

	return entry ? slot_of(map, entry) : NULL;
}

/* Slots and entries share one block. */
static bool map_grow(struct map *map)
{
	size_t capacity = map->capacity ? map->capacity * 2 : 4, each = sizeof(struct map_slot) + 2 * sizeof(uint32_t);
	struct map_slot *slots =
		capacity > INT32_MAX ? NULL : resident_grow(map->slots, map->capacity * each, capacity * each);

	if (!slots)
		return false;
	*map = (struct map){ slots, map->count, capacity, (uint32_t *)(slots + capacity) };
	memset(map->entries, 0, 2 * capacity * sizeof(uint32_t));
	map_each(slot, map)
		*probe(map, slot->key) = entry_for(map, slot);
	return true;
}

struct map_slot *map_insert(struct map *map, uint64_t key)
{
	uint32_t *entry = map->slots ? probe(map, key) : NULL;
	struct map_slot *slot;

	if (entry && *entry)
		return slot_of(map, *entry);
	if (!entry || map->count == map->capacity) {
		if (!map_grow(map))
			return NULL;
		entry = probe(map, key);
	}
	slot = &map->slots[map->count++];
	*slot = (struct map_slot){ .key = key };
	*entry = entry_for(map, slot);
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

/* With linear probing, a search stops at a free entry. So each later one that the gap would hide moves back. */
static void remove_entry(struct map *map, uint32_t gap)
{
	uint32_t mask = mask_of(map);

	for (uint32_t i = (gap + 1) & mask; map->entries[i]; i = (i + 1) & mask) {
		if (((i - mix(slot_of(map, map->entries[i])->key)) & mask) >= ((i - gap) & mask)) {
			map->entries[gap] = map->entries[i];
			gap = i;
		}
	}
	map->entries[gap] = 0;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key), *last;

	if (!slot)
		return;
	remove_entry(map, (uint32_t)(probe(map, key) - map->entries));
	last = &map->slots[--map->count];
	if (slot == last)
		return;
	*slot = *last;
	*probe(map, last->key) = entry_for(map, slot);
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
