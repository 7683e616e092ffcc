/* The perf.data of -w. Every failure is explained on standard error. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct data_file {
	const char *name; /* as it was given */
	char *path;       /* past any links; NULL for a pipe or a device */
	char *previous;   /* where the file that had the name waits, until we know that the program has run */
	int fd;
	pid_t copier;
	bool whole; /* the last run's stream was written to its end */
};

/* A named pipe makes this wait for a reader. */
bool data_file_init(struct data_file *file, const char *name);
/* Begins to copy the idle instance's stream, in place of any earlier run's. */
bool data_file_start(struct data_file *file, const char *instance);
/* Waits for the rest of the stream, once the instance has been stopped or removed. */
void data_file_drain(struct data_file *file);
/*
 * Gives the file its final form, and prints the top of its report if asked. `instance` is NULL if that has gone. False
 * if the file falls short.
 */
bool data_file_finish(struct data_file *file, const char *instance, bool report);
/* Unless it was finished, the file is removed and the previous one has its name again. */
void data_file_fini(struct data_file *file);
