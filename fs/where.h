/*
 * The folders in where/ that the kernel has looked up. An inode number has no room for their conditions, so they alone
 * need a table. Safe from any thread.
 */
#pragma once

#include "conditions.h"

/* None of this changes while a reference is held. */
struct where {
	uint64_t id; /* never reused */
	uint32_t scene_id;
	int cpu;
	const char *name;
	struct conditions *conditions;
};

/* Gives a reference to the folder of that name, which is made if need be. Returns 0, -EINVAL or -ENOMEM. */
int where_by_name(uint32_t scene_id, int cpu, const char *name, struct where **where, struct error *err);
/* A reference, or NULL if the folder has been dropped. */
struct where *where_by_id(uint64_t id);
/* Both accept NULL. */
struct where *where_get(struct where *where);
void where_put(struct where *where);

/* These count the kernel's lookups of a folder and of its files. It is kept until all are forgotten. */
void where_remember(struct where *where);
void where_forget(uint64_t id, uint64_t lookups);
/* The kernel sends no forgets at an unmount. Call when no request can come any more. */
void where_forget_all(void);
