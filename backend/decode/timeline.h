/*
 * A capture's records in time order, with the tasks as they stood at the last one taken. Every decoded view reads
 * through one of these, whether the capture is live, a snapshot or a recording. One thread at a time.
 */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/perfdata/sample.h"
#include "selection.h"

enum item_kind {
	ITEM_RECORD,
	ITEM_MALFORMED,  /* too short for its event's layout, or of an event that is not declared */
	ITEM_UNSELECTED, /* outside the selection, and to be passed over. It is given so that each call is short */
	ITEM_OVERRUN,    /* this reader fell behind and missed `missed` records */
};

/* Valid until the next call on its timeline. */
struct item {
	enum item_kind kind;
	const uint8_t *record;
	struct perf_event_header header;
	struct stamp stamp;
	const struct declared_event *event; /* NULL if the capture declares none */
	size_t event_index;
	uint64_t missed;
};

struct run;

enum timeline_use {
	TIMELINE_SAMPLES,  /* every record; AUX bytes are passed over */
	TIMELINE_SIDEBAND, /* the same without the samples */
	TIMELINE_TRACE,    /* one CPU's AUX bytes, and on request its records without the samples */
};

struct timeline {
	struct capture *capture;
	struct cursor *cursor;
	struct cursor *aux_cursor; /* only where the AUX bytes can be read apart from the records */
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
};

/* Takes over the cursor, which is for the selection's CPU. If that is NULL, gives -ENOMEM. */
int timeline_init(struct timeline *timeline, struct cursor *cursor, const struct selection *selection,
		  enum timeline_use use);
void timeline_fini(struct timeline *timeline);

/* The next record that concerns this CPU. 1, 0 at the end, -EAGAIN to wait for the wake job, or -errno. */
int timeline_next(struct timeline *timeline, struct item *item);

/* These three are for TIMELINE_TRACE. */

/* The next SEGMENT_AUX, or a SEGMENT_OVERRUN for bytes that this reader missed. Returns as timeline_next. */
int timeline_next_aux(struct timeline *timeline, struct segment *segment);
/* The time of the next record, or UINT64_MAX if there is none before the end of the AUX bytes taken. 0 or -errno. */
int timeline_peek_time(struct timeline *timeline, uint64_t *time_ns);
/* Takes the next record if it is no later than this. 1, 0 if there is none, or -errno; it never waits. */
int timeline_next_until(struct timeline *timeline, uint64_t time_ns, struct item *item);
