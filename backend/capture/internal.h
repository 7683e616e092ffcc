/* What the files of capture/ share, and no other folder sees. */
#pragma once

#include "backend/capture/cursor.h"
#include "backend/capture/ledger.h"
#include "backend/capture/producer.h"

/* A cursor's place in one backlog. It holds a reference to the backlog's lane. */
struct track {
	struct backlog *backlog;
	struct cursor *cursor;
	struct track *next; /* in the backlog */
	bool placed;
	bool knows_running; /* it has been told who ran before its position */
	uint64_t position, aux_from, stall_ns;
	struct segment missed; /* an overrun not yet reported, if its kind says so */
};

struct cursor {
	struct capture *capture;
	int cpu;
	enum cursor_kind kind;
	VEC(struct track *) tracks;
	uint64_t journal_seq; /* the first not yet taken */
	size_t events;        /* taken so far */
	uint64_t end_seq;     /* the last to take, or UNKNOWN */
	bool failed;
	struct ledger ledger;           /* has no accounts unless the reader makes a copy */
	bool ledger_closed;             /* for this end_seq */
	struct playback_reader in_file; /* used only if the capture is a recording */
	struct waiter waiter;
	struct cursor *next; /* in the capture */
};

/* The caller of each function below holds the capture's lock. */

/* Wakes the sleepers if it is now watched. */
void capture_rouse(struct capture *capture);
/* Wakes the readers that wait for data. */
void capture_wake_readers(struct capture *capture);
uint64_t capture_backlogs_held(const struct capture *capture);
uint64_t capture_end_time_locked(const struct capture *capture);

/* Makes the cursor read a new lane too, if that lane is one of those it was opened for. */
void cursor_follow(struct cursor *cursor, struct lane *lane);
void cursor_end_if_stopped(struct cursor *cursor);
/* Moves a reader past a segment that is about to be dropped. */
void track_overrun(struct track *track, const struct segment *segment);
