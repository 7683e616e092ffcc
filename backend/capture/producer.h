/*
 * A capture's fields, for the two folders that fill one. rings/ touches the journal for every sample, where a call
 * would cost speed. recording/ builds a capture in place, before any reader can see it. Neither takes the lock.
 *
 * Everything else uses capture.h, where the struct is opaque.
 */
#pragma once

#include "backend/capture/capture.h"
#include "backend/capture/journal.h"
#include "backend/capture/keeper.h"

struct cursor;
struct playback;

/* What one cursor wants from a recording, and how far it has read. */
struct playback_reader {
	struct capture *capture;
	int cpu;
	bool skips_samples;        /* parts of the file that hold only samples may be left out */
	struct playback *playback; /* NULL until the first call of `play` */
};

/* How a capture whose bytes lie in a file gets at them. The reader of the file supplies these. */
struct recording_operations {
	/* Gives the reader's next run of records, or the tick that follows one. Returns as cursor_next. */
	int (*play)(struct playback_reader *reader, struct segment *segment);
	void (*end_playback)(struct playback *playback);
	int (*read)(const struct recording *recording, uint64_t offset, void *bytes, size_t size);
	void (*free)(struct recording *recording);
};

struct capture {
	int refs;
	pthread_mutex_t lock;
	uint64_t seq;
	bool overwrite, sealed;
	VEC(struct declared_event *) events;
	size_t published_events;
	uint64_t sideband_id;
	const struct tracer *tracer;
	uint32_t traced_tid;        /* what AUXTRACE records name: a target's first thread, or NO_PID */
	int64_t realtime_offset_ns; /* measured once, so that a snapshot's files never change */
	uint64_t stopped_ns;        /* when a lane last stopped */
	VEC(struct lane *) lanes;   /* in CPU order */
	struct lane *common;        /* holds only the statistics and gaps that belong to no lane */
	struct text_log *notices;   /* where the first loss is announced, or NULL */
	bool loss_announced, lost_sideband;
	struct journal journal;
	struct keeper *keeper; /* or NULL */
	struct cursor *cursors;
	struct waiter *waiters, *sleepers; /* readers that wait for data; recorders that wait for readers */
	int readers;
	/* The rest is for a capture whose bytes lie in a file, and never changes. */
	struct recording *recording;
	const struct recording_operations *operations;
	struct machine_identity identity;
	struct map event_ids; /* from an id to its event's index */
	bool per_thread;      /* lanes are threads, not CPUs */
};
