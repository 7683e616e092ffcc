/* What perf.data says about the machine and the events. */
#include "backend/export/writer.h"
#include "backend/machine/pmu.h"
#include "backend/recording/recording.h"

#include <time.h>
#include <unistd.h>

#define STRING_ALIGN 64

static void add_string(struct buf *out, const char *text)
{
	size_t size = round_up(strlen(text) + 1, STRING_ALIGN);

	buf_u32(out, (uint32_t)size);
	buf_str(out, text);
	buf_fill(out, 0, size - strlen(text));
}

static void add_pmus(struct buf *out)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };

	out->failed |= pmu_list_read(&pmus) == -ENOMEM;
	buf_u32(out, (uint32_t)pmus.count);
	vec_each(pmu, &pmus) {
		buf_u32(out, pmu->type);
		add_string(out, pmu->name);
	}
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

		buf_add(out, &capture_event(capture, i)->attr, attr_size);
		buf_u32(out, (uint32_t)event_ids_write(capture, i, &ids));
		add_string(out, capture_event(capture, i)->name);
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
	struct cpuset known;

	switch (feature) {
	case FEATURE_CPU_COUNTS:
		machine_known_cpus(&known);
		buf_u32(out, (uint32_t)machine_cpu_limit());
		buf_u32(out, (uint32_t)cpuset_count(&known));
		return true;
	case FEATURE_COMMAND_LINE:
		buf_u32(out, 1);
		add_string(out, "tracefs");
		return true;
	case FEATURE_EVENT_DESC:
		add_event_descriptions(capture, out);
		return true;
	case FEATURE_BRANCH_STACK:
		return has_branches(capture);
	case FEATURE_PMU_MAPPINGS:
		add_pmus(out);
		return true;
	default:
		if (!string_feature(feature) || !*string_feature(feature))
			return false;
		add_string(out, string_feature(feature));
		return true;
	}
}
