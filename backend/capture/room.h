/* A lane's memory: growing it, and dropping the oldest segments to make room. All of these need the lock. */
#pragma once

#include "backend/capture/cursor.h"

#define SPARES_AHEAD 2

static inline uint64_t lane_end(const struct lane *lane)
{
	return lane->base + lane->segments.count;
}

/* Makes progress towards one more spare chunk. False while the backlog is full. */
bool room_make(struct lane *lane, size_t size, bool force);
size_t room_in_current(const struct lane *lane);
void room_leave_current(struct lane *lane);
void room_use_spare(struct lane *lane);
/* Posts the job that faults spare chunks in ahead, if data is pouring in and the backlog may grow. */
void room_ask_to_grow(struct lane *lane);
