/*
 * Intel PT records only the outcomes of branches, so libipt must read the program's code to follow it. This gives
 * libipt the code of the process that is running, and loads each part when the trace first reaches it.
 */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input_state.h"

#define OPCODE_SLOTS 4096

struct pt_block;

/* Which kind of branch an instruction is. `kind` is BRANCH_UNKNOWN if it is no branch. */
struct opcode {
	uint64_t ip;
	int section;
	uint8_t kind;
	uint8_t size; /* of a conditional branch */
};

struct code_section {
	uint64_t start, end;
	int id; /* in the section cache */
};

/* A section that was added to the image, after that many instructions. An id of 0 means that the image was emptied. */
struct image_change {
	uint64_t instructions;
	struct code_section section;
};

struct code_image {
	struct input *input;
	struct pt_image *image;
	struct pt_image_section_cache *cache;
	VEC(struct code_section) sections;
	uint64_t space_key;
	/*
	 * A live trace may be decoded again from its last PSB (see pt_walk.h), and must then see the same code at the
	 * same points. So pt_walk counts `instructions` since that PSB, and `changes` logs each change to the image
	 * with that count. `repeated` is how many of those changes the current pass has applied.
	 */
	uint64_t instructions;
	VEC(struct image_change) changes;
	size_t repeated;
	uint64_t missing;   /* the last address for which no code was found */
	const char *reason; /* why not, in words for the user */
	bool failed;        /* memory ran out; libipt's callback cannot say so, so the next step does */
	struct opcode opcodes[OPCODE_SLOTS];
};

/* `code` must be zeroed. Returns 0 or -ENOMEM; call code_image_fini in either case. */
int code_image_init(struct code_image *code, struct input *input);
void code_image_fini(struct code_image *code);
/* Empties the image if the running process or its mappings have changed. */
void code_image_follow(struct code_image *code);
/* Call this when decoding starts at a PSB. `again` says that it is the same PSB as last time. */
void code_image_start(struct code_image *code, bool again);
/* When decoding again, applies the logged changes that are due at the current instruction count. */
void code_image_repeat(struct code_image *code);
/* Classifies the instruction at `ip`. `section` is the id that libipt gave with it, which may be 0. */
const struct opcode *code_image_opcode(struct code_image *code, int section, uint64_t ip, bool is_64_bit);
/* The size of the block's first instruction. */
unsigned code_image_instruction_bytes(struct code_image *code, const struct pt_block *block);
