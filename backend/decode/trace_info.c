#include "backend/decode/trace_info.h"

#include "backend/machine/pmu.h"

#define INFO_HEAD_BYTES (HEADER_BYTES + 8)
#define OLD_CONV_BYTES 24

uint64_t trace_info_word(const struct trace_info *info, size_t index)
{
	return index < info->word_count ? load_u64(info->words + 8 * index) : 0;
}

uint64_t trace_info_field(const struct trace_info *info, size_t mask_word)
{
	struct format format = { 0, trace_info_word(info, mask_word) };

	return format_get(&format, (const uint64_t[4]){ info->event ? info->event->attr.pe.config : 0 });
}

static void read_records(const struct buf *records, struct trace_info *info)
{
	record_each(record, records->data, records->size) {
		struct perf_event_header header = record_header(record);
		size_t body = header.size - HEADER_BYTES;

		if (header.type == RECORD_TIME_CONV) {
			memcpy(&info->conv, record + HEADER_BYTES, min_u64(body, sizeof(info->conv)));
			info->conv.valid |= body == OLD_CONV_BYTES;
		} else if (header.type == RECORD_AUXTRACE_INFO && header.size >= INFO_HEAD_BYTES) {
			info->words = record + INFO_HEAD_BYTES;
			info->word_count = (header.size - INFO_HEAD_BYTES) / 8;
		}
	}
}

bool trace_info_read(struct capture *capture, struct trace_info *info)
{
	const struct declared_event *event;
	uint64_t type;

	*info = (struct trace_info){ .tracer = capture_tracer(capture) };
	for (size_t i = 0; (event = capture_event(capture, i)); i++)
		read_records(&event->trace_info, info);
	/*
	 * A tracer's PMU gets its type at boot, above the fixed ones. A missing word reads as 0, the type of `cycles`.
	 */
	type = trace_info_word(info, 0);
	if (info->tracer && info->tracer->pmu_type)
		type = info->tracer->pmu_type(
			(const uint64_t[]){ type, trace_info_word(info, 1), trace_info_word(info, 2) },
			info->word_count);
	for (size_t i = 0; type >= PERF_TYPE_MAX && !info->event && (event = capture_event(capture, i)); i++)
		info->event = event->attr.pe.type == type ? event : NULL;
	/* Intel's records carry the conversion themselves, and older files have it nowhere else. */
	if (info->tracer && info->tracer->describes_clock)
		info->conv = (struct time_conv){ .shift = trace_info_word(info, PT_INFO_TIME_SHIFT),
						 .mult = trace_info_word(info, PT_INFO_TIME_MULT),
						 .zero = trace_info_word(info, PT_INFO_TIME_ZERO),
						 .valid = trace_info_word(info, PT_INFO_TIME_VALID) != 0 };
	info->conv.valid = info->conv.valid && info->conv.mult;
	return info->tracer && info->words;
}

bool intel_cpu_of(const char *cpuid, unsigned *family, unsigned *model, unsigned *stepping)
{
	unsigned *fields[] = { family, model, stepping };
	char *rest;

	if (!has_prefix(cpuid, "GenuineIntel"))
		return false;
	cpuid += strlen("GenuineIntel");
	for (size_t i = 0; i < COUNT_OF(fields); i++, cpuid = rest) {
		if (*cpuid != ',')
			return false;
		*fields[i] = (unsigned)strtoul(cpuid + 1, &rest, 10);
	}
	return true;
}
