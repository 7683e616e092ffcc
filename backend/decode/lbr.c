#include "backend/decode/lbr.h"

enum { FLAG_MISPREDICTED = 1, FLAG_PREDICTED = 2, FLAG_ABORT = 8, CYCLES_SHIFT = 4, TYPE_SHIFT = 20 };

static const enum branch_kind kinds[16] = {
	[PERF_BR_COND] = BRANCH_CONDITIONAL,       [PERF_BR_UNCOND] = BRANCH_JUMP,
	[PERF_BR_IND] = BRANCH_INDIRECT_JUMP,      [PERF_BR_CALL] = BRANCH_CALL,
	[PERF_BR_IND_CALL] = BRANCH_INDIRECT_CALL, [PERF_BR_RET] = BRANCH_RETURN,
	[PERF_BR_SYSCALL] = BRANCH_SYSCALL,        [PERF_BR_SYSRET] = BRANCH_SYSRET,
	[PERF_BR_COND_CALL] = BRANCH_CALL,         [PERF_BR_COND_RET] = BRANCH_RETURN,
	[PERF_BR_ERET] = BRANCH_INTERRUPT_RETURN,  [PERF_BR_IRQ] = BRANCH_INTERRUPT,
};

bool lbr_entry(const struct sample *sample, size_t index, struct branch *branch)
{
	const uint8_t *entry = sample->branches + index * BRANCH_ENTRY_BYTES;
	uint64_t flags = load_u64(entry + 16);

	*branch = (struct branch){ .from = load_u64(entry),
				   .to = load_u64(entry + 8),
				   .kind = flags & FLAG_ABORT ? BRANCH_ABORT : kinds[flags >> TYPE_SHIFT & 15],
				   .cycles = (uint16_t)(flags >> CYCLES_SHIFT) };
	if (flags & (FLAG_MISPREDICTED | FLAG_PREDICTED))
		branch->prediction = flags & FLAG_MISPREDICTED ? PREDICTION_WRONG : PREDICTION_RIGHT;
	return branch->from || branch->to;
}
