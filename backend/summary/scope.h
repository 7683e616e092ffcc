/* What the summaries share: which event they are about, the time they span, and what was lost. */
#pragma once

#include "backend/decode/timeline.h"
#include "backend/scene/scene.h"

struct scope {
	struct scene *scene; /* the open file holds it */
	struct capture *capture;
	const struct declared_event *event; /* the sampled event, or NULL */
	const struct tracer *tracer;        /* if the capture has one that we can decode */
	bool shows_trace;                   /* beside the samples */
	uint64_t from_ns;                   /* where `window` begins, or 0 */
	uint64_t first_ns, last_ns;         /* of what was used */
	uint64_t missed, errors;            /* beyond what the statistics say */
};

void scope_init(struct scope *scope, struct scene *scene);
void scope_fini(struct scope *scope);
/* Whether this is the sampled event, on any kind of core. These two need `event`. */
bool scope_is_about(const struct scope *scope, const struct declared_event *event);
/* Adds its name, which mentions no kind of core if several are joined. */
void scope_name_event(const struct scope *scope, struct buf *out);
/* Whether something at this time is in the window. If so, the span grows to hold it. */
bool scope_covers(struct scope *scope, uint64_t time_ns);
/* Whether the item is a sample, in the window. Counts what the reader missed. */
bool scope_takes(struct scope *scope, const struct item *item);
/* "over 5.002 s", and any loss, in words. */
void scope_describe(const struct scope *scope, struct buf *out);
/* Why there is nothing to show, and what to write. */
const char *scope_advice(const struct scope *scope);
