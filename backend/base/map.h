/* A hash table from 64-bit keys to numbers or pointers. All zeros is an empty one. Not locked. */
#pragma once

#include "base.h"

struct map_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

/* Slots move when the map changes. */
struct map_slot *map_find(const struct map *map, uint64_t key);
/* Finds the key or adds it with the value 0. NULL without memory. */
struct map_slot *map_insert(struct map *map, uint64_t key);
void *map_pointer(const struct map *map, uint64_t key);
bool map_set_pointer(struct map *map, uint64_t key, void *pointer);
/* Adds an item of `size` zeros under a key that the map lacks. The caller frees it. NULL without memory. */
void *map_add_zeroed(struct map *map, uint64_t key, size_t size);
bool map_set_number(struct map *map, uint64_t key, uint64_t number);
void map_remove(struct map *map, uint64_t key);
/* The used slot after `slot`, or the first after NULL. */
struct map_slot *map_next(const struct map *map, struct map_slot *slot);
void map_fini(struct map *map);

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define map_each(slot, map) for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))
