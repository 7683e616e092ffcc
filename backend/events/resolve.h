/*
 * The steps that turn one name into an event. This header is for backend/events alone; other folders use events.h.
 *
 * Each source of names (libpfm4, sysfs, tracepoints, probes, breakpoints) returns -ENOENT for a name that it does not
 * know.
 */
#pragma once

#include "backend/machine/pmu.h"
#include "events.h"

#define MAX_NAME_BYTES 1024

/* A name in its parts: BASE/TERMS/MODIFIERS. */
struct spelling {
	char *base, *terms, *modifiers;
};

/*
 * The length of the start of a name in which a slash does not begin /terms/: a uprobe's path and function, or a
 * breakpoint's ADDRESS/LENGTH.
 */
size_t name_literal_length(const char *text);
size_t probe_function_length(const char *text);

int event_add_encoding(struct event *event, const struct pmu *pmu, uint32_t type, const uint64_t config[4],
		       struct error *err);
enum event_kind event_kind_of(const struct pmu *pmu);

bool modifiers_valid(const char *letters);
int modifiers_apply(struct event *event, const char *letters, struct error *err);
/* Applies comma-separated terms: the general ones to the event, the PMU's own to each of its encodings. */
int terms_apply(struct event *event, const char *terms, struct error *err);

/* Turns the term `mem` on, unless the user has written it. */
void memory_imply(struct event *event);
/* Checks a finished event that may have that term, and adds what its PMU needs for it. */
int memory_finish(struct event *event, struct error *err);

int pfm_resolve(struct event *event, const char *name, const pmu_list *pmus, struct error *err);
/* Whether the name is one of the kernel's generic hardware or cache events, and if so which. */
bool pfm_find_generic(const char *name, uint32_t *type, uint64_t *config);
/* Adds a generic event, or a raw code, for each kind of core that the machine has. */
int event_add_generic(struct event *event, const pmu_list *pmus, uint32_t type, const uint64_t config[4],
		      struct error *err);
/* Makes a core PMU's encoding that of a generic event, of type HARDWARE or HW_CACHE. */
void encoding_set_generic(struct encoding *encoding, uint32_t type, uint64_t config);
bool encoding_is_generic(const struct encoding *encoding);
int breakpoint_resolve(struct event *event, const char *spec, struct error *err);
int probe_resolve(struct event *event, const char *spec, bool on_return, struct error *err);
void probe_free(struct probe *probe);

/* Adds the SYSTEM:NAME of each tracepoint that the pattern matches. */
int tracepoints_match(const char *pattern, name_list *matches);
int tracepoint_resolve(struct event *event, const char *name, struct error *err);
int tracing_unreachable(const char *part, struct error *err);

/* Opens the encoding on this thread, at user level, without ever counting. A descriptor, or -errno. */
int encoding_try(const struct encoding *encoding, uint64_t period, int group_fd);

/* The catalogue: every event that has a name. */
typedef void (*event_visitor)(void *context, const char *name, const char *pmu, const char *description);
void pfm_visit(event_visitor visit, void *context);
void events_visit(event_visitor visit, void *context);
