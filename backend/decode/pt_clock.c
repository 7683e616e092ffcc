#include "backend/decode/pt_clock.h"

#define MTC_BITS 8
#define TMA_BITS 16

static uint32_t crystal_mask(const struct pt_clock *clock)
{
	return (1U << (clock->rates.mtc_shift + MTC_BITS)) - 1;
}

/* The TSC ticks between two values of the crystal clock, which may have wrapped once. */
static uint64_t ticks_between(const struct pt_clock *clock, uint32_t from, uint32_t to)
{
	const struct pt_clock_rates *rates = &clock->rates;

	return rates->crystal_ticks
		       ? (uint64_t)((to - from) & crystal_mask(clock)) * rates->ticks / rates->crystal_ticks
		       : 0;
}

void pt_clock_psb(struct pt_clock *clock)
{
	*clock = (struct pt_clock){ .rates = clock->rates };
}

void pt_clock_overflow(struct pt_clock *clock)
{
	clock->measuring = false;
}

void pt_clock_tsc(struct pt_clock *clock, uint64_t tsc)
{
	clock->tsc = clock->edge = tsc;
	clock->beyond = clock->crystal = clock->cycles_from = 0;
	clock->knows = CRYSTAL_UNRELATED;
}

void pt_clock_tma(struct pt_clock *clock, uint32_t crystal, uint32_t fast_counter)
{
	if (!clock->tsc || clock->knows != CRYSTAL_UNRELATED)
		return;
	clock->edge -= fast_counter;
	clock->beyond += fast_counter;
	clock->crystal = clock->cycles_from = crystal & crystal_mask(clock);
	clock->knows = clock->rates.mtc_shift + MTC_BITS > TMA_BITS ? CRYSTAL_LOW_BITS : CRYSTAL_KNOWN;
}

void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio)
{
	clock->measuring = false;
	clock->ticks_per_cycle = ratio ? ((uint64_t)clock->rates.nominal_ratio << CYCLE_RATE_BITS) / ratio : 0;
}

static void measure_speed(struct pt_clock *clock, uint32_t crystal)
{
	if (clock->measuring && !clock->measured_cycles)
		return;
	if (clock->measuring && clock->rates.ticks && clock->rates.crystal_ticks)
		clock->ticks_per_cycle = (ticks_between(clock, clock->measured_from, crystal) << CYCLE_RATE_BITS) /
					 clock->measured_cycles;
	clock->measuring = true;
	clock->measured_from = crystal;
	clock->measured_cycles = 0;
}

void pt_clock_mtc(struct pt_clock *clock, uint8_t payload)
{
	uint32_t crystal = (uint32_t)payload << clock->rates.mtc_shift, before = clock->crystal;

	measure_speed(clock, crystal);
	if (clock->knows == CRYSTAL_UNRELATED || !clock->rates.ticks || !clock->rates.crystal_ticks)
		return;
	/* The TMA lacked the high bits, so take it to be as close before this MTC as its low bits allow. */
	if (clock->knows == CRYSTAL_LOW_BITS)
		before = crystal - (uint16_t)(crystal - before);
	if (clock->beyond || !clock->ticks_per_cycle || clock->knows == CRYSTAL_LOW_BITS)
		clock->cycles_from = crystal;
	clock->knows = CRYSTAL_KNOWN;
	clock->crystal = crystal;
	clock->beyond = 0;
	clock->tsc = clock->edge += ticks_between(clock, before, crystal);
}

uint64_t pt_clock_cycles_since_mtc(const struct pt_clock *clock, uint64_t cycles)
{
	if (clock->cycles_from == clock->crystal)
		return cycles;
	return cycles - min_u64(cycles, (ticks_between(clock, clock->cycles_from, clock->crystal) << CYCLE_RATE_BITS) /
						clock->ticks_per_cycle);
}
