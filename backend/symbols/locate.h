/* Finds the file on this machine that matches a mapping in a capture. For this folder only. */
#pragma once

#include "backend/capture/capture.h"
#include "backend/machine/vdso.h"
#include "backend/symbols/live_file.h"

/* Mappings with the same key are of the same file. */
uint64_t locate_key(const struct capture *capture, const struct mapping *mapping);
/* Returns whether the capture records a build id for the file, and sets `id` to it. */
bool locate_recorded_id(const struct capture *capture, const struct mapped_file *file, struct build_id *id);
/* Each of these returns a descriptor or -errno. -ESTALE means that only a different build was found. */
int locate_file(const struct capture *capture, const struct mapping *mapping);
int locate_debug_file(const struct capture *capture, const struct mapping *mapping, int fd);
/* A file of perf's build-id cache, such as "elf" or "kallsyms". */
int locate_cached(const struct capture *capture, const struct build_id *id, const char *kind);

bool capture_is_of_this_host(const struct capture *capture);
bool capture_is_of_this_kernel(const struct capture *capture);
