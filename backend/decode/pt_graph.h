/*
 * The blocks of code that the trace has reached.
 *
 * The costly parts, copying code and disassembling it, are shared by the whole daemon (shared_code.h). The numbers of
 * blocks and functions here are private, so using them needs no lock. A block's place is relative to its mapping, so
 * all processes that map a file use the same blocks, wherever they load it.
 */
#pragma once

#include "backend/decode/function_numbers.h"
#include "backend/decode/shared_code.h"
#include "backend/decode/x86_block.h"

#define RECENT_BLOCK_BITS 12
#define REGION_SLOTS 1024

struct graph_block {
	uint32_t offset; /* from its mapping's origin */
	int32_t displacement;
	uint32_t function; /* a block ends where its function does */
	uint32_t next[2];  /* after it in memory, and its direct branch's target, once known to be in its mapping */
	uint8_t instructions, bytes, last_bytes;
	uint8_t end;  /* an enum block_end */
	uint8_t kind; /* an enum branch_kind */
	uint8_t mode; /* an enum x86_mode */
	bool is_entry;
};

/* A run of code whose bytes we have, in one address space. */
struct code_region {
	uint64_t space_key, start, size;
	const uint8_t *bytes;
	struct shared_code *copy;
	uint64_t copy_offset;    /* of `start` */
	uint64_t origin, extent; /* of its mapping */
	uint64_t identity;       /* a small number, equal for regions whose blocks are the same */
};

/* Zero it and call pt_graph_init. `input` is the one that is being decoded. */
struct pt_graph {
	struct input *input;
	VEC(struct graph_block) blocks; /* number 0 is unused */
	struct map copies;              /* of struct shared_code, by path */
	struct map identities;          /* small numbers for the regions' identities */
	struct map numbers;             /* of blocks, by identity, mode and offset */
	struct map sizes_at;            /* by block: where `sizes` has those of its instructions */
	struct buf sizes;
	struct function_numbers functions;
	uint32_t edition;   /* differs for each graph, and changes when its blocks are forgotten */
	uint64_t missing;   /* the address that the last search failed at */
	const char *reason; /* why its code is lacking, or NULL if it is there and is no instruction */
	bool failed;        /* memory ran out */
	struct code_region regions[REGION_SLOTS];
	struct recent_block {
		uint64_t tag;
		uint32_t number;
	} recent[1 << RECENT_BLOCK_BITS];
};

/* A value that differs for each address space and mode. An address is XORed with it to give a tag. */
static inline uint64_t pt_graph_salt(uint64_t space_key, enum x86_mode mode)
{
	return space_key + ((uint64_t)mode << 56);
}

/* Where the direct branch of the block at `ip` leads. Without one, that is the block's end. */
static inline uint64_t pt_block_target(const struct graph_block *block, uint64_t ip)
{
	uint64_t target = ip + block->bytes + (uint64_t)block->displacement;

	return block->mode == X86_64_BIT ? target : (uint32_t)target;
}

/* The number of the block that starts at `ip` in the running process, or 0. It may move `blocks`. */
uint32_t pt_graph_find(struct pt_graph *graph, uint64_t ip, enum x86_mode mode);
/* The same for a successor of the block at `ip`. It sets that block's `next`, if it can. */
uint32_t pt_graph_next(struct pt_graph *graph, uint32_t number, uint64_t ip, bool taken);
/* The size of each instruction of the block at `ip`, valid until the next call. NULL without memory. */
const uint8_t *pt_graph_sizes(struct pt_graph *graph, uint32_t number, uint64_t ip);
void pt_graph_init(struct pt_graph *graph);
/* Begins a new edition, with no blocks, if there are very many. Returns whether it did. */
bool pt_graph_trim(struct pt_graph *graph);
void pt_graph_fini(struct pt_graph *graph);
