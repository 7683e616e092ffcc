/* What is given up when the kernel refuses an event: first parts of its attr, and then the event on some CPUs. */
#pragma once

#include "backend/instance/event_group.h"

/* Gives a descriptor, or -errno. */
typedef int (*attr_opener)(const union attr *attr, void *context);

/*
 * Opens the member, dropping as few of its attr's features as the kernel requires, and stores the attr used in
 * member->opened. Returns a descriptor, or the -errno of the last attempt.
 */
int fallbacks_open(struct member *member, attr_opener open, void *context);

/*
 * Call after building a setup has failed with `err`. Removes from `config` something optional that may be the cause,
 * and appends a NUL-terminated line for `notices` to `left_out`. `refused` is the group that the kernel refused, or
 * NULL. Returns whether anything was removed, so that another attempt is worthwhile.
 */
bool fallbacks_leave_out(struct config *config, const struct cpuset *active, const struct event_group *refused,
			 const struct error *err, struct buf *left_out);
