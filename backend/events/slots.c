#include "backend/events/slots.h"

#include "backend/machine/pmu.h"
#include "machine.h"

/* A MIDR without its variant and revision. */
#define MIDR_MODEL 0xff00fff0
#define NEOVERSE_V1 0x4100d400
#define NEOVERSE_N2 0x4100d490
#define NEOVERSE_V2 0x4100d4f0
#define MIDR_VERSION 0x00f0000f
#define N2_FIRST_MENDED 3 /* r0p3 */

struct arm_slots arm_slots_of(const struct encoding *encoding, int cpu)
{
	struct arm_slots core = { .per_cycle = (unsigned)pmu_number(encoding->pmu, "caps/slots", 16) };
	int64_t midr = 0, model;

	file_number(machine_sysfs(), 16, &midr, "devices/system/cpu/cpu%d/regs/identification/midr_el1",
		    cpu == ALL_CPUS ? cpuset_next(&encoding->cpus, 0) : cpu);
	model = midr & MIDR_MODEL;
	if (model == NEOVERSE_V1)
		core.frontend_refill_cycles = 4;
	if (model == NEOVERSE_N2 || model == NEOVERSE_V2) {
		core.frontend_refill_cycles = 1;
		core.backend_refill_cycles = 3;
	}
	core.stalls_too_high = model == NEOVERSE_N2 && (midr & MIDR_VERSION) < N2_FIRST_MENDED;
	return core;
}

unsigned amd_slots_per_cycle(void)
{
	char alias[64] = "";

	/* Family 0x1a is Zen 5. */
	file_line(machine_sysfs(), alias, sizeof(alias), "devices/system/cpu/modalias");
	return strcasestr(alias, "fam001a") ? 8 : 6;
}
