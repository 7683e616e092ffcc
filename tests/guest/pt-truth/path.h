/* A program's path through its code, one instruction at a time. */
#ifndef TESTS_GUEST_PATH_H
#define TESTS_GUEST_PATH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define MAX_INSTRUCTION 15

enum flow {
	FLOW_NONE,
	FLOW_CONDITIONAL,
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_JUMP,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_MARKER, /* int3 */
};

struct instruction {
	enum flow flow;
	size_t length; /* known only for conditional jumps and direct calls */
};

/* One executed instruction. */
struct step {
	struct instruction instruction;
	uint64_t ip, next_ip;
	uint64_t return_ip; /* what a call pushed */
};

struct instruction instruction_classify(const uint8_t code[MAX_INSTRUCTION]);
bool step_is_taken_branch(const struct step *step);

/* Turns steps into Intel PT packets, as a CPU does when it traces user space with return compression. */
struct encoder;
struct encoder *encoder_new(FILE *out, size_t psb_period_bytes, uint64_t first_ip);
void encoder_step(struct encoder *encoder, const struct step *step);
/* Where a decoder must begin, at the latest, to see the next step. */
size_t encoder_sync_offset(const struct encoder *encoder);
/* Ends the trace just before the instruction at ip, and frees the encoder. */
void encoder_finish(struct encoder *encoder, uint64_t ip);

#endif
