/* Threads for work that must not run on a drain loop. They start on demand and end when idle. */
#pragma once

#include "base.h"

enum pool_kind {
	POOL_PROMPT, /* short work: raw replies, triggers, timers */
	POOL_HEAVY,  /* decoding and page faults, at a lower priority so as not to delay the above */
};

/*
 * A piece of work. It is embedded in its owner's struct, so posting it allocates nothing and cannot fail. A job never
 * runs on two threads at once.
 */
struct job {
	void (*run)(struct job *job);
	/* If set, called once after job_release, when the job is neither queued nor running. */
	void (*released)(struct job *job);
	enum pool_kind pool;
	bool patient; /* its wake-up may be held back: see HOLDING_WAKEUPS */
	struct job *next;
	bool queued, running, cancelled;
};

/* Safe under any lock. A job posted while it runs is run again. */
void job_post(struct job *job);
/*
 * Waits until the job is not running, and keeps it from running again. The caller must hold no lock that the job takes.
 */
void job_cancel(struct job *job);
/* Like job_cancel without the wait, so a job may call it on itself. */
void job_release(struct job *job);

/*
 * Until the end of the scope, the patient jobs that this thread posts are queued without waking a worker. A worker that
 * is woken on the same CPU preempts the poster, only to wait for a lock or a chunk that the poster still holds. The
 * scope must not wait for such a job to run.
 */
#define HOLDING_WAKEUPS() bool PASTE(held_, __LINE__) SCOPED(wakeups_release) __attribute__((unused)) = wakeups_hold()
bool wakeups_hold(void);
void wakeups_release(const bool *held_outside);

/*
 * Says that this thread begins or ends a long wait. If it is a worker, its pool may have one more thread meanwhile, so
 * that other jobs are not held up.
 */
void worker_step_aside(bool aside);

/* How many CPUs this thread may run on beside the one that it is using, but at most `most`. */
size_t spare_cpus(size_t most);

/* Starts a detached thread with a name of at most 15 bytes. */
int thread_start(const char *name, void *(*run)(void *), void *argument);

/*
 * An entry in an object's wait list: its job is posted once, when the object next changes. The object's lock guards the
 * list.
 */
struct waiter {
	struct job *job;
	struct waiter *next;
	bool listed;
};

void waiter_add(struct waiter **list, struct waiter *waiter);
void waiter_remove(struct waiter **list, struct waiter *waiter);
void waiters_wake(struct waiter **list);
