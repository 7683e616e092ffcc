/* Sets of CPUs, and their lists as people type them: "0-3,8". */
#pragma once

#include "base.h"

#define MAX_CPUS 4096
#define ALL_CPUS (-1)

struct cpuset {
	uint64_t bits[MAX_CPUS / 64];
};

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

void cpuset_put(struct cpuset *set, int cpu, bool member);
void cpuset_fill(struct cpuset *set);
void cpuset_and(struct cpuset *set, const struct cpuset *other);
void cpuset_or(struct cpuset *set, const struct cpuset *other);
void cpuset_minus(struct cpuset *set, const struct cpuset *other);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
int cpuset_count(const struct cpuset *set);
/* The lowest member not below `cpu`, or -1. */
int cpuset_next(const struct cpuset *set, int cpu);
int cpuset_parse(struct cpuset *set, const char *text, struct error *err);
void cpuset_print(const struct cpuset *set, struct buf *out);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define cpuset_each(cpu, set) for (int cpu = cpuset_next(set, 0); cpu >= 0; cpu = cpuset_next(set, cpu + 1))
