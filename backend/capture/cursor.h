/* A reader's place in a capture. One thread at a time uses a cursor. */
#pragma once

#include "backend/capture/capture.h"

enum cursor_kind {
	CURSOR_ALL,
	CURSOR_RAW,      /* AUX bytes alone. Nothing ahead of it is ever dropped */
	CURSOR_SAMPLES,  /* all but the trace, which it leaves for others to read */
	CURSOR_LASTING,  /* like CURSOR_ALL, but can go on after a stop */
	CURSOR_RETAINED, /* ends at what was published when it opened, and makes no room by reading */
};

/* A cursor's place in one backlog. It holds a reference to the backlog's lane. */
struct track {
	struct backlog *backlog;
	struct cursor *cursor;
	struct track *next; /* in the backlog */
	bool placed;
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
	bool skips_samples;        /* a hint: stretches with nothing else may be left out */
	struct playback *playback; /* its place in a recording's records */
	struct waiter waiter;
	struct cursor *next; /* in the capture */
};

/* `wake` is posted when a cursor that gave -EAGAIN may have more. */
struct cursor *cursor_open(struct capture *capture, int cpu, enum cursor_kind kind, struct job *wake);
void cursor_close(struct cursor *cursor);
/* 1 with a segment, 0 at the end, or -errno. */
int cursor_next(struct cursor *cursor, struct segment *segment);

/* After a CURSOR_LASTING has ended at a stop. False if nothing more can come. */
bool cursor_go_on(struct cursor *cursor);
/* Makes it end for good after what is now published. Any thread may call this. */
void cursor_end_here(struct cursor *cursor);

/* For the capture and its lanes, which hold the lock. */
void cursor_follow(struct cursor *cursor, struct lane *lane);
void cursor_end_if_stopped(struct cursor *cursor);
/* Moves a reader past a segment that is about to be dropped. */
void track_overrun(struct track *track, const struct segment *segment);
