/* What the top-down formulas must know of a core, beyond its counts. A slot is room to issue one operation. */
#pragma once

#include "attr.h"

struct arm_slots {
	unsigned per_cycle; /* 0 if the PMU does not say */
	/* After a mispredicted branch, these many cycles are counted as stalls but belong to bad speculation. */
	unsigned frontend_refill_cycles, backend_refill_cycles;
	bool stalls_too_high; /* stall_slot and stall_slot_frontend count one too many in every cycle */
};

/* `cpu` is one that the encoding serves, or ALL_CPUS. */
struct arm_slots arm_slots_of(const struct encoding *encoding, int cpu);
unsigned amd_slots_per_cycle(void);
