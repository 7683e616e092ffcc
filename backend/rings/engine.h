/*
 * How a loop waits: by io_uring or by epoll. An engine reports a descriptor each time that it becomes ready, until it
 * is told to forget it. A ticket is the number by which the loop names one polled descriptor.
 */
#pragma once

#include "base.h"

#define ENGINE_BATCH 64

struct readiness {
	uint64_t ticket;
	unsigned events;
	bool ended; /* the engine no longer polls it, so the loop must call `poll` again */
};

/* Only the loop's own thread calls these, except that any thread may call forget_now. */
struct engine {
	const char *name;
	int (*open)(void **state);
	int (*poll)(void *state, int fd, uint64_t ticket);
	/*
	 * An engine has one of these two. epoll must be told before the descriptor is closed, while io_uring may be
	 * told only from the loop's own thread.
	 */
	void (*forget_now)(void *state, int fd);
	void (*forget_later)(void *state, uint64_t ticket);
	/* Gives how many are ready, or -errno. A deadline of 0 is none. */
	int (*wait)(void *state, uint64_t deadline_ns, struct readiness ready[ENGINE_BATCH]);
};

extern const struct engine engine_io_uring, engine_epoll;
