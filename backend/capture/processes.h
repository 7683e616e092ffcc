/* What /proc says of the processes that exist now. */
#pragma once

#include "backend/capture/tasks.h"

#include <sys/types.h>

struct process_facts {
	uint32_t own_pid;    /* in its own pid namespace */
	uint32_t living_tid; /* a thread that has not exited, if there is one; only such a thread has a root in /proc */
	uid_t real_uid, file_uid;
	int64_t started_ns; /* as a time of day, rounded down to a tick */
};

/* Returns 0 or -errno. */
int process_facts(uint32_t pid, struct process_facts *facts);
/* Loads the processes that those in `tasks` may have started since that CLOCK_MONOTONIC time, and their own in turn. */
void tasks_load_offspring(struct tasks *tasks, uint64_t since_ns);
