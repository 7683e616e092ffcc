/*
 * The copies of files' code that any reader holds, so that the daemon has each only once. A reader must have opened the
 * file with its own rights before it asks. Safe from any thread. For this folder only.
 */
#pragma once

#include "backend/symbols/sparse_code.h"

/* A memfd whose bytes never change once they are there. `fd` is negative if there is none. */
struct pooled_code {
	int fd;
	uint64_t size;
	struct sparse_code *sparse; /* NULL if all of it is there */
};

/* For one that is not in the pool. */
void pooled_code_fini(struct pooled_code *code);

/* Takes a reference to the copy with that key, if there is one. */
struct pooled_code code_pool_find(uint64_t key);
/*
 * Takes over a new copy, and returns a reference to it, or to one that another reader added first. The result has no
 * descriptor if memory is lacking.
 */
struct pooled_code code_pool_add(uint64_t key, struct pooled_code code);
void code_pool_put(uint64_t key);
