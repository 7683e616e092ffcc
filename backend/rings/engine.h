/* How a loop waits. Each engine reports a descriptor every time that it becomes ready, until it is forgotten. */
#pragma once

#include "base.h"

#define ENGINE_BATCH 64

struct readiness {
	uint64_t ticket;
	unsigned events;
	bool ended; /* the engine has dropped it, and must be asked again */
};

/* Only the loop's own thread calls these, but for forget_now. */
struct engine {
	const char *name;
	int (*open)(void **state);
	int (*poll)(void *state, int fd, uint64_t ticket);
	/* An engine has one of these two: some must hear before the descriptor closes, some only from their thread. */
	void (*forget_now)(void *state, int fd);
	void (*forget_later)(void *state, uint64_t ticket);
	/* A deadline of 0 is none. */
	size_t (*wait)(void *state, uint64_t deadline_ns, struct readiness ready[ENGINE_BATCH]);
};

extern const struct engine engine_io_uring, engine_epoll;
