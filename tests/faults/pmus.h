/* Core PMUs that this machine need not have: each refuses what Linux's driver for it refuses. */
#pragma once

#include "events.h"
#include "tests/faults/faults.h"

/* Gives the driver's -errno, or 0 after turning the event into the test's tracepoint, which any kernel can count. */
int pmu_model_open(struct faults *faults, struct perf_event_attr *attr, int *cpu, int group_fd);
