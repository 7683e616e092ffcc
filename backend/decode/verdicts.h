/* A yes or no for each address that was asked about lately. It pays because a trace keeps visiting the same code. */
#pragma once

#include "backend/decode/input.h"

#define VERDICT_BITS 13

/* All zeros is an empty one. Each slot is a hash of the address and its process, with the verdict as its lowest bit. */
struct verdicts {
	uint64_t slots[1 << VERDICT_BITS];
};

static inline uint64_t verdict_tag(const struct names *names, uint64_t address)
{
	return (address + names->space_key) * 0x9e3779b97f4a7c15 << 1;
}

/* For an address of the process that `names` is in: 1, 0, or -ENOENT if it is not remembered. */
static inline int verdict_recall(const struct verdicts *verdicts, const struct names *names, uint64_t address)
{
	uint64_t tag = verdict_tag(names, address), verdict = verdicts->slots[tag >> (64 - VERDICT_BITS)] ^ tag;

	return verdict <= 1 ? (int)verdict : -ENOENT;
}

/* For an address of the input's running process. It keeps none where a JIT may yet list a name. */
void verdict_keep(struct verdicts *verdicts, const struct input *input, uint64_t address, bool verdict);
