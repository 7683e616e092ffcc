/*
 * Names last because a live capture takes hold of the files behind them while those can still be reached, and keeps
 * them for as long as its journal mentions them. A snapshot keeps them for good. The functions that return a descriptor
 * can wait, and belong on an errand. They return -errno on failure, and open files with the acting user's rights.
 */
#pragma once

#include "backend/capture/capture.h"

/* Like capture_new, for a capture that holds the files which its sideband names. */
struct capture *hold_capture_new(void);
/* The descriptors that all captures together now spend on this. */
uint64_t hold_descriptors(void);

/* Mappings with the same key are of one build of one file. It never waits, and may change once the file is held. */
uint64_t hold_build_key(const struct capture *capture, const struct mapped_file *file);

/* The file that a live capture's process mapped, held or not, and then the debug file for it. */
int hold_open_file(const struct capture *capture, const struct mapping *mapping);
int hold_open_debug_file(const struct capture *capture, const struct mapping *mapping, int fd);

/*
 * Each of these takes over `fd`, which is the result of the caller's own attempt to open the file. The first gives the
 * JIT map that is held for the process, if that attempt failed or the capture is a snapshot. The second gives a
 * snapshot an unchanging copy of a process's JIT map or, with NO_PID, of the kernel's symbols. Otherwise they return
 * `fd`.
 */
int hold_jit_map(const struct capture *capture, uint32_t pid, int fd);
int hold_fix_text(const struct capture *capture, uint32_t pid, int fd);
