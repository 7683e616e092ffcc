/* What a test shares with the faulty daemon, through the file that $FAULTS names. */
#pragma once

enum fault {
	FAULT_OPEN,
	FAULT_MAP,
	FAULT_ALLOCATION,
	FAULT_KINDS,
};

struct faults {
	_Atomic int kind;
	_Atomic long countdown; /* the call of that kind that takes it to 0 fails */
	_Atomic long blocks;    /* that the daemon's own code has allocated and not freed */
	_Atomic long mapped;    /* the same for bytes of mappings */
};
