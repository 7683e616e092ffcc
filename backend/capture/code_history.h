/*
 * Every change to the kernel's code that a capture has recorded, from its TEXT_POKE and KSYMBOL records. A reader's
 * tasks know only the past. To get from today's code to that of some moment, the later changes are needed as well.
 */
#pragma once

#include "backend/capture/capture.h"

struct code_patch {
	uint64_t time_ns, address;
	uint16_t old_size, new_size;
	size_t offset; /* in the history's `bytes`, of the old bytes. The new ones follow */
};

/* Code that the kernel made, or freed, at that time. */
struct code_lifetime {
	uint64_t time_ns, start, end;
	bool is_bpf;
};

/* All zeros is an empty one. */
struct code_history {
	VEC(struct code_patch) patches; /* in time order */
	VEC(struct code_lifetime) lifetimes;
	struct buf bytes;
	uint64_t next_seq; /* the first batch of the journal not yet read; for a recording, 1 once it has been read */
};

/* Adds what has been published since the last call. The first call on a recording reads its file. 0 or -errno. */
int code_history_update(struct code_history *history, struct capture *capture);
void code_history_fini(struct code_history *history);
/* Counts the patches that touch the range: all of them, and those up to `time_ns`. */
size_t code_history_count(const struct code_history *history, uint64_t address, size_t size, uint64_t time_ns,
			  size_t *past);
/* Turns a copy of the code at `address`, whenever it was taken, into the code as it was at `time_ns`. */
void code_history_apply(const struct code_history *history, uint64_t address, uint8_t *code, size_t size,
			uint64_t time_ns);

/* Copies to `code` what it has in common with `bytes`, where each begins at its own address. */
void code_overlay(uint8_t *code, uint64_t address, size_t size, const void *bytes, uint64_t bytes_address,
		  size_t bytes_size);
