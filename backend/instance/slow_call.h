/* For `trigger ... longer`: finds the first call that took too long. The caller holds the instance's `control`. */
#pragma once

#include "backend/decode/pairing.h"
#include "backend/instance/setup.h"

/* All zeros is a new one. It needs no reset, since it ignores calls that began before the trigger was last enabled. */
struct slow_watch {
	struct pairing pairing;
	uint64_t since_ns; /* a call that began earlier may span records that we missed */
	uint64_t overruns; /* how often a ring has overwritten unread records */
};

struct slow_call {
	struct stamp stamp; /* of its return */
	uint64_t duration_ns;
};

/* Reads what is new in the trigger's rings. Returns true at the first call that was too slow. */
bool slow_watch_find(struct slow_watch *watch, struct setup *setup, struct slow_call *call);
