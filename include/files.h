/* Reading files and folders, above all the small ones of /proc and /sys. */
#pragma once

#include "base.h"

typedef VEC(char *) name_list;

/* `dir` is a descriptor or AT_FDCWD. Each gives 0 or -errno. */
int file_read(int dir, struct buf *out, const char *path_format, ...) PRINTF(3, 4);
/* Takes a descriptor, which it closes, or -errno, which it hands on. */
int file_read_all(int fd, struct buf *out);
/* The file's text without the space around it. */
int file_line(int dir, char *line, size_t size, const char *path_format, ...) PRINTF(4, 5);
int file_number(int dir, int base, int64_t *value, const char *path_format, ...) PRINTF(4, 5);
/* Sorted, without the names that start with a dot. */
int dir_list(int dir, name_list *names, const char *path_format, ...) PRINTF(3, 4);
/* What follows "KEY:" in text like that of /proc/PID/status, or NULL. It runs on to the end of the text. */
const char *keyed_value(const char *text, const char *key);

/* How many pid namespaces a thread is in, from that of /proc down, or 0. `innermost` gets its id in the last. */
size_t thread_namespaces(uint32_t tid, uint32_t *innermost);

typedef void (*line_visitor)(void *context, char *line);
/* For a file too large to hold. Leaves out a last line that is still being written. */
void visit_lines(int fd, line_visitor visit, void *context);

/* Opens a regular file that is not inside our own mount. A descriptor, or -errno. */
int open_regular(const char *path);
/* Files on this device are ours, and reading one from the daemon could deadlock it. */
void open_regular_exclude(uint64_t device);

int name_list_add(name_list *names, const char *name);
void name_list_fini(name_list *names);
void fd_close(int *fd);

#define SCOPED_NAMES(name) name_list name SCOPED(name_list_fini) = { 0 }
