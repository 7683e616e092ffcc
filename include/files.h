/* Reading files and folders, above all the small ones of /proc and /sys. */
#pragma once

#include "base.h"

typedef VEC(char *) name_list;

/* `dir` is a descriptor or AT_FDCWD. Each gives 0 or -errno. */
int file_read(int dir, struct buf *out, const char *path_format, ...) PRINTF(3, 4);
/* Reads a descriptor to its end and closes it. If `fd` is the -errno of a failed open, that is returned. */
int file_read_all(int fd, struct buf *out);
/* The file's text without the space around it. */
int file_line(int dir, char *line, size_t size, const char *path_format, ...) PRINTF(4, 5);
int file_number(int dir, int base, int64_t *value, const char *path_format, ...) PRINTF(4, 5);
/* Sorted, without the names that start with a dot. */
int dir_list(int dir, name_list *names, const char *path_format, ...) PRINTF(3, 4);
/* What follows "KEY:" in text like that of /proc/PID/status, or NULL. It runs on to the end of the text. */
const char *keyed_value(const char *text, const char *key);

/*
 * The number of nested pid namespaces that a thread is in, counted from that of /proc, or 0 if unknown. `innermost` is
 * set to the id that the thread has in its own namespace.
 */
size_t thread_namespaces(uint32_t tid, uint32_t *innermost);

typedef void (*line_visitor)(void *context, char *line);
/*
 * Calls `visit` for each line without loading the whole file. A last line with no newline is skipped, since it may
 * still be being written.
 */
void visit_lines(int fd, line_visitor visit, void *context);

/* Opens a regular file that is not inside our own mount. A descriptor, or -errno. It can wait: see errand.h. */
int open_regular(const char *path);
/* Names the device of our own mount. open_regular refuses its files, since reading one could deadlock the daemon. */
void open_regular_exclude(uint64_t device);

/* Appends a copy of the name. Returns 0 or -ENOMEM. */
int name_list_add(name_list *names, const char *name);
void name_list_fini(name_list *names);
void fd_close(int *fd);

#define SCOPED_NAMES(name) name_list name SCOPED(name_list_fini) = { 0 }
