/* What is given up when the kernel refuses an event: first parts of its attr, and then the event on some CPUs. */
#pragma once

#include "backend/instance/event_group.h"

/* Gives a descriptor, or -errno. */
typedef int (*attr_opener)(const union attr *attr, void *context);

/* Opens the member with as little given up as the kernel allows, and sets `opened`. Gives the last try's result. */
int fallbacks_open(struct member *member, attr_opener open, void *context);

/*
 * After a setup has failed with `err`, takes out of `config` what it may go without, and appends a NUL-ended line for
 * `notices` to `left_out`. `refused` is the group that the kernel refused, or NULL. False if the failure stands.
 */
bool fallbacks_leave_out(struct config *config, const struct cpuset *active, const struct event_group *refused,
			 const struct error *err, struct buf *left_out);
