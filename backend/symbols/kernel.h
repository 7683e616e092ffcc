/*
 * The kernel's names, from kallsyms, and its code, from /proc/kcore. Each reader has its own struct kernel, which
 * starts zeroed. For this folder only.
 */
#pragma once

#include "backend/symbols/image.h"
#include "backend/symbols/symbols.h"

struct kernel {
	bool loaded;
	bool failed;         /* there was no memory for the list */
	int error;           /* -errno if the list did not come in time */
	struct image *image; /* NULL if we have no kallsyms for this kernel */
	uint64_t shift;      /* add to a captured address to get that in kallsyms (KASLR) */
	bool running;        /* the capture is of the kernel that runs now, at the same address */
};

/* Loads the kallsyms that fits the capture. `space` holds the kernel's mappings. Later calls do nothing. */
void kernel_load(struct kernel *kernel, struct capture *capture, const struct space *space);
/* Names a kernel address. `mapping` may be NULL. `before` and `after` are set as by symbol_table_find. */
void kernel_lookup(const struct kernel *kernel, const struct mapping *mapping, uint64_t address,
		   struct location *location, uint64_t *before, uint64_t *after);
/*
 * Corrects that answer from KSYMBOL records. They tell what was at the address at the time, whereas kallsyms tells what
 * is there now.
 */
void kernel_lookup_code(const struct space *code, uint64_t address, struct location *location, uint64_t *before,
			uint64_t *after);
/* Opens /proc/kcore, and finds the part of it that holds the address. A descriptor, or -errno. */
int kernel_open_core(uint64_t address, struct image_segment *segment);
