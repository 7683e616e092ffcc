/* Reads the two kinds of file in which JITs list their code. For this folder only. */
#pragma once

#include "backend/symbols/image.h"

/* Both are image_loaders, whose context points to a descriptor. */
void jit_load_map(struct image *image, void *fd);
void jit_load_dump(struct image *image, void *fd);
/* The name of what was at the address at that CLOCK_MONOTONIC time, or in the end if the time is 0. May be NULL. */
const char *jit_name(const struct image *image, uint64_t address, uint64_t time_ns);
