/*
 * Which thread is on a traced CPU. The kernel says so once, when the tracer first starts, and then only at context
 * switches, which a busy thread may not have for minutes. So whoever begins a copy in mid-stream (a late reader, a
 * snapshot, a spooled file) begins it with an ITRACE_START record made from this, which perf understands too.
 */
#pragma once

#include "backend/capture/segment.h"
#include "backend/perfdata/record.h"

/* All zeros means that it is not known. */
struct running {
	struct live_trailer since; /* the thread, and when it got the CPU */
};

static inline bool running_is_known(const struct running *running)
{
	return running->since.id;
}

/* Follows the live records of one CPU's segment. A segment of trace changes nothing. */
void running_follow(struct running *running, const struct segment *segment);
/* Adds the record that names the thread, if it is known. */
void running_describe(const struct running *running, struct buf *out);
