/* What perf.data says about the machine and the events. */
#include "backend/events/pmu.h"
#include "backend/perfdata/writer.h"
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
	const uint64_t *ids = capture->recording ? recording_event_ids(capture->recording, index, &count) : &own;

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
		if (event->attr.pe.branch_sample_type &&
		    !(event->attr.pe.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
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

static void add_tracing_file(struct buf *out, const char *path, size_t length_bytes)
{
	SCOPED_BUF(text);

	if (file_read(machine_tracing(), &text, "%s", path))
		text.size = 0;
	if (length_bytes == sizeof(uint32_t))
		buf_u32(out, (uint32_t)text.size);
	else
		buf_u64(out, text.size);
	buf_append(out, &text);
}

bool tracing_data_write(struct capture *capture, size_t count, struct buf *out)
{
	static const char magic[] = "\x17\x08\x44tracing0.6";
	uint32_t tracepoints = 0;

	for (size_t i = 0; i < count; i++)
		tracepoints += capture_event(capture, i)->tracepoint != NULL;
	if (!tracepoints)
		return false;
	buf_add(out, magic, sizeof(magic));
	buf_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	buf_char(out, sizeof(long));
	buf_u32(out, (uint32_t)machine_page_size());
	buf_add(out, "header_page", sizeof("header_page"));
	add_tracing_file(out, "events/header_page", sizeof(uint64_t));
	buf_add(out, "header_event", sizeof("header_event"));
	add_tracing_file(out, "events/header_event", sizeof(uint64_t));
	buf_u32(out, 0); /* ftrace's own formats */
	/* A system may be named again and again, so each tracepoint gets its own entry. */
	buf_u32(out, tracepoints);
	for (size_t i = 0; i < count; i++) {
		const struct declared_event *event = capture_event(capture, i);

		if (!event->tracepoint)
			continue;
		buf_add(out, event->tracepoint, strcspn(event->tracepoint, "/"));
		buf_char(out, 0);
		buf_u32(out, 1);
		buf_u64(out, event->format.size);
		buf_append(out, &event->format);
	}
	buf_u32(out, 0); /* kallsyms */
	add_tracing_file(out, "printk_formats", sizeof(uint32_t));
	buf_u64(out, 0); /* saved command names */
	return true;
}
