/* What libipt's own tools need beside pt.bin: the files ptxed.args and vdso.so. The sideband is in pevent.c. */
#include "backend/decode/pt_filter.h"
#include "backend/decode/trace_info.h"
#include "backend/machine/vdso.h"
#include "backend/scene/contents.h"
#include "backend/symbols/builds.h"
#include "backend/views/pevent.h"
#include "views.h"

#include <inttypes.h>

#define MAX_VDSO_BYTES MIB
#define X86_64_KERNEL_START 0xffff800000000000

static struct timeline *read_sideband(struct capture *capture, int cpu)
{
	return timeline_new(cursor_open(capture, cpu, CURSOR_RETAINED, NULL), &(struct selection){ .cpu = cpu },
			    TIMELINE_SIDEBAND);
}

/* ptxed takes one set of ranges for the whole trace. It gets those of the last process to map the filters' files. */
static int find_ranges(struct capture *capture, int cpu, const struct pt_filters *filters, struct pt_ranges *ranges)
{
	struct timeline *timeline = read_sideband(capture, cpu);
	struct pt_ranges placed;
	struct item item;
	int result = -ENOMEM;

	pt_filters_place(filters, NULL, ranges);
	while (timeline && (result = timeline_next(timeline, &item)) > 0) {
		uint32_t pid;

		if (!item_mapping(timeline, &item))
			continue;
		pid = load_u32(item.record + offsetof(struct mmap_record, pid));
		pt_filters_place(filters, tasks_space(timeline_tasks(timeline), pid), &placed);
		if (placed.count >= ranges->count)
			*ranges = placed;
	}
	timeline_free(timeline);
	return result;
}

static void add_filters(struct capture *capture, int cpu, const struct trace_info *info, struct buf *out)
{
	struct pt_ranges ranges = { 0 };
	struct pt_filters filters;

	pt_filters_read(info, &filters);
	out->failed |= filters.count && find_ranges(capture, cpu, &filters, &ranges) < 0;
	for (size_t i = 0; i < ranges.count; i++)
		buf_printf(out,
			   "--filter:addr%zu_cfg %u\n--filter:addr%zu_a %#" PRIx64 "\n--filter:addr%zu_b %#" PRIx64
			   "\n",
			   i, ranges.items[i].kind, i, ranges.items[i].first, i, ranges.items[i].last);
}

void ptxed_args_show(struct scene *scene, int cpu, struct buf *out)
{
	struct capture *capture = scene_capture(scene, cpu);
	unsigned family, model, stepping;
	struct trace_info info;

	if (intel_cpu_of(capture_identity(capture)->cpuid, &family, &model, &stepping))
		buf_printf(out, "--cpu %u/%u/%u\n", family, model, stepping);
	if (trace_info_read(capture, &info) && info.tracer == &tracer_pt) {
		buf_printf(out, "--mtc-freq %" PRIu64 "\n--nom-freq %" PRIu64 "\n",
			   trace_info_field(&info, PT_INFO_MTC_PERIOD_MASK),
			   trace_info_word(&info, PT_INFO_NONTURBO_RATIO));
		buf_printf(out, "--cpuid-0x15.eax %" PRIu64 "\n--cpuid-0x15.ebx %" PRIu64 "\n",
			   trace_info_word(&info, PT_INFO_CTC_DENOMINATOR),
			   trace_info_word(&info, PT_INFO_CTC_NUMERATOR));
		add_filters(capture, cpu, &info, out);
	}
	/* libipt refuses sideband with times unless it can convert them; without TSCs any conversion will do. */
	buf_printf(out,
		   "--pevent:time-shift %" PRIu64 "\n--pevent:time-mult %" PRIu64 "\n--pevent:time-zero %#" PRIx64 "\n",
		   info.conv.shift, info.conv.valid ? info.conv.mult : 1, info.conv.zero);
	buf_printf(out, "--pevent:sample-type %#x\n--pevent:kernel-start %#lx\n", PEVENT_SAMPLE_TYPE,
		   X86_64_KERNEL_START);
	/*
	 * Each file takes the options before it. Of two records at one time, that of the earlier file is applied first.
	 */
	buf_str(out, "--pevent:vdso-x64 vdso.so\n--pevent:secondary secondary.pevent\n"
		     "--pevent:primary sideband.pevent\n--pt pt.bin\n");
	capture_put(capture);
}

/* That of the first 64-bit process. It is empty if there was none, or if this machine lacks that build. */
void vdso_show(struct scene *scene, int cpu, struct buf *out)
{
	struct capture *capture = scene_capture(scene, cpu);
	struct timeline *timeline = read_sideband(capture, cpu);
	struct item item;
	int result = -ENOMEM;

	while (timeline && (result = timeline_next(timeline, &item)) > 0) {
		const struct mapping *mapping = item_mapping(timeline, &item);

		if (mapping && !strcmp(mapping->file->path, VDSO_NAME) && vdso_is_native(mapping->start)) {
			result = mapped_file_bytes(capture, mapping, MAX_VDSO_BYTES, out);
			break;
		}
	}
	out->failed |= result == -ENOMEM || result == -EINTR;
	timeline_free(timeline);
	capture_put(capture);
}
