/* The threads of a pid or tid target, as /proc shows them. */
#pragma once

#include "config.h"

typedef VEC(pid_t) tid_list;

/* Replaces the list. 0 or -ENOMEM. */
int target_threads(const struct target *target, tid_list *tids);
/*
 * Waits, for a bounded time, until each clone that the target has begun has ended. A clone copies its parent's events
 * early and shows itself late, so what was done to them in between misses the child. `meanwhile` may be NULL; it is
 * called often, and a result other than 0 ends the wait and is handed on. -ENOMEM if the threads cannot be listed.
 */
int target_await_clones(const struct target *target, int (*meanwhile)(void *), void *context);
