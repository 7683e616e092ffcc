/*
 * The second half of memory=. The budget (budget.h) counts what can be planned: rings, backlogs, sideband and
 * snapshots. All else that users can multiply (open files, decoders, summaries, caches, the libraries' own memory) is
 * measured instead, by asking the kernel what the daemon holds. So nothing can be left out, and a charge needs no
 * matching release: freeing the memory is enough.
 *
 * Growing arrays, buffers and maps ask by themselves. Safe from any thread.
 */
#pragma once

#include "base.h"

/* Who asks. Each is refused sooner than the next, so that a lesser use cannot lock a greater one out. */
enum resident_rank {
	RANK_KEPT,    /* what stays in memory while nobody uses it */
	RANK_GUEST,   /* any file that a user other than the owner has open */
	RANK_READER,  /* the owner's decoded tables and summaries */
	RANK_CAPTURE, /* backlogs, snapshots and sideband */
	RANK_STATE,   /* the owner's small files, folders and raw streams */
	RANK_DAEMON,  /* commands and spools; every thread starts with this rank */
};

/* Starts to measure this process. Until then nothing is refused. 0 or -errno. */
int resident_watch_self(void);
/* Measures with another function, or with NULL not at all. Call it while no other thread runs. */
void resident_watch(uint64_t (*measure)(void));
/* Counts memory that the kernel holds for us and the measure leaves out, such as rings. Negative to take it off. */
void resident_add_mapped(int64_t bytes);
/* The most that the daemon may hold once a request of this rank is granted. */
uint64_t resident_ceiling(enum resident_rank rank);

/*
 * Asks, at the thread's rank, for bytes that the caller is about to allocate, or with 0 whether what it has allocated
 * fits. Caches are shrunk first if need be. 0 or -ENOMEM. It costs a system call, unless the amount is small.
 */
int resident_admit(uint64_t bytes);
/* Like realloc, for a block that grows, but NULL also if resident_admit refuses. */
void *resident_grow(void *block, size_t old_size, size_t size);
/* Fills in the refusal for a person to read, and returns -ENOMEM. */
int resident_refusal(struct error *err);

/* Sets the thread's rank to the end of the scope. While acting for another user it is at most RANK_GUEST. */
#define RANKED(rank)                                                                                                   \
	enum resident_rank PASTE(rank_, __LINE__) SCOPED(resident_leave) __attribute__((unused)) = resident_enter(rank)
enum resident_rank resident_enter(enum resident_rank rank);
void resident_leave(const enum resident_rank *outer);
/* This thread's. */
enum resident_rank resident_rank(void);

/*
 * A cache that gives memory back under pressure. `shrink` frees about `wanted` bytes that nobody is using, oldest
 * first, and returns how many it freed. Any thread may call it from inside any allocation, even one made under the
 * cache's own lock. So it takes locks only with pthread_mutex_trylock, never waits and never allocates.
 */
struct resident_cache {
	uint64_t (*shrink)(struct resident_cache *cache, uint64_t wanted);
	struct resident_cache *next;
};

void resident_add_cache(struct resident_cache *cache);
