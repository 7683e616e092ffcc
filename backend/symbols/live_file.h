/* Finding, on this machine, the very file that a process had mapped. */
#pragma once

#include "backend/capture/tasks.h"
#include "backend/machine/elf_file.h"

/* Whether the name is a path, rather than [vdso], //anon or the like. */
bool mapping_names_file(const struct mapped_file *file);
/* A descriptor, or -errno if the file has been changed, replaced or removed and no process still has it. */
int live_file_open(const struct mapping *mapping);
bool live_kernel_build_id(struct build_id *id);
