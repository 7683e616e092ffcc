/* A table whose rows come from several decoders, put in time order. One thread at a time. */
#pragma once

#include "backend/decode/timeline.h"
#include "stream.h"

/* What one bounded step of a decoder gave. Steps also return -EAGAIN, to wait for the wake job, and -errno. */
enum step {
	STEP_END,
	STEP_ROW,
	STEP_NOTE, /* a loss or an error, told in its source's `note` */
	STEP_BUSY, /* nothing yet: step again */
};

struct source {
	int (*step)(struct source *source);
	/* Adds the row of the last step. */
	void (*print)(struct source *source, struct buf *out);
	void (*close)(struct source *source);
	struct input *input; /* set if the rows come from a trace; those outside its selection are left out */
	void *context;       /* for the callbacks */
	uint64_t time_ns;    /* of the last step, or NO_TIME */
	struct buf note;     /* whole # lines; whoever takes them empties it */
	int state;           /* the last step's result, for the merge */
};

/* NULL without memory. */
struct stream *merge_open(const char *header);
/* Takes the source over. If that is NULL or cannot be added, reading the table fails with ENOMEM. */
void merge_add(struct stream *stream, struct source *source);
