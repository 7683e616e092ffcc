/* What the summaries share: which event they are about, the time they span, and what was lost. */
#pragma once

#include "backend/decode/decoders.h"
#include "backend/views/select.h"

struct scope {
	struct scene *scene; /* the open file holds it */
	struct capture *capture;
	struct selection selection;    /* its event is the sampled one, or NULL */
	const struct decoder *decoder; /* if the capture has a trace that gives calls or operations */
	bool shows_trace;              /* beside the samples */
	uint64_t first_ns, last_ns;    /* of what was used */
	uint64_t missed, errors;       /* beyond what the statistics say */
};

/* Narrows the selection to the `window`, and to one sampled event. */
void scope_init(struct scope *scope, struct scene *scene, const struct selection *selection);
void scope_fini(struct scope *scope);
/* Adds the sampled event's name, which mentions no kind of core if several are joined. */
void scope_name_event(const struct scope *scope, struct buf *out);
/* Whether something at this time is in the window. If so, the span grows to hold it. */
bool scope_covers(struct scope *scope, uint64_t time_ns);
/* The same for a sample, a switch or a row of trace, whose task must be selected too. */
bool scope_covers_row(struct scope *scope, const struct stamp *stamp);
/* Whether the item is a selected sample. Counts what the reader missed. */
bool scope_takes(struct scope *scope, const struct item *item);
/* "over 5.002 s", and any loss, in words. */
void scope_describe(const struct scope *scope, struct buf *out);
/* Why there is nothing to show, and what to write. */
const char *scope_advice(const struct scope *scope);
