/*
 * The processes or threads that a target stands for.
 *
 * A tree or a name is looked up once, when a capture's totals begin. Events that are opened later must go on the same
 * processes, or their counts could not be compared with the others and their samples would have no names. So a roster
 * remembers whom it took and whom it passed over, and from then on grows only by birth.
 */
#pragma once

#include "backend/base/map.h"
#include "config.h"

typedef VEC(pid_t) tid_list;

/* All zeros is one that has not been looked up. */
struct roster {
	bool threads; /* the ids are of single threads, not of processes */
	tid_list ids;
	struct map seen; /* from the pid of every process at the last look to its start and whether it was taken */
};

/* Work that cannot wait for a long walk through /proc. Any result but 0 ends the walk, and is returned. */
struct meanwhile {
	int (*run)(void *context);
	void *context;
};

static inline int meanwhile_run(const struct meanwhile *meanwhile)
{
	return meanwhile ? meanwhile->run(meanwhile->context) : 0;
}

/*
 * Looks the target up, or after the first time drops those who have gone and, with `children`, takes those who were
 * born to the others. Each of these gives 0, -ENOMEM or what `meanwhile` gave, which may be NULL.
 */
int roster_update(struct roster *roster, const struct target *target, bool children, const struct meanwhile *meanwhile);
int roster_copy(struct roster *copy, const struct roster *roster);
void roster_fini(struct roster *roster);

/* Replaces the list. */
int roster_threads(const struct roster *roster, tid_list *tids, const struct meanwhile *meanwhile);
/*
 * Waits, for a bounded time, until every clone() under way in the roster has finished. A new thread copies its parent's
 * events early in clone() but becomes visible only at its end, so it misses whatever is done to those events in
 * between.
 */
int roster_await_clones(const struct roster *roster, const struct meanwhile *meanwhile);
