/*
 * A snapshot's own copy of the kernel's code. The kernel goes on patching itself after the last record of a snapshot:
 * merely closing our events flips branches in the scheduler. So /proc/kcore soon differs from the code that was traced.
 */
#pragma once

#include "backend/capture/capture.h"

struct kernel_copy;

/*
 * Gives a new snapshot its copy, if it holds Intel PT of the kernel and /proc/kcore can be read. Returns 0, or -ENOMEM
 * if memory= has no room for all of it. The snapshot is usable either way.
 */
int kernel_copy_take(struct capture *snapshot);
void kernel_copy_free(struct kernel_copy *copy);
/* Overwrites the code at `address` with whatever the capture's copy has of it. Any capture may be given. */
void kernel_copy_restore(const struct capture *capture, uint64_t address, uint8_t *code, size_t size);
