/*
 * Errands: the one way to touch another filesystem. A system call on a stalled one cannot be given up, so it is made
 * on a thread of its own, which holds no lock and can be left behind.
 */
#pragma once

#include "base.h"

/* An errand that has made no progress for this long has stalled. */
#define ERRAND_PATIENCE_S 3

struct errand {
	/*
	 * Does the work, for the caller's acting user and at its rank. It must close what it opens, since closing can
	 * wait too.
	 */
	void (*run)(void *data);
	/*
	 * If set, frees what `data` holds when the caller will not get it back. `run` may or may not have been called.
	 */
	void (*discard)(void *data);
	/*
	 * Names the file. Errands with one key take turns, so that the later ones find the first one's work in a cache,
	 * and a stalled file costs one thread and one wait.
	 */
	uint64_t key;
	/*
	 * Names the filesystem, or is 0 if that is unknown. Once one of its files has stalled, the others get less
	 * time.
	 */
	uint64_t place;
};

/*
 * Runs the errand on a copy of `data`, which must point to nothing that the caller may free. Returns 0 with the copy
 * written back. Otherwise it returns -ETIMEDOUT, -EINTR or -ENOMEM, and the copy goes to `discard`, now or later.
 */
int errand_run(const struct errand *errand, void *data, size_t size);
/* Explains a failure of errand_run for a path that a user named, and returns it. */
int errand_explain(int result, const char *path, struct error *err);
/* Reads exactly `size` bytes if the page cache has them all. That never waits, and so needs no errand. */
bool read_cached(int fd, uint64_t offset, void *bytes, size_t size);
/* Reads exactly `size` bytes of a file that stays open. Returns 0, -EIO, or a failure of errand_run. */
int errand_read(int fd, uint64_t offset, void *bytes, size_t size);

/* Until this is called with NULL, the thread's waits for errands end with -EINTR once `interrupted` is true. */
void errands_heed(bool (*interrupted)(void *context), void *context);
bool errands_interrupted(void);
