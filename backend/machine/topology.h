/* Where each CPU lies. It is read while the CPU is online and then kept, since sysfs forgets one that is not. */
#pragma once

#include "cpuset.h"

/* Each is -1 if it is unknown. */
struct cpu_place {
	int package, die, core, node;
	int first_thread; /* the lowest CPU of its core; the numbers of cores may repeat within a package */
};

/* Reads the places of those of these online CPUs that are not yet known. */
void topology_learn(const struct cpuset *online);
/* For when another folder stands for /sys. */
void topology_forget(void);
struct cpu_place topology_place(int cpu);

/* As they were at the mount, so that every copy of a capture has the same bytes. */
struct node_memory {
	int node;
	uint64_t total_kib, free_kib;
};

/* Gives each NUMA node in turn, and false after the last. */
bool topology_node(size_t index, struct node_memory *memory);
