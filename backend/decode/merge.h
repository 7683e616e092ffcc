/* A table whose rows come from several decoders, put in time order. One thread at a time. */
#pragma once

#include "backend/decode/timeline.h"
#include "stream.h"

/*
 * Decoders work in short steps, so that one reader cannot hold a worker thread for long. A step returns one of these,
 * or -errno. -EAGAIN means that there is no data yet; the cursor's wake job is posted when there may be.
 */
enum step {
	STEP_END,
	STEP_ROW,
	STEP_NOTE, /* a loss or a decoding error, described in the source's `note` */
	STEP_BUSY, /* made progress but has no row yet: step again */
};

struct source {
	int (*step)(struct source *source);
	/* Appends the text of the row that the last step found. */
	void (*print)(struct source *source, struct buf *out);
	void (*close)(struct source *source);
	struct input *input; /* set if the rows come from a trace; those outside its selection are left out */
	void *context;       /* for the callbacks */
	uint64_t time_ns;    /* of the last step, or NO_TIME */
	struct buf note;     /* complete # lines; whoever copies them out empties the buffer */
	int state;           /* the last step's result, for the merge */
};

/* Opens a table that has this header line and no sources yet. Returns NULL without memory. */
struct stream *merge_open(const char *header);
/*
 * The table owns the source from now on. If the source is NULL or cannot be added, reading the table fails with ENOMEM.
 */
void merge_add(struct stream *stream, struct source *source);
