/*
 * What has been loaded from files, for all readers to share. An entry that nobody uses stays for the next reader, until
 * newer ones or a lack of memory push it out. For this folder only.
 */
#pragma once

#include "base.h"
#include "resident.h"

/* A member of whatever is cached. */
struct cache_entry {
	uint64_t key, bytes;
	uint64_t expires_ns; /* when it may be dropped as out of date; 0 for never */
	/* The cache's lock guards these. */
	int refs;
	struct cache_entry *older;
};

struct file_cache {
	void (*free)(struct cache_entry *entry);
	uint64_t idle_bytes, idle_entries; /* limits on what no reader is using */
	pthread_mutex_t lock;
	struct cache_entry *newest;
	struct resident_cache resident;
	bool registered;
};

/* Gives a reference to the entry with that key, or NULL. */
struct cache_entry *file_cache_find(struct file_cache *cache, uint64_t key);
/* Owns `fresh`, and gives a reference to it or, if another thread has loaded the same meanwhile, to that one. */
struct cache_entry *file_cache_add(struct file_cache *cache, struct cache_entry *fresh);
void file_cache_put(struct file_cache *cache, struct cache_entry *entry);
/* A key that changes when the file does. */
uint64_t file_cache_key(int fd, uint64_t seed);
