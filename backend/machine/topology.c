#include "backend/machine/topology.h"

#include "files.h"
#include "machine.h"
#include "text.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cpuset placed;
static struct cpu_place places[MAX_CPUS];
static VEC(struct node_memory) nodes;

/* The number that the file begins with. */
static int read_id(int cpu, const char *name)
{
	char line[256];

	if (file_line(machine_sysfs(), line, sizeof(line), "devices/system/cpu/cpu%d/topology/%s", cpu, name))
		return -1;
	return (int)strtol(line, NULL, 10);
}

static uint64_t kib_after(struct buf *meminfo, const char *key)
{
	const char *found = strstr(buf_text(meminfo), key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static int compare_nodes(const void *a, const void *b)
{
	return ((const struct node_memory *)a)->node - ((const struct node_memory *)b)->node;
}

static void read_nodes(void)
{
	SCOPED_NAMES(names);
	uint64_t node;

	dir_list(machine_sysfs(), &names, "devices/system/node");
	vec_each(name, &names) {
		SCOPED_BUF(meminfo);

		if (!has_prefix(*name, "node") || !parse_u64(*name + 4, &node) ||
		    file_read(machine_sysfs(), &meminfo, "devices/system/node/%s/meminfo", *name))
			continue;
		if (!vec_push(&nodes, (struct node_memory){ (int)node, kib_after(&meminfo, "MemTotal:"),
							    kib_after(&meminfo, "MemFree:") }))
			break;
	}
	vec_sort(&nodes, compare_nodes);
}

void topology_learn(const struct cpuset *online)
{
	GUARD(&lock);
	if (!cpuset_count(&placed))
		read_nodes();
	cpuset_each(cpu, online) {
		if (cpuset_has(&placed, cpu))
			continue;
		places[cpu] = (struct cpu_place){ .package = read_id(cpu, "physical_package_id"),
						  .die = read_id(cpu, "die_id"),
						  .core = read_id(cpu, "core_id"),
						  .node = machine_cpu_node(cpu),
						  .first_thread = read_id(cpu, "thread_siblings_list") };
		cpuset_put(&placed, cpu, true);
	}
}

void topology_forget(void)
{
	GUARD(&lock);
	placed = (struct cpuset){ 0 };
	nodes.count = 0;
}

struct cpu_place topology_place(int cpu)
{
	GUARD(&lock);
	return cpuset_has(&placed, cpu) ? places[cpu] : (struct cpu_place){ -1, -1, -1, -1, -1 };
}

bool topology_node(size_t index, struct node_memory *memory)
{
	GUARD(&lock);
	if (index < nodes.count)
		*memory = nodes.items[index];
	return index < nodes.count;
}
