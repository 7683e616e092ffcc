/*
 * Estimates the TSC from Intel PT's timing packets. A TSC packet gives it outright, and the TMA after it relates it to
 * the crystal clock. Each MTC gives eight bits of that clock, and CYC packets count core cycles in between.
 */
#pragma once

#include "base.h"

/* The fraction bits of `ticks_per_cycle`. */
#define CYCLE_RATE_BITS 8

/* Fixed for a trace. */
struct pt_clock_rates {
	uint32_t ticks, crystal_ticks; /* so many of the TSC for so many of the crystal */
	uint8_t mtc_shift;             /* the lowest bit of the crystal clock that an MTC holds */
	uint8_t nominal_ratio;         /* of the TSC to the bus clock, or 0 */
};

struct pt_clock {
	struct pt_clock_rates rates;
	uint64_t tsc;          /* the estimate, or 0 */
	uint64_t edge, beyond; /* the TSC at the last known tick of the crystal, and the ticks counted since */
	uint32_t crystal;      /* that tick's low bits */
	uint32_t cycles_from;  /* the crystal's value when the cycles of the next CYC began */
	enum { CRYSTAL_UNRELATED, CRYSTAL_LOW_BITS, CRYSTAL_KNOWN } knows;
	uint64_t ticks_per_cycle; /* or 0 if unknown */
	/* The core's speed is measured by the cycles between two MTCs. */
	bool measuring;
	uint32_t measured_from;
	uint64_t measured_cycles;
};

/* Each stretch is timed by its own packets alone, so that its times do not depend on where decoding began. */
void pt_clock_psb(struct pt_clock *clock);
void pt_clock_overflow(struct pt_clock *clock);
void pt_clock_tsc(struct pt_clock *clock, uint64_t tsc);
void pt_clock_tma(struct pt_clock *clock, uint32_t crystal, uint32_t fast_counter);
void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio);
void pt_clock_mtc(struct pt_clock *clock, uint8_t payload);
/* How many of a CYC's cycles came after the last MTC. */
uint64_t pt_clock_cycles_since_mtc(const struct pt_clock *clock, uint64_t cycles);

static inline void pt_clock_cyc(struct pt_clock *clock, uint64_t cycles)
{
	clock->measured_cycles += cycles;
	if (!clock->ticks_per_cycle || !clock->tsc)
		return;
	if (!clock->beyond)
		cycles = pt_clock_cycles_since_mtc(clock, cycles);
	clock->beyond += cycles * clock->ticks_per_cycle >> CYCLE_RATE_BITS;
	clock->tsc = clock->edge + clock->beyond;
}
