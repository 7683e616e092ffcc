/* A backlog's memory: growing it, and dropping the oldest segments to make room. All of these need the lock. */
#pragma once

#include "backend/capture/internal.h"

#define SPARES_AHEAD 2

/* Makes progress towards one more spare chunk. False while the backlog is full. */
bool backlog_make_room(struct backlog *backlog, size_t size, bool force);
size_t backlog_room(const struct backlog *backlog);
void backlog_leave_chunk(struct backlog *backlog);
void backlog_use_spare(struct backlog *backlog);
/* Posts the job that faults spare chunks in ahead, if data is pouring in and the backlog may grow. */
void backlog_ask_to_grow(struct backlog *backlog);
