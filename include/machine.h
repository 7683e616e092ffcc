/* What this machine has and what it allows us. Set up once, then safe from any thread. */
#pragma once

#include "cpuset.h"
#include "text.h"

/* `sysfs` is the folder that stands for /sys. */
int machine_init(const char *sysfs, struct error *err);
/* Descriptors of /sys and of the kernel's tracefs; the latter is -errno where it is out of reach. */
int machine_sysfs(void);
int machine_tracing(void);

struct cpu_map {
	struct cpuset online;
	struct cpuset known;        /* online at any time since the mount */
	uint16_t outages[MAX_CPUS]; /* how often each has gone offline */
};

void machine_cpus(struct cpu_map *map);
void machine_known_cpus(struct cpuset *known);
/* One more than the highest CPU number that this boot can have. */
int machine_cpu_limit(void);
/*
 * Reads the list of online CPUs again, and returns whether it changed. The CPUs in `went_offline` are counted as having
 * had an outage even if they are already back.
 */
bool machine_refresh_cpus(const struct cpuset *went_offline);
int machine_cpu_node(int cpu);

struct machine_identity {
	char host[65], release[65], arch[65];
	char model[128];
	char cpuid[96]; /* in perf's spelling */
	uint64_t memory_bytes;
	bool virtual_machine;
};

const struct machine_identity *machine_identity(void);
uint64_t machine_page_size(void);
/* A quarter of RAM, or of the cgroup's limit. */
uint64_t machine_default_memory(void);

struct permissions {
	int paranoid;
	bool privileged, own_tasks, kernel, cpu_wide;
	uint64_t locked_bytes; /* UINT64_MAX without a limit */
	uint64_t descriptors;
};

void machine_permissions(struct permissions *permissions);
/* A number from /proc/sys/kernel. */
int64_t machine_sysctl(const char *name, int64_t fallback);
