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
 * Waits, for a bounded time, until each clone that the target has begun has ended. A clone copies its parent's events
 * early and shows itself late, so what was done to them in between misses the child. `meanwhile` may be NULL; it is
 * called often, and a result other than 0 ends the wait and is handed on. -ENOMEM if the threads cannot be listed.
 */
int target_await_clones(const struct target *target, int (*meanwhile)(void *), void *context);
