/* The features that say where each CPU lies, which perf needs for --sort socket and for c2c. */
#include "backend/machine/topology.h"

#include "backend/export/writer.h"

typedef VEC(struct cpu_place) place_list;

/* CPUs with the same key are siblings. A negative key is unknown. */
typedef int64_t (*place_key)(const struct cpu_place *place);

static int64_t package_key(const struct cpu_place *place)
{
	return place->package;
}

static int64_t die_key(const struct cpu_place *place)
{
	return place->package < 0 || place->die < 0 ? -1 : (int64_t)place->package << 32 | place->die;
}

static int64_t core_key(const struct cpu_place *place)
{
	return place->first_thread;
}

static int64_t node_key(const struct cpu_place *place)
{
	return place->node;
}

static bool read_places(place_list *places)
{
	for (int cpu = 0; cpu < machine_cpu_limit(); cpu++)
		if (!vec_push(places, topology_place(cpu)))
			return false;
	return true;
}

/* Adds the list of the CPUs with that key, and puts them in `listed`. */
static void add_cpus(const place_list *places, place_key key_of, int64_t key, struct cpuset *listed, struct buf *out)
{
	struct cpuset cpus = { 0 };
	SCOPED_BUF(text);

	for (size_t cpu = 0; cpu < places->count; cpu++)
		if (key_of(&places->items[cpu]) == key)
			cpuset_put(&cpus, (int)cpu, true);
	if (cpuset_count(&cpus))
		cpuset_print(&cpus, &text);
	cpuset_or(listed, &cpus);
	feature_add_string(out, buf_text(&text));
	out->failed |= text.failed;
}

static void add_siblings(const place_list *places, place_key key_of, struct buf *out)
{
	struct cpuset listed = { 0 };
	uint32_t count = 0;
	SCOPED_BUF(lists);

	for (size_t cpu = 0; cpu < places->count; cpu++) {
		if (key_of(&places->items[cpu]) < 0 || cpuset_has(&listed, (int)cpu))
			continue;
		add_cpus(places, key_of, key_of(&places->items[cpu]), &listed, &lists);
		count++;
	}
	buf_u32(out, count);
	buf_append(out, &lists);
}

/* Some hypervisors skip numbers, and perf refuses a socket's that exceeds the number of CPUs, except on these. */
static bool perf_takes_socket(int package)
{
	return package <= machine_cpu_limit() || has_prefix(machine_identity()->arch, "aarch64") ||
	       has_prefix(machine_identity()->arch, "s390");
}

void cpu_topology_write(struct buf *out)
{
	place_list places = { 0 };

	out->failed |= !read_places(&places);
	add_siblings(&places, package_key, out);
	add_siblings(&places, core_key, out);
	vec_each(place, &places) {
		buf_u32(out, (uint32_t)place->core);
		buf_u32(out, perf_takes_socket(place->package) ? (uint32_t)place->package : UINT32_MAX);
	}
	/* Also where there are no dies, since perf would take a record's padding for the start of this part. */
	add_siblings(&places, die_key, out);
	vec_each(place, &places)
		buf_u32(out, (uint32_t)place->die);
	vec_fini(&places);
}

bool numa_topology_write(struct buf *out)
{
	struct cpuset listed = { 0 };
	place_list places = { 0 };
	struct node_memory memory;
	uint32_t count = 0;
	SCOPED_BUF(nodes);

	nodes.failed = !read_places(&places);
	for (; topology_node(count, &memory); count++) {
		buf_u32(&nodes, (uint32_t)memory.node);
		buf_u64(&nodes, memory.total_kib);
		buf_u64(&nodes, memory.free_kib);
		add_cpus(&places, node_key, memory.node, &listed, &nodes);
	}
	vec_fini(&places);
	if (!count)
		return false;
	buf_u32(out, count);
	buf_append(out, &nodes);
	return true;
}
