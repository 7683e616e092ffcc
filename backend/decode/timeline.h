/*
 * Sorts a capture's records by time, and applies the sideband (COMM, MMAP, FORK and the like) on the way, so that the
 * threads and mappings are always those at the time of the last record returned. Every decoded view reads through a
 * timeline, whether the capture is live, a snapshot or a recording. One thread at a time may use it.
 */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/perfdata/sample.h"
#include "selection.h"

enum item_kind {
	ITEM_RECORD,
	ITEM_MALFORMED,  /* too short for its event's layout, or of an event that is not declared */
	ITEM_UNSELECTED, /* outside the selection: skip it. It is returned so that no call takes long */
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
	bool of_other_event; /* a sample that is unselected only for its event, whose group may hold a selected one */
};

enum timeline_use {
	TIMELINE_SAMPLES,  /* every record, but no AUX bytes */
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

/*
 * Gets the next record. Returns 1, 0 at the end, or -errno. -EAGAIN means that there is none yet; the cursor's wake job
 * is posted when there may be.
 */
int timeline_next(struct timeline *timeline, struct item *item);
