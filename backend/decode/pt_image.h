/* The code that libipt reads: that of the input's running process, loaded as the trace reaches it. */
#pragma once

#include "backend/decode/branch.h"
#include "backend/decode/input_state.h"

#define OPCODE_SLOTS 4096

/* What an instruction does to the flow. BRANCH_UNKNOWN if nothing. */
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

/* With an id of 0, the image was emptied. */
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
	/* The owner counts `instructions` from the last PSB, so that the changes since then can be repeated. */
	uint64_t instructions;
	VEC(struct image_change) changes;
	size_t repeated;
	uint64_t missing;   /* the last address that had no code, */
	const char *reason; /* and why */
	bool failed;        /* memory ran out; libipt's callback cannot say so, so the next step does */
	struct opcode opcodes[OPCODE_SLOTS];
};

/* Needs zeros. */
int code_image_init(struct code_image *code, struct input *input);
void code_image_fini(struct code_image *code);
/* Drops the code of any other address space than the input's. */
void code_image_follow(struct code_image *code);
/* At a PSB: one that is new, or the last one `again`. */
void code_image_start(struct code_image *code, bool again);
/* Makes the image what it was when the count of instructions last stood where it does. */
void code_image_repeat(struct code_image *code);
/* `section` is the id that libipt gave with the instruction, which may be 0. */
const struct opcode *code_image_opcode(struct code_image *code, int section, uint64_t ip, bool is_64_bit);
