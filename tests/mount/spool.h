#pragma once
/* What the spool's tests share. $SPOOL is the folder that the daemon may write in. */

#include "tests/support/rig.h"

/* Mounts with that folder, which is made if need be, and further options. */
void spool_mount(const char *folder, const char *options);
/* The folder's names, with a space between them. */
char *spool_listing(void);
/* By their folder, since the daemon also holds the programs of other tests, and one of those is named perf.data. */
long spool_open_files(void);
/* Stops, and waits until the file that this ends is finished, however slow the disk is. */
void spool_stop(void);
/* Those fields of every sample, from a run of stock perf for each file that the pattern matches. */
char *spool_script(const char *pattern, const char *fields);
#define spool_calls(pattern) call_ranges(spool_script(pattern, "trace"))

/* A test that mounts for itself, once with each `engine` option. */
#define SpoolTest(suite, name)                                                                                         \
	static void suite##_##name(const char *engine);                                                                \
	UnmountedTest(suite, name##_on_io_uring)                                                                       \
	{                                                                                                              \
		suite##_##name("engine=io_uring");                                                                     \
	}                                                                                                              \
	UnmountedTest(suite, name##_on_epoll)                                                                          \
	{                                                                                                              \
		suite##_##name("engine=epoll");                                                                        \
	}                                                                                                              \
	static void suite##_##name(const char *engine)
