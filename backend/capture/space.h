/* An address space: mappings that do not overlap, in a balanced tree, so that a change costs the logarithm of them. */
#pragma once

#include "backend/perfdata/record.h"

/* The file that one MMAP record named. A mapping that is split, or copied by a fork, shares it. */
struct mapped_file {
	int refs;
	uint16_t misc;
	uint32_t protection, flags;
	uint32_t pid;     /* of the process that mapped it */
	uint64_t born_ns; /* of that process, or 0 if unknown */
	uint64_t time_ns;
	struct file_identity identity;
	uint64_t key; /* the same wherever path and identity are */
	char path[];
};

struct mapping {
	uint64_t start, end, offset;
	struct mapped_file *file;
};

/* Parent and child share one after a fork, until either one changes it. */
struct space {
	int refs;
	uint64_t version; /* new at each change, and unique within its struct tasks */
	void *tree;       /* of struct mapping, for tsearch(3) */
	size_t count;
	struct mapped_file *jitdump; /* the newest mapping of a jit-PID.dump, or NULL */
};

void mapped_file_put(struct mapped_file *file);
void space_put(struct space *space);
/* Makes `*space`, which may be NULL or shared, one that the caller alone holds. False without memory. */
bool space_own(struct space **space);
/* Both displace whatever they overlap, and return false without memory. */
bool space_map(struct space *space, struct mapping added);
bool space_unmap(struct space *space, uint64_t start, uint64_t end);

/* The mapping that holds the address, or NULL. Here and below, `space` may be NULL. */
const struct mapping *space_find(const struct space *space, uint64_t address);
/* The first mapping that ends after the address, or NULL. */
const struct mapping *space_from(const struct space *space, uint64_t address);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define space_each(it, space) for (const struct mapping *it = space_from(space, 0); it; it = space_from(space, it->end))
/* NOLINTEND(bugprone-macro-parentheses) */
