/* Threads for work that must not run on a drain loop. They start on demand and end when idle. */
#pragma once

#include "base.h"

enum pool_kind {
	POOL_PROMPT, /* short work: raw replies, triggers, timers */
	POOL_HEAVY,  /* decoding and faulting memory in, at a lower priority, so that they delay nothing in the prompt
			pool */
};

/* Lives in its owner, so posting cannot fail. One job never runs twice at once. */
struct job {
	void (*run)(struct job *job);
	/* If set, called once after job_release, when the job is neither queued nor running. */
	void (*released)(struct job *job);
	enum pool_kind pool;
	struct job *next;
	bool queued, running, cancelled;
};

/* Safe under any lock. A job posted while it runs is run again. */
void job_post(struct job *job);
/* Waits until the job is not running; it never runs again. Hold no lock that it takes. */
void job_cancel(struct job *job);
/* Like job_cancel without the wait, so a job may call it on itself. */
void job_release(struct job *job);

/* Starts a detached thread with a name of at most 15 bytes. */
int thread_start(const char *name, void *(*run)(void *), void *argument);

/* A request for one job to be posted at the next change of something. That thing's lock guards it. */
struct waiter {
	struct job *job;
	struct waiter *next;
	bool listed;
};

void waiter_add(struct waiter **list, struct waiter *waiter);
void waiter_remove(struct waiter **list, struct waiter *waiter);
void waiters_wake(struct waiter **list);
