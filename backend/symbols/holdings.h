/* What one capture holds. holdings.c follows the sideband, and hold.c opens the files. */
#pragma once

#include "backend/capture/keeper.h"
#include "backend/symbols/held_file.h"

/* A file rewritten in place keeps its path and inode, so a mapping's time says which of its builds it means. */
struct held_build {
	uint64_t inode;
	uint64_t from_ns, until_ns; /* the file is known to have been this build for all of this time */
	struct held_file *file, *debug;
	struct held_build *next;
};

struct holdings {
	struct keeper keeper;
	struct job job; /* takes hold of what is wanted */
	bool frozen;
	/* Taken after the capture's lock, and never held while waiting. It guards the rest. */
	pthread_mutex_t lock;
	struct map builds; /* by mapped_file.key: a list of struct held_build */
	struct map jits;   /* by the pid of each process with anonymous code: its map, or NULL */
	struct map texts;  /* a snapshot's copies of JIT maps and of kallsyms */
	struct map wanted; /* MMAP2 records, the newest for each file and for each process with anonymous code */
	int refs;
	struct kernel_copy *kernel; /* a snapshot's, set before it has readers; or NULL */
};

/* These run on an errand. If they fail, a reader later looks for the file itself. */
void holdings_take_file(struct holdings *holdings, const struct mapping *mapping);
void holdings_take_jit_map(struct holdings *holdings, uint32_t pid);
