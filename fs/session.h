/* The FUSE session: mounting, serving, and leaving in good order. */
#pragma once

#include "fs/options.h"

/* Returns once the tree answers. */
int session_start(const struct options *options, struct error *err);
/* Returns when it has been unmounted, or a signal has asked it to end and the readers have finished. */
void session_run(void);
/* Makes the kernel take a file to be at least so long, by caching a last byte. Only for files with direct_io. */
void session_extend_file(uint64_t inode, uint64_t size);
/* Call before any thread starts, so that the signals reach session_run alone. */
void session_block_signals(void);
