/*
 * The copies of files' code that any reader holds, so that the daemon has each only once. A reader must have opened the
 * file with its own rights before it asks. Safe from any thread. For this folder only.
 */
#pragma once

#include "base.h"

/* A memfd that never changes. `fd` is negative if there is none. */
struct pooled_code {
	int fd;
	uint64_t size;
};

/* Takes a reference to the copy with that key, if there is one. */
struct pooled_code code_pool_find(uint64_t key);
/*
 * Takes over a new copy, and returns a reference to it, or to one that another reader added first. The result has no
 * descriptor if memory is lacking.
 */
struct pooled_code code_pool_add(uint64_t key, struct pooled_code code);
void code_pool_put(uint64_t key);
