/* A reader's place in a capture. One thread at a time uses a cursor. */
#pragma once

#include "backend/capture/capture.h"

enum cursor_kind {
	CURSOR_ALL,
	CURSOR_RAW,      /* only AUX bytes; those that it has not yet read are never dropped */
	CURSOR_SAMPLES,  /* all but the trace, which it leaves for others to read */
	CURSOR_LASTING,  /* like CURSOR_ALL, but can go on after a stop */
	CURSOR_RETAINED, /* ends at what was published when it opened; its reading frees nothing */
};

/* `wake` is posted when a cursor that gave -EAGAIN may have more. */
struct cursor *cursor_open(struct capture *capture, int cpu, enum cursor_kind kind, struct job *wake);
void cursor_close(struct cursor *cursor);
/* Returns 1 with a segment, 0 at the end, -EAGAIN if there is nothing yet, or another -errno. */
int cursor_next(struct cursor *cursor, struct segment *segment);

/* For a reader that writes a perf.data: adds SEGMENT_LOSSES, so that the copy has every gap. Call it before reading. */
void cursor_tell_losses(struct cursor *cursor);
/* Lets a CURSOR_LASTING that ended at a stop read the next run. Returns whether more can still come. */
bool cursor_go_on(struct cursor *cursor);
/* Makes it end for good after what is now published. Any thread may call this. */
void cursor_end_here(struct cursor *cursor);

/* The capture that it reads. The cursor holds a reference to it. */
struct capture *cursor_capture(const struct cursor *cursor);
/* Says that the reader has no use for samples. Only a hint: a recording then skips the parts that hold nothing else. */
void cursor_skip_samples(struct cursor *cursor, bool skip);
