/* What perf.data says about the machine and the events. */
#include "backend/export/writer.h"
#include "backend/machine/pmu.h"
#include "backend/recording/event_names.h"
#include "backend/recording/recording.h"

#include <time.h>
#include <unistd.h>

#define STRING_ALIGN 64

static void add_padded(struct buf *out, const char *bytes, size_t size)
{
	buf_u32(out, (uint32_t)round_up(size, STRING_ALIGN));
	buf_add(out, bytes, size);
	buf_fill(out, 0, -size % STRING_ALIGN);
}

void feature_add_string(struct buf *out, const char *text)
{
	add_padded(out, text, strlen(text) + 1);
}

static void add_pmus(struct buf *out)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };

	out->failed |= pmu_list_read(&pmus) == -ENOMEM;
	buf_u32(out, (uint32_t)pmus.count);
	vec_each(pmu, &pmus) {
		buf_u32(out, pmu->type);
		feature_add_string(out, pmu->name);
	}
}

/* perf report --stitch-lbr needs the depth of the LBR from here. */
static bool add_cpu_caps(struct buf *out)
{
	SCOPED_NAMES(names);
	char value[256];

	out->failed |= dir_list(machine_sysfs(), &names, PMU_DEVICES "/cpu/caps") == -ENOMEM;
	if (!names.count)
		return false;
	buf_u32(out, (uint32_t)names.count);
	vec_each(name, &names) {
		feature_add_string(out, *name);
		feature_add_string(out,
				   file_line(machine_sysfs(), value, sizeof(value), PMU_DEVICES "/cpu/caps/%s", *name)
					   ? ""
					   : value);
	}
	return true;
}

/* Times are CLOCK_MONOTONIC's even beside a tracer. Its zero is the reference, which is the same for every reader. */
static void add_clock(struct capture *capture, struct buf *out)
{
	buf_u32(out, 1); /* the version */
	buf_u32(out, CLOCK_MONOTONIC);
	buf_u64(out, (uint64_t)capture_realtime_offset_ns(capture));
	buf_u64(out, 0);
}

/*
 * perf sched, lock, trace and the others look a tracepoint up as SYSTEM:NAME and nothing more. An event that was given
 * a name of its own, as by name= or uprobe:, keeps it.
 */
void event_name_write(const struct declared_event *event, struct buf *out)
{
	const char *tracepoint = event->tracepoint ? event->tracepoint : "";
	size_t system = strcspn(tracepoint, "/");
	SCOPED_BUF(plain);

	if (tracepoint[system])
		buf_printf(&plain, "%.*s:%s", (int)system, tracepoint, tracepoint + system + 1);
	out->failed |= plain.failed;
	if (event_name_begins(event->name, buf_text(&plain)) && strcmp(event->name, buf_text(&plain)) != 0)
		buf_add(out, plain.data, plain.size + 1);
	buf_add(out, event->name, strlen(event->name) + 1);
}

size_t event_ids_write(struct capture *capture, size_t index, struct buf *out)
{
	uint64_t own = index + 1;
	size_t count = 1;
	const uint64_t *ids =
		capture_recording(capture) ? recording_event_ids(capture_recording(capture), index, &count) : &own;

	buf_add(out, ids, count * sizeof(*ids));
	return count;
}

static void add_event_descriptions(struct capture *capture, struct buf *out)
{
	size_t count = capture_event_count(capture);
	uint32_t attr_size = capture_attr_size(capture);

	buf_u32(out, (uint32_t)count);
	buf_u32(out, attr_size);
	for (size_t i = 0; i < count; i++) {
		SCOPED_BUF(ids);
		SCOPED_BUF(name);

		buf_add(out, &capture_event(capture, i)->attr, attr_size);
		buf_u32(out, (uint32_t)event_ids_write(capture, i, &ids));
		event_name_write(capture_event(capture, i), &name);
		add_padded(out, buf_text(&name), name.size);
		out->failed |= name.failed;
		buf_append(out, &ids);
	}
}

static bool has_branches(struct capture *capture)
{
	const struct declared_event *event;

	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		if (samples_branches(&event->attr.pe))
			return true;
	return false;
}

static const char *string_feature(int feature)
{
	const struct machine_identity *machine = machine_identity();
	const char *const strings[FEATURE_COUNT] = {
		[FEATURE_HOSTNAME] = machine->host, [FEATURE_OS_RELEASE] = machine->release,
		[FEATURE_ARCH] = machine->arch,     [FEATURE_CPU_MODEL] = machine->model,
		[FEATURE_CPUID] = machine->cpuid,   [FEATURE_VERSION] = ("tracefs " TRACEFS_VERSION),
	};

	return strings[feature];
}

bool feature_write(struct capture *capture, int feature, struct buf *out)
{
	struct timespec resolution;
	struct cpuset known;

	switch (feature) {
	case FEATURE_CPU_COUNTS:
		machine_known_cpus(&known);
		buf_u32(out, (uint32_t)machine_cpu_limit());
		buf_u32(out, (uint32_t)cpuset_count(&known));
		return true;
	case FEATURE_COMMAND_LINE:
		buf_u32(out, 1);
		feature_add_string(out, "tracefs");
		return true;
	case FEATURE_EVENT_DESC:
		add_event_descriptions(capture, out);
		return true;
	case FEATURE_TOTAL_MEMORY:
		buf_u64(out, machine_identity()->memory_bytes / KIB);
		return true;
	case FEATURE_CPU_TOPOLOGY:
		cpu_topology_write(out);
		return true;
	case FEATURE_NUMA_TOPOLOGY:
		return numa_topology_write(out);
	case FEATURE_CPU_PMU_CAPS:
		return add_cpu_caps(out);
	case FEATURE_CLOCK_RESOLUTION:
		clock_getres(CLOCK_MONOTONIC, &resolution);
		buf_u64(out, (uint64_t)resolution.tv_nsec);
		return true;
	case FEATURE_CLOCK_DATA:
		add_clock(capture, out);
		return true;
	case FEATURE_BRANCH_STACK:
		return has_branches(capture);
	case FEATURE_PMU_MAPPINGS:
		add_pmus(out);
		return true;
	default:
		if (!string_feature(feature) || !*string_feature(feature))
			return false;
		feature_add_string(out, string_feature(feature));
		return true;
	}
}
