/* perf's clock against CLOCK_MONOTONIC, and the hardware's clock against the latter. */
#pragma once

#include "backend/tracers/tracer.h"

struct perf_clock {
	int64_t offset_ns;
	struct time_conv conv;
};

int perf_clock_measure(struct perf_clock *clock);
