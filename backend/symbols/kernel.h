/* The kernel's names, from kallsyms, and its code, from /proc/kcore. One reader's. All zeros is a new one. */
#pragma once

#include "backend/symbols/image.h"
#include "backend/symbols/symbols.h"

struct kernel {
	bool loaded;
	bool failed;         /* there was no memory for the list */
	struct image *image; /* NULL if there is no list for this kernel */
	uint64_t shift;      /* from an address in the capture to that in the list */
	bool running;        /* the capture is of the kernel that runs now, at the same address */
};

/* `space` is the kernel's. Does nothing the second time. */
void kernel_load(struct kernel *kernel, const struct capture *capture, const struct space *space);
/* `mapping` may be NULL. Says how far the answer holds, as symbol_table_find does. */
void kernel_lookup(const struct kernel *kernel, const struct mapping *mapping, uint64_t address,
		   struct location *location, uint64_t *before, uint64_t *after);
/* Opens /proc/kcore, and finds the part of it that holds the address. A descriptor, or -errno. */
int kernel_open_core(uint64_t address, struct image_segment *segment);
