#pragma once
/*
 * The harness for tests through a real mount; the one header that they include.
 *
 * Each test is a process in a private mount namespace, with a daemon of its own, and its working directory is the
 * mount. It fails if the daemon does not exit cleanly at the end, which is how a sanitizer's report fails it.
 * Its environment holds:
 *
 *   $MNT, $TMP          the mount, and a tmpfs for scratch files
 *   $TRACEFS, $SOURCE   the daemon under test, and the top of the source tree
 *   $HIT, $EXIT         the entry and exit tracepoints of $RARE_CALL, a system call lent to this test alone;
 *                       `workload calls=N` fires each N times, so even CPU-wide counts are exact
 *   $FIELD              the field of $HIT that holds the call's sequence number
 *
 * Other programs share the machine. Take stacks only from $HIT or from a target that the test started.
 */

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/job.h"
#include "tests/support/text.h"

#define RIG_CASE(suite, name, body, options)                                                                           \
	Test(suite, name, .fini = rig_abandon)                                                                         \
	{                                                                                                              \
		rig_run(body, options);                                                                                \
	}

#define RIG_TEST(suite, name, options)                                                                                 \
	static void suite##_##name(void);                                                                              \
	RIG_CASE(suite, name, suite##_##name, options)                                                                 \
	static void suite##_##name(void)

/* A test on a fresh mount. */
#define MountTest(suite, name) RIG_TEST(suite, name, "rw")
/* A test that mounts for itself. It starts in $TMP. */
#define UnmountedTest(suite, name) RIG_TEST(suite, name, NULL)
/* A test on a fresh mount, once for each engine. */
#define EngineTest(suite, name)                                                                                        \
	static void suite##_##name(void);                                                                              \
	RIG_CASE(suite, name##_on_io_uring, suite##_##name, "engine=io_uring")                                         \
	RIG_CASE(suite, name##_on_epoll, suite##_##name, "engine=epoll")                                               \
	static void suite##_##name(void)

void rig_run(void (*body)(void), const char *options);
void rig_abandon(void);
_Noreturn void skip(const char *reason);
/* Waits until no other test runs, and keeps it so. For floods of sideband, which every CPU-wide capture would see. */
void run_alone(void);

/* Mounts $MNT with those options, and moves into it. */
void mount_with(const char *options);
/* The same by any command that mounts $MNT and leaves a daemon behind. */
void mount_by(const char *command);
/* Unmounts, if the daemon has not done so itself, and checks how it ended. */
void unmount(void);

pid_t daemon_pid(void);
/* How many of the daemon's descriptors link to a name that holds `kind`. */
long daemon_descriptors(const char *kind);
#define daemon_events() daemon_descriptors("perf_event")

/* Starts a command with a stream as its input, and returns once the stream is open. */
struct job *reader_start(const char *command, const char *path);
/* A `cat` that has opened the stream, and reads nothing until job_finish(). */
struct job *reader_stalled(const char *path);

/* Makes an instance, and returns the path of its `control`. */
char *instance_new(const char *name);
