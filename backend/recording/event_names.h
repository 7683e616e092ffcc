/*
 * Which names mean one event. On a CPU with several kinds of core, perf opens `cycles:p` once for each kind, and names
 * the parts cpu_core/cycles:p/ and cpu_atom/cycles:p/, or in later releases cpu_core/cycles/p and cpu_atom/cycles/p.
 */
#pragma once

#include "base.h"

/* Whether the names differ at most in the kind of core. */
bool event_names_join(const char *a, const char *b);
/* Adds the name without its kind of core, as in "cycles:p". Any other name is added whole. */
void event_name_add_plain(struct buf *out, const char *name);
/* Whether `written` is the name without some of its modifiers or terms. */
bool event_name_begins(const char *name, const char *written);
/* Whether the name is of a tracer's PMU, as arm_spe_1// is. */
bool event_name_is_tracer(const char *name);
