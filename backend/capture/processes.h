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

struct process_stat {
	char name[64]; /* only the kernel's own threads have more than 15 bytes */
	bool zombie;   /* its first thread has exited; others may live */
	uint32_t parent, threads;
	uint64_t start_tick; /* since boot; with the pid, it tells one process from all others */
	int64_t started_ns;
};

/* Each returns 0 or -errno. */
int process_stat(uint32_t pid, struct process_stat *stat);
int process_facts(uint32_t pid, struct process_facts *facts);
/* Loads the processes that those in `tasks` may have started since that CLOCK_MONOTONIC time, and their own in turn. */
void tasks_load_offspring(struct tasks *tasks, uint64_t since_ns);
