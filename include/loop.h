/* The drain loops: one thread for each group of CPUs, waiting on descriptors and deadlines. */
#pragma once

#include "base.h"

enum engine_choice { ENGINE_ANY, ENGINE_IO_URING, ENGINE_EPOLL };

/* `count` 0 lets the machine's size decide. */
int loops_start(enum engine_choice choice, int count, struct error *err);
const char *loops_engine(void);

struct loop;

/*
 * A descriptor or a deadline to wait for, embedded in its owner's struct. `fire` runs on the loop's thread. It must not
 * block, nor call loop_add or loop_remove.
 */
struct watch {
	int fd;               /* or -1 */
	uint64_t deadline_ns; /* or 0. It is cleared before it fires, and that call may set it again */
	/* `events` are poll's, or 0 at the deadline. Returns whether to go on watching the descriptor. */
	bool (*fire)(struct watch *watch, unsigned events);
	struct loop *loop;
	struct watch *previous, *next;
	uint64_t ticket; /* what the engine knows it by, while it is polled */
	bool wanted;
};

/* Adds the watch to the loop that serves this CPU. */
void loop_add(struct watch *watch, int cpu);
/* Brings the deadline forward to this, unless it is sooner already. */
void loop_hasten(struct watch *watch, uint64_t deadline_ns);
/* Like loop_hasten, for use in the `fire` of another watch on the same loop. */
void loop_hasten_locked(struct watch *watch, uint64_t deadline_ns);
/* On return it is not firing and never will, so its descriptor may be closed. Harmless if it was never added. */
void loop_remove(struct watch *watch);
