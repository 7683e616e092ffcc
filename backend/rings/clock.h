/*
 * Measures the offset from perf's clock to CLOCK_MONOTONIC, and how the hardware's clock converts to the latter.
 *
 * With use_clockid, x86 withdraws the TSC conversion that decoding needs. So beside a tracer, events run on perf's own
 * clock and the drain shifts their times. The offset is measured once for each capture and is added to the conversion
 * too. Trace and records therefore agree exactly, but both drift from CLOCK_MONOTONIC as NTP slews it.
 */
#pragma once

#include "backend/tracers/tracer.h"

struct perf_clock {
	int64_t offset_ns;
	struct time_conv conv;
};

int perf_clock_measure(struct perf_clock *clock);
