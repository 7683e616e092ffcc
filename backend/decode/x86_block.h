/* Finds where a straight run of x86 code ends, and how. */
#pragma once

#include "backend/decode/branch.h"

#define X86_MAX_INSTRUCTION_BYTES 15

enum x86_mode { X86_16_BIT, X86_64_BIT, X86_32_BIT };

/* How a block ends, by what Intel PT records there. */
enum block_end {
	END_CONDITIONAL, /* one TNT bit */
	END_CALL,        /* nothing; its return may be compressed */
	END_RETURN,      /* one TNT bit if it is compressed, otherwise a TIP */
	END_JUMP,        /* nothing */
	END_INDIRECT_CALL,
	END_INDIRECT_JUMP,
	END_FAR,        /* a TIP, and the privilege or the mode may change */
	END_PAGE_TABLE, /* a write to CR3, which may turn tracing off */
	END_NONE,       /* no branch: the block was cut short */
};

/* It fits one word, so that a map can hold it. */
struct x86_block {
	int32_t displacement; /* of a direct branch, from the block's end */
	uint8_t instructions, bytes;
	uint8_t last_bytes : 4;
	uint8_t end : 4; /* an enum block_end */
	uint8_t kind;    /* an enum branch_kind */
};

/* Takes only instructions that begin within `reach` bytes. It has none if the first is invalid, or longer than `size`.
 */
struct x86_block x86_block_at(const uint8_t *code, size_t size, enum x86_mode mode, uint64_t reach);
