/* What the summaries share: which event they are about, the time they span, and what was lost. */
#pragma once

#include "backend/decode/decoders.h"
#include "backend/views/select.h"

struct scope {
	struct scene *scene; /* the open file holds it */
	struct capture *capture;
	struct selection selection;    /* its event is the sampled one, or NULL */
	const struct decoder *decoder; /* if the capture has a trace that gives calls or operations */
	bool shows_trace;              /* the summary shows the trace as well as the samples */
	uint64_t first_ns, last_ns;    /* the times of the earliest and latest rows used */
	uint64_t missed, errors;       /* records that this reader missed, and its decoding errors */
	uint64_t unsure_waits;         /* off-CPU waits that got no time, since records are missing */
	uint64_t unsure_calls;         /* and calls, likewise */
	bool unsettled;                /* the event may yet give way to another: see scope_settle */
	struct timeline *search;
	const struct declared_event *found;
	size_t found_index;
};

/* Starts from the selection, and narrows it to the time set by the `window` command and to one sampled event. */
void scope_init(struct scope *scope, struct scene *scene, const struct selection *selection);
/*
 * Only its records tell which of a live capture's events have samples. This reads some of them, and at the end chooses
 * the first event that has any, or else the trace. Returns 1 after progress, 0 once it has chosen, or -errno.
 */
int scope_settle(struct scope *scope);
/* Undoes the choice of an event, unless it was the reader's or the mount's. `asked` is what scope_init was given. */
void scope_widen_event(struct scope *scope, const struct selection *asked);
void scope_fini(struct scope *scope);
/* Appends the sampled event's name. If it is summed over several kinds of core, the name has no PMU prefix. */
void scope_name_event(const struct scope *scope, struct buf *out);
/* Whether this time is selected. If so, `first_ns` and `last_ns` are widened to include it. */
bool scope_covers(struct scope *scope, uint64_t time_ns);
/* The same for a sample, a switch or a row of trace, whose task must be selected too. */
bool scope_covers_row(struct scope *scope, const struct stamp *stamp);
/* Whether the item is a selected sample. Also counts overruns in `missed`, and malformed records in `errors`. */
bool scope_takes(struct scope *scope, const struct item *item);
/* Counts a hole or an error in the trace, if its time is selected. */
void scope_count_hole(struct scope *scope, uint64_t time_ns);
/* Appends the time span and any loss in words, such as "over 5.002 s; lost 3 records". */
void scope_describe(const struct scope *scope, struct buf *out);
/* Appends the last line of a table, such as "# lost 3 records", if anything was lost. */
void scope_note_loss(const struct scope *scope, struct buf *out);
/* For an empty summary: a sentence that says why it is empty, and which command would fill it. */
const char *scope_advice(const struct scope *scope);
