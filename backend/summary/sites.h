/* Turns one process's addresses into a profile's frames, in as much detail as the profile's format asks for. */
#pragma once

#include "backend/decode/stack.h"
#include "backend/summary/profile.h"
#include "backend/summary/trace_walk.h"

/* Valid until the tasks next change. */
struct sites {
	struct profile *profile;
	struct stack_source source;
	uint32_t pid;
	uint64_t keys[2]; /* stand for the state of the mappings, for a sampled address and for a return address */
};

/* `reader` must differ for each struct tasks that one profile uses, since each numbers its own versions. */
struct sites sites_of(struct profile *profile, const struct stack_source *source, uint32_t pid, uint64_t reader);
/* For the process that ran the walk's last row. */
struct sites sites_of_trace(struct profile *profile, const struct trace_walk *walk);
/* Finds or adds the parent's child for this frame of a stack. With inlined functions as frames, it may go deeper. */
uint32_t sites_descend(const struct sites *sites, uint32_t parent, const struct frame *frame);
