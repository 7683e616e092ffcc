#pragma once
/*
 * Reading and writing the mount, which is the test's working directory. $NAME is expanded in paths, commands and
 * event names. Whatever does not return an errno fails the test when it cannot do its job.
 */

#include <stdbool.h>

#include "tests/support/text.h"

int open_file(const char *path, int flags);
char *slurp(const char *path);
bool exists(const char *path);
/* Creates a file outside the mount, and its folders. */
void put_file(const char *path, const char *content);

/* One write(); returns 0 or its errno. */
int write_errno(int fd, const char *commands);
int open_errno(const char *path, int flags);

/* One write() to a control file, which must accept it. */
void control_at(const char *path, const char *format, ...) PRINTF(2);
#define control(...) control_at("control", __VA_ARGS__)
/* One write() that must fail with `code`; returns what it added to error_log. */
char *refused_at(const char *path, int code, const char *format, ...) PRINTF(3);
#define refused(...) refused_at("control", __VA_ARGS__)

/* Files of `key value` lines. */
char *value(const char *path, const char *key);
long number(const char *path, const char *key);
bool state_is(const char *path, const char *state);

/* Tables with a header row: a column's fields, ended by NULL, and its field in the row that begins with `row`. */
char **column(const char *path, const char *name);
char *cell(const char *path, const char *row, const char *name);
/* An event's value in a `counters` file. */
long count(const char *path, const char *event);

/* What stock perf makes of a pipe-format stream that ends: those fields of each sample; "sym" adds its stack. */
char *perf_script(const char *path, const char *fields);
long perf_samples(const char *path);
/* The samples must be the workload's calls `first` to `last`, each once and in order. */
void assert_calls(const char *path, long first, long last);
/* The sequence numbers in the output of `perf script -F trace`, as ranges: "0-99,250-299". */
char *call_ranges(const char *trace);
/* The same for the samples in a file-format perf.data. */
char *snapshot_calls(const char *path);
