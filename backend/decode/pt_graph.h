/*
 * The blocks of code that one input's trace has reached, each linked to its successors when they first run. Following a
 * branch then costs one load.
 *
 * The costly parts, copying code and disassembling it, are shared by the whole daemon (shared_code.h). The links
 * and function numbers here are private, so following them needs no lock. A block's place is relative to its mapping,
 * so all processes that map a file use the same blocks, wherever they load it.
 */
#pragma once

#include "backend/decode/function_numbers.h"
#include "backend/decode/shared_code.h"
#include "backend/decode/x86_block.h"

#define RECENT_BLOCK_BITS 14
#define REGION_SLOTS 256

/* Beside those of enum block_end: a conditional or direct jump that stays in its function. */
enum { END_LOCAL_CONDITIONAL = END_NONE + 1, END_LOCAL_JUMP };

struct graph_block {
	uint32_t offset; /* from its mapping's origin. A link never leaves the mapping */
	int32_t displacement;
	uint32_t function, last_function; /* of its first and last instructions */
	uint8_t instructions, bytes, last_bytes;
	uint8_t end;  /* an enum block_end */
	uint8_t path; /* the same, or one of the local kinds */
	uint8_t kind; /* an enum branch_kind */
	uint8_t mode; /* an enum x86_mode */
	bool is_entry;
};

/*
 * A link holds the number of the block that it leads to, and that block's path and instructions; 0 is no link. Links
 * lie apart from the blocks, so a run of conditional branches reads only 8 bytes for each, and stays in the nearest
 * cache.
 */
struct block_links {
	uint32_t to[2]; /* the block after it in memory, and its direct branch's target */
};

#define LINK_NUMBER_BITS 20

static inline uint32_t link_to(const struct graph_block *blocks, uint32_t number)
{
	return (uint32_t)blocks[number].instructions << 24 | (uint32_t)blocks[number].path << LINK_NUMBER_BITS | number;
}

static inline uint32_t link_number(uint32_t link)
{
	return link & ((1 << LINK_NUMBER_BITS) - 1);
}

static inline unsigned link_path(uint32_t link)
{
	return link >> LINK_NUMBER_BITS & 15;
}

static inline unsigned link_instructions(uint32_t link)
{
	return link >> 24;
}

/* A run of code whose bytes we have, in one address space. */
struct code_region {
	uint64_t space_key, start, size;
	const uint8_t *bytes;
	struct shared_code *copy;
	uint64_t copy_offset;    /* of `start` */
	uint64_t origin, extent; /* the addresses that its blocks may be linked to */
	uint64_t identity;       /* equal for regions whose blocks are the same */
};

/* Zero it and set `input` to begin. */
struct pt_graph {
	struct input *input;
	VEC(struct graph_block) blocks; /* number 0 is unused */
	VEC(struct block_links) links;  /* by block */
	struct map copies;              /* of struct shared_code, by path */
	struct map identities;          /* small numbers for the regions' identities */
	struct map numbers;             /* of blocks, by identity, mode and offset */
	struct map sizes_at;            /* by block: where `sizes` has those of its instructions */
	struct buf sizes;
	struct function_numbers functions;
	uint64_t missing;   /* the address that the last search failed at */
	const char *reason; /* why its code is lacking, or NULL if it is there and is no instruction */
	bool failed;        /* memory ran out */
	struct code_region regions[REGION_SLOTS];
	struct recent_block {
		uint64_t tag;
		uint32_t link;
	} recent[1 << RECENT_BLOCK_BITS];
};

/* A value that differs for each address space and mode. An address is XORed with it to give a tag. */
static inline uint64_t pt_graph_salt(uint64_t space_key, enum x86_mode mode)
{
	return space_key + ((uint64_t)mode << 56);
}

static inline struct recent_block *pt_graph_recent(struct pt_graph *graph, uint64_t tag)
{
	return &graph->recent[tag * 0x9e3779b97f4a7c15 >> (64 - RECENT_BLOCK_BITS)];
}

/* The number of the block that starts at `ip` in the running process, or 0. It may move `blocks`. */
uint32_t pt_graph_find(struct pt_graph *graph, uint64_t ip, enum x86_mode mode);
/* Links the block `from`, which is at `from_ip`, to the block `to`, if they are in one mapping. */
void pt_graph_link(struct pt_graph *graph, uint32_t from, uint64_t from_ip, bool taken, uint32_t to, uint64_t to_ip);
/* The size of each instruction of the block at `ip`, valid until the next call. NULL without memory. */
const uint8_t *pt_graph_sizes(struct pt_graph *graph, uint32_t number, uint64_t ip);
/* Forgets all blocks if there are very many, and returns whether it did. */
bool pt_graph_trim(struct pt_graph *graph);
void pt_graph_fini(struct pt_graph *graph);
