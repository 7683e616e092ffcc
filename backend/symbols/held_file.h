/*
 * A held file is one state of one file, which stays readable whatever becomes of its path. All captures share it. The
 * functions that take or return a descriptor can wait, and belong on an errand. For this folder only.
 */
#pragma once

#include "base.h"

enum held_kind {
	HELD_GROWING, /* text that is appended to, and is given out as it then is */
	HELD_ELF,     /* given out only for as long as it has the same contents */
	HELD_COPIED,  /* an ELF file that is also copied if there is room, so that it outlasts a rewrite in place */
};

struct held_file;

/*
 * Takes hold of the file that `fd` has open, and leaves `fd` to the caller. NULL if it is not of that kind, if it
 * changes meanwhile, or if a limit has been reached.
 */
struct held_file *held_file_take(int fd, enum held_kind kind);
/* Holds a copy of all that `fd` can read, for callers who check a reader's rights themselves. NULL without room. */
struct held_file *held_file_copy(int fd);
/* Both accept NULL, and never wait. */
struct held_file *held_file_get(struct held_file *file);
void held_file_put(struct held_file *file);

/* Opens it for the acting user. Returns a descriptor, -EACCES, -ESTALE if its contents are gone, or another -errno. */
int held_file_open(const struct held_file *file);
/* Whether the file itself, and not only our copy, has not been written since it was taken. */
bool held_file_is_current(const struct held_file *file);
