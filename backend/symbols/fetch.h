/*
 * The one place where the files that tasks map are opened. Each is found and read on an errand, and only what was made
 * from it comes back, so no reader holds a descriptor that could make it wait (see sparse_code.h). For this folder
 * only.
 */
#pragma once

#include "backend/capture/capture.h"

/* What to make of a mapped file. */
struct file_use {
	/* Runs on the errand's thread if the file was found. `debug_fd` is negative if there is no debug file. */
	void (*read)(int fd, int debug_fd, void *result);
	/* If set, frees what `result` holds when it comes too late. `read` may not have been called. */
	void (*discard)(void *result);
	size_t result_size;
	bool wants_debug_file;
	/* If set, runs after `read` once the file is known not to have changed meanwhile, still in its turn. */
	void (*publish)(void *result);
};

/*
 * Finds the mapping's file and lets `use` fill in `result`, which may also carry arguments in. Returns 0, or -errno
 * with `result` unchanged: -ESTALE if only another build was found, -ETIMEDOUT if the file did not come in time.
 */
int fetch_mapped(struct capture *capture, const struct mapping *mapping, const struct file_use *use, void *result);
