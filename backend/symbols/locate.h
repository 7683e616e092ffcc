/* Which file on this machine holds what a capture's mapping held. */
#pragma once

#include "backend/capture/capture.h"
#include "backend/symbols/live_file.h"

#define VDSO_NAME "[vdso]"

/* Mappings with the same key are of the same file. */
uint64_t locate_key(const struct capture *capture, const struct mapping *mapping);
/* The build id that a recording gives for the mapping. */
bool locate_recorded_id(const struct capture *capture, const struct mapped_file *file, struct build_id *id);
/* Each of these gives a descriptor, or -errno: ESTALE if only another build was found. */
int locate_file(const struct capture *capture, const struct mapping *mapping);
int locate_debug_file(const struct capture *capture, const struct mapping *mapping, int fd);
/* A file of perf's build-id cache, such as "elf" or "kallsyms". */
int locate_cached(const struct capture *capture, const struct build_id *id, const char *kind);

bool capture_is_of_this_host(const struct capture *capture);
bool capture_is_of_this_kernel(const struct capture *capture);
