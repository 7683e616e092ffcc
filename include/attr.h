/* What perf_event_open takes. */
#pragma once

#include "cpuset.h"

#include <linux/perf_event.h>

/* An attr with room for the words that newer kernels have and our headers may lack. */
union attr {
	uint64_t words[20];
	struct perf_event_attr pe;
};

#define ATTR_CONFIG3_WORD 16

/*
 * An event that counts nothing and needs no privilege. It is opened to own a ring, to measure a task's running time, or
 * to receive sideband records (MMAP, COMM, FORK and the like).
 */
static inline union attr dummy_attr(void)
{
	union attr attr = { .words = { 0 } };

	attr.pe.type = PERF_TYPE_SOFTWARE;
	attr.pe.size = PERF_ATTR_SIZE_VER7;
	attr.pe.config = PERF_COUNT_SW_DUMMY;
	attr.pe.exclude_kernel = attr.pe.exclude_hv = 1;
	return attr;
}

/*
 * `off-cpu` is the context-switch event with this in config1, which the kernel ignores. So a recording shows it under
 * any name, and a plain `cs` that records switches keeps its meaning.
 */
#define OFF_CPU_MARK 0x6f66662d637075

static inline bool attr_is_off_cpu(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
	       attr->config1 == OFF_CPU_MARK;
}

/* An event's type and config words on one PMU, and the CPUs on which to open it there. */
struct encoding {
	uint32_t type;
	uint64_t config[4];
	uint64_t least_period;
	struct cpuset cpus;
	char pmu[64];
};

/* perf_event_open, with close-on-exec. A descriptor, or -errno. */
int perf_open(union attr *attr, int pid, int cpu, int group_fd, unsigned long flags);
