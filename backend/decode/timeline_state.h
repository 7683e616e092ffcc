/* The inside of a struct timeline, for the files of this folder only. */
#pragma once

#include "backend/decode/timeline.h"

struct run;
struct sample_filter;

struct timeline {
	struct capture *capture;
	struct cursor *cursor;
	struct cursor *aux_cursor; /* for a recording, whose AUX bytes are read apart from its records */
	struct selection selection;
	enum timeline_use use;
	struct tasks tasks;
	/* Who is on the CPU, by the switch records taken so far. NO_PID for nobody, or unknown. */
	uint32_t running_pid, running_tid;
	VEC(const struct declared_event *) events;
	VEC(struct run *) heap;
	struct run *spent;
	size_t waiting_bytes;
	uint64_t horizon_ns;
	bool ended;
	struct segment overrun;
	struct sample_filter *filter;
	struct cpuset past_end; /* the CPUs that have had a sample after the selected time */
};

/* Like timeline_new, in the caller's memory. Returns 0 or -ENOMEM; call timeline_fini in either case. */
int timeline_init(struct timeline *timeline, struct cursor *cursor, const struct selection *selection,
		  enum timeline_use use);
void timeline_fini(struct timeline *timeline);

/* These three are for TIMELINE_TRACE. */

/* The next SEGMENT_AUX, or a SEGMENT_OVERRUN for bytes that this reader missed. Returns as timeline_next. */
int timeline_next_aux(struct timeline *timeline, struct segment *segment);
/*
 * Gets the time of the next record, or UINT64_MAX if no record remains for the AUX bytes returned so far. Returns 0 or
 * -errno.
 */
int timeline_peek_time(struct timeline *timeline, uint64_t *time_ns);
/*
 * Gets the next record if it is no later than `time_ns`. Returns 1, 0 if there is none, or -errno, but never -EAGAIN.
 */
int timeline_next_until(struct timeline *timeline, uint64_t time_ns, struct item *item);
