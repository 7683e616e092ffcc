/* Captures in plain memory. */
#pragma once

#include "tests/unit/unit.h"

#include "backend/capture/cursor.h"

/* One with running lanes for CPUs 0 to cpus - 1. */
struct capture *capture_with_lanes(int cpus, uint64_t backlog_bytes, uint64_t overflow_bytes);
uint64_t stat_of(struct capture *capture, enum stat_key key);
bool is_complete(struct capture *capture);

/* Publishes whole records, unless the backlog is full. */
bool publish_records(struct backlog *backlog, const void *records, size_t size, uint64_t count);
/* Takes the next segment, if there is one now, and lets go of the one before. Begin with all zeros. */
bool next_segment(struct cursor *cursor, struct segment *segment);

/* A stream of bytes in which any stretch tells its own offset. */
void pattern_fill(uint8_t *bytes, uint64_t offset, size_t size);
void assert_pattern(const uint8_t *bytes, uint64_t offset, size_t size);

/* Sideband, about the thread and at the time in the trailer. */
void add_comm(struct buf *out, const char *name, bool exec, const struct live_trailer *who);
void add_mmap(struct buf *out, const char *path, uint64_t start, uint64_t length, uint64_t offset,
	      const struct live_trailer *who);
void add_task(struct buf *out, uint32_t type, uint32_t parent, const struct live_trailer *who);
/* Publishes the records, and empties the buffer. */
void publish_sideband(struct capture *capture, struct buf *records);
