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

enum timeline_use {
	TIMELINE_SAMPLES,  /* every record; AUX bytes are passed over */
	TIMELINE_SIDEBAND, /* the same without the samples */
	TIMELINE_TRACE,    /* one CPU's AUX bytes, and on request its records without the samples */
};

struct timeline;

/*
 * The timeline owns the cursor from now on, even if this fails. The cursor must be open on the selection's CPU.
 * Returns NULL if the cursor is NULL or memory runs out.
 */
struct timeline *timeline_new(struct cursor *cursor, const struct selection *selection, enum timeline_use use);
void timeline_free(struct timeline *timeline);

struct capture *timeline_capture(const struct timeline *timeline);
/* The threads and mappings as of the last record returned. The pointer stays the same for the timeline's life. */
const struct tasks *timeline_tasks(const struct timeline *timeline);
/* How many of the capture's events the timeline has met so far. A live capture can declare more later. */
size_t timeline_event_count(const struct timeline *timeline);

/* The next record that concerns this CPU. 1, 0 at the end, -EAGAIN to wait for the wake job, or -errno. */
int timeline_next(struct timeline *timeline, struct item *item);
