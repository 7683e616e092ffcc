/* A random x86 program, and a random walk through it. Both come from random(), so srandom() picks them. */
#pragma once

#include "tests/pt/recording.h"

#include <stdlib.h>

enum { MAX_BLOCKS = 400, MAX_FILLERS = 300, BLOCKS_PER_FUNCTION = 4 };

/* How a block ends. From END_SYSCALL on they are far transfers, which may change the mode or leave traced code. */
enum ending {
	END_NONE,
	END_CONDITIONAL,
	END_JUMP,
	END_CALL,
	END_INDIRECT_JUMP,
	END_INDIRECT_CALL,
	END_RETURN,
	END_SYSCALL,
	END_SYSRET,
	END_INTERRUPT,
	END_INTERRUPT_RETURN,
	END_FAR_JUMP,
};

struct block {
	uint32_t offsets[MAX_FILLERS + 2]; /* of each instruction, and of the byte after the last */
	unsigned count, target;
	enum ending ending;
};

/* The first half of the blocks is 64-bit code, and the second half is 32-bit code. */
struct program {
	uint8_t code[MADE_CODE_BYTES];
	uint32_t size;
	struct block blocks[MAX_BLOCKS];
	unsigned block_count;
};

void program_make(struct program *program, unsigned block_count);

static inline unsigned below(unsigned limit)
{
	return (unsigned)random() % limit;
}

enum walk_feature {
	WITH_OVERFLOWS = 1,
	WITH_INTERRUPTS = 2,
	WITH_TRANSACTIONS = 4,
	WITH_32_BITS = 8,
	WITH_PADS = 16,
	WITH_TWINS = 2048
};

/* A row that the table `branches` must have. `to` is 0 if it left traced code. */
struct taken {
	uint64_t from, to, tsc;
	const char *kind;
	size_t overflows; /* before it */
	bool may_be_lost; /* an overflow came before its target had run */
};

/* The caller sets `program`, `features` and `cpu`. The walk fills the two lists, which the caller frees. */
struct walk {
	const struct program *program;
	unsigned features;
	struct cpu cpu;
	uint64_t *ips;
	struct taken *branches;
	size_t ip_count, branch_count, overflows;
	unsigned block, at;
	unsigned stack[256];
	uint8_t top;
};

/* Runs about that many instructions. */
void walk_run(struct walk *walk, size_t instructions);
