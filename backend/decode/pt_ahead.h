/*
 * The next few hundred bytes of trace, unpacked so that pt_sprint.c can follow the code with no regard to packets. It
 * holds only short TNTs, and TIPs to code that we have. MTCs and CYCs give them their times. Any other packet ends it.
 *
 * A *position* counts the TNT bits before something, and a *tick* is the number of a time.
 */
#pragma once

#include "base.h"

/* Few enough for a tick to fit a byte, since each new time takes two bytes of trace. */
#define AHEAD_BYTES 496
#define AHEAD_BITS (64 + 6 * (AHEAD_BYTES + 8))

struct tip {
	uint64_t ip;
	uint32_t station;
	uint16_t position;
	uint16_t earliest; /* its branch may be this far back, since a CPU can hold a TIP until the TNT is full */
	uint16_t limit;    /* the first position that the code before it cannot reach */
	uint8_t tick;
};

struct pt_ahead {
	size_t bit_count;
	size_t last_tnt;                      /* its position */
	uint64_t times_ns[256];               /* by tick */
	struct tip tips[AHEAD_BYTES / 3 + 3]; /* the one after the last has only a limit */
	/* These are by position. The spare room lets them be read and written 16 bytes at a time. */
	uint8_t bits[AHEAD_BITS + 32];
	uint8_t ways[AHEAD_BITS + 16];  /* see pt_legs.h */
	uint8_t ticks[AHEAD_BITS + 16]; /* when the bit before it came */
};

struct pt_fast;

/* Takes the decoder's bits, and reads on. The decoder is left as if it had read those packets itself. */
void pt_read_ahead(struct pt_fast *fast);
/* The same, but only until it has so many bits, and the TIPs before that one. */
void pt_read_ahead_to(struct pt_fast *fast, size_t bits, const struct tip *tip);
