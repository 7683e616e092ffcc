/* A hash table from 64-bit keys to numbers or pointers. All zeros is an empty one. Not locked. */
#pragma once

#include "base.h"

struct map_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
};

struct map {
	struct map_slot *slots; /* `count` of them, with no gaps */
	size_t count, capacity;
	/*
	 * The hash table proper, of twice the capacity. The low bits of an entry are a slot's index plus one, and the
	 * rest are from its key's hash, so that a search seldom reads any slot but the one it wants.
	 */
	uint32_t *entries;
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
void map_fini(struct map *map);

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* NOLINTBEGIN(bugprone-macro-parentheses): `slot` is a name to declare. */
#define map_each(slot, map)                                                                                            \
	for (struct map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->count; slot++)
/* NOLINTEND(bugprone-macro-parentheses) */
