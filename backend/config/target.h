/* What a target names: its processes and threads as /proc shows them, or its cgroup. */
#pragma once

#include "config.h"

/* A thread's process, or -errno. */
int process_of_thread(pid_t tid);
/* A descriptor of the cgroup's folder, or -errno. */
int cgroup_open(const char *path, struct error *err);

typedef VEC(pid_t) tid_list;

/* Replaces the list. 0 or -ENOMEM. */
int target_threads(const struct target *target, tid_list *tids);
/*
 * Waits, for a bounded time, until every clone() under way in the target has finished. A new thread copies its parent's
 * events early in clone() but becomes visible only at its end, so it misses whatever is done to those events in
 * between.
 *
 * `meanwhile` may be NULL. It is called often, and any result other than 0 ends the wait and is returned. Otherwise
 * this returns 0 or -ENOMEM.
 */
int target_await_clones(const struct target *target, int (*meanwhile)(void *), void *context);
