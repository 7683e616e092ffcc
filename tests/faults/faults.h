/* What a test shares with the faulty daemon, through the file that $FAULTS names. */
#pragma once

enum fault {
	FAULT_OPEN,
	FAULT_MAP,
	FAULT_ALLOCATION,
	FAULT_KINDS,
};

/* A hybrid has a big core as CPU 0 and a small one as CPU 1. */
enum pmu_model { PMU_REAL, PMU_ZEN3, PMU_HYBRID };

#define SMALL_CORE_TYPE 1000

struct faults {
	_Atomic int kind;
	_Atomic long countdown;  /* the call of that kind that takes it to 0 fails */
	_Atomic long blocks;     /* that the daemon's own code has allocated and not freed */
	_Atomic long mapped;     /* the same for bytes of mappings */
	_Atomic int pmu;         /* enum pmu_model */
	_Atomic long tracepoint; /* the id of what the model's events really count */
	_Atomic long refusals;   /* by the model */
};
