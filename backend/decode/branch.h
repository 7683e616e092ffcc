/* A taken branch, whichever hardware recorded it. */
#pragma once

#include "base.h"

enum branch_kind {
	BRANCH_UNKNOWN,
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_SYSCALL,
	BRANCH_SYSRET,
	BRANCH_INTERRUPT,
	BRANCH_INTERRUPT_RETURN,
	BRANCH_ABORT,
};

enum prediction { PREDICTION_UNKNOWN, PREDICTION_RIGHT, PREDICTION_WRONG };

struct branch {
	uint64_t from, to; /* 0 for an end that was not recorded */
	enum branch_kind kind;
	enum prediction prediction;
	uint32_t cycles; /* since the previous branch, or 0 if unknown */
};
