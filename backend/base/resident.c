#include "resident.h"

#include "budget.h"
#include "credentials.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

/* A thread measures again once it has asked for this much. */
#define STEP (64 * KIB)
/* From this size on, a block is faulted in when it is granted, so that the next measurement includes it. */
#define LARGE (256 * KIB)
#define TRIM_PERIOD_NS (100 * NS_PER_MS)

/* How far past memory= each rank may go. tracefs(8) states these, and a bound that leaves room above the last. */
static const uint64_t allowances[] = { [RANK_KEPT] = 24 * MIB,    [RANK_GUEST] = 48 * MIB, [RANK_READER] = 64 * MIB,
				       [RANK_CAPTURE] = 72 * MIB, [RANK_STATE] = 80 * MIB, [RANK_DAEMON] = 88 * MIB };

static uint64_t (*measure)(void);
static int statm = -1;
static uint64_t unseen; /* rings, and blocks that were granted but are not yet faulted in */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct resident_cache *caches;
static uint64_t trimmed_ns;

static __thread enum resident_rank own_rank = RANK_DAEMON;
static __thread uint64_t unmeasured;

/* Anonymous pages only: the kernel can drop the pages of files by itself. */
static uint64_t measure_self(void)
{
	char text[128] = "", *rest = text;
	uint64_t pages[3];

	if (pread(statm, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	for (size_t i = 0; i < COUNT_OF(pages); i++)
		pages[i] = strtoull(rest, &rest, 10);
	return (pages[1] - pages[2]) * (uint64_t)getpagesize();
}

int resident_watch_self(void)
{
	statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (statm < 0)
		return -errno;
	resident_watch(measure_self);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	/* Most of what such a build holds is the sanitizer's. */
	resident_watch(NULL);
#endif
	return 0;
}

void resident_watch(uint64_t (*function)(void))
{
	measure = function;
}

void resident_add_mapped(int64_t bytes)
{
	__atomic_fetch_add(&unseen, (uint64_t)bytes, __ATOMIC_RELAXED);
}

uint64_t resident_ceiling(enum resident_rank rank)
{
	return min_u64(budget_limit(), INT64_MAX) + allowances[rank];
}

static uint64_t held(void)
{
	return (measure ? measure() : 0) + __atomic_load_n(&unseen, __ATOMIC_RELAXED) + budget_promised();
}

static uint64_t excess(uint64_t bytes)
{
	uint64_t total = held() + bytes;

	return total - min_u64(total, resident_ceiling(own_rank));
}

/* malloc keeps what is freed, and the kernel counts it as ours until it is trimmed. */
static bool make_room(uint64_t bytes)
{
	uint64_t wanted;

	GUARD(&lock);
	/* A drain loop asks again for each chunk, and cannot spare the time for a trim each time. */
	if ((own_rank != RANK_CAPTURE && own_rank != RANK_DAEMON) || now_ns() - trimmed_ns > TRIM_PERIOD_NS) {
		malloc_trim(0);
		trimmed_ns = now_ns();
	}
	wanted = excess(bytes);
	for (struct resident_cache *cache = caches; cache && wanted; cache = cache->next)
		while (wanted && cache->shrink(cache, max_u64(wanted, MIB))) {
			malloc_trim(0);
			wanted = excess(bytes);
		}
	return !wanted;
}

int resident_admit(uint64_t bytes)
{
	if (!measure)
		return 0;
	/* The daemon's own small needs are always met, so that `stop`, `reset` and close can free memory. */
	if (bytes && bytes < STEP && (own_rank == RANK_DAEMON || (unmeasured += bytes) < STEP))
		return 0;
	if (excess(bytes) && !make_room(bytes)) {
		/* After a refusal every request is measured, or small ones would creep past the ceiling. */
		unmeasured = STEP;
		return -ENOMEM;
	}
	unmeasured = 0;
	return 0;
}

void *resident_grow(void *block, size_t old_size, size_t size)
{
	size_t more = size - old_size;
	char *grown;

	if (!measure || more < LARGE)
		return resident_admit(more) ? NULL : realloc(block, size);
	/* Counted before it is asked for, so that two threads cannot both be given the last of the room. */
	if (more > resident_ceiling(RANK_DAEMON))
		return NULL;
	resident_add_mapped((int64_t)more);
	grown = resident_admit(0) ? NULL : realloc(block, size);
	for (size_t at = old_size; grown && at < size; at += 4 * KIB)
		grown[at] = 0;
	resident_add_mapped(-(int64_t)more);
	return grown;
}

int resident_refusal(struct error *err)
{
	return error_set(err, ENOMEM,
			 "out of memory: memory= is %" PRIu64 " bytes, and the daemon holds or has reserved %" PRIu64
			 "; close files, remove snapshots, or mount with a larger memory=",
			 budget_limit(), held());
}

enum resident_rank resident_rank(void)
{
	return own_rank;
}

enum resident_rank resident_enter(enum resident_rank rank)
{
	enum resident_rank outer = own_rank;

	own_rank = acting_user()->restricted && rank > RANK_GUEST ? RANK_GUEST : rank;
	return outer;
}

void resident_leave(const enum resident_rank *outer)
{
	own_rank = *outer;
}

void resident_add_cache(struct resident_cache *cache)
{
	GUARD(&lock);
	cache->next = caches;
	caches = cache;
}
