/* A capture as the bytes of a perf.data file. */
#pragma once

#include "backend/capture/cursor.h"
#include "stream.h"

/* Streams what the cursor reads, in the pipe format. Takes over the cursor. NULL if that is NULL, or without memory. */
struct stream *export_pipe(struct cursor *cursor);
/* In the file format, for one lane or ALL_CPUS. The capture must no longer change. */
int export_file(struct capture *capture, int cpu, struct blob **blob);
/* The tracer's bytes in one lane of a recording, which stay in the file until they are read. */
int export_recorded_trace(const struct recording *recording, int cpu, struct blob **blob);
