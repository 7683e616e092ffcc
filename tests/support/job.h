#pragma once
/* The processes that a test starts. Commands are bash, with pipefail, and run in the test's working directory. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "tests/support/text.h"

#ifndef PATIENCE_MS
#define PATIENCE_MS 30000
#endif

/* Waits until the condition holds; fails the test after PATIENCE_MS. */
#define eventually(condition)                                                                                          \
	for (int64_t since_ = monotonic_ns(); !(condition);)                                                           \
	check(nap(since_), "still false after %d ms: %s", PATIENCE_MS, #condition)

struct job {
	pid_t pid; /* of the program itself, for a simple command */
	const char *command;
	const char *out, *err; /* the files that take its output */
	int input;
	int pauses; /* how many of the workload's "ready" lines have been waited for */
	int status; /* as a shell gives it, or -1 while it runs */
	struct job *next;
};

int64_t monotonic_ns(void);
/* Sleeps briefly; false once patience has run out. */
bool nap(int64_t since_ns);

struct job *job_start(const char *format, ...) PRINTF(1);
/* Makes a job of the daemon that a command left behind. */
struct job *job_adopt(void);
bool job_running(struct job *job);
/* Ends its input, waits for it, and returns its status. */
int job_wait(struct job *job);
/* The same, but it must succeed; returns its output. */
char *job_finish(struct job *job);
/* Returns once it sleeps in that system call on its standard input. */
void job_await_call(struct job *job, long call);
void job_kill_all(void);

/* Runs a command that must succeed, and returns its output. */
#define sh(...) job_finish(job_start(__VA_ARGS__))
/* Runs a command that must fail, and returns its standard error. */
char *sh_fails(const char *format, ...) PRINTF(1);

/* Runs the workload to its end. */
#define workload(...) ((void)sh("workload " __VA_ARGS__))
/* Starts the workload, and returns when it has reached its first `wait` step. */
struct job *workload_paused(const char *format, ...) PRINTF(1);
/* Lets it go on to its next `wait` step. */
void workload_step(struct job *job);
/* Waits until `count` more of its threads have reached a `wait` step. */
void workload_await(struct job *job, int count);
