/*
 * Fills in a copy of code a page at a time, since a trace reaches only about a tenth of a large program. The file stays
 * open for that, and is read on the caller's own thread. So it is read only as far as the page cache has it, and only
 * on a filesystem that can promise not to wait. Safe from any thread. For this folder only.
 */
#pragma once

#include "base.h"

#define CODE_PAGE_BYTES (4 * KIB)

struct sparse_code;

/*
 * For `size` bytes of `from` at `offset`, which go to the empty memfd `to`. Both descriptors stay the caller's. NULL if
 * the file cannot be read in this way. Call it on an errand.
 */
struct sparse_code *sparse_code_new(int to, int from, uint64_t offset, uint64_t size);
/* Makes sure of the page that starts there in the copy. False if it is not at hand, or if the file has changed. */
bool sparse_code_fill(struct sparse_code *code, uint64_t start);
/* Accepts NULL. */
void sparse_code_free(struct sparse_code *code);
