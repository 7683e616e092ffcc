/* What libipt's own tools need beside pt.bin: the files ptxed.args and sideband.pevent. */
#include "backend/decode/pt_filter.h"
#include "backend/decode/timeline.h"
#include "backend/decode/trace_info.h"
#include "backend/scene/contents.h"
#include "backend/views/select.h"
#include "views.h"

#include <inttypes.h>

#define PEVENT_SAMPLE_TYPE (LIVE_SAMPLE_TYPE & ~PERF_SAMPLE_IP)
#define X86_64_KERNEL_START 0xffff800000000000

/* ptxed takes one set of ranges for the whole trace. It gets those of the last process to map the filters' files. */
static int find_ranges(struct capture *capture, int cpu, const struct pt_filters *filters, struct pt_ranges *ranges)
{
	struct timeline *timeline = timeline_new(cursor_open(capture, cpu, CURSOR_RETAINED, NULL),
						 &(struct selection){ .cpu = cpu }, TIMELINE_SIDEBAND);
	struct pt_ranges placed;
	struct item item;
	int result = -ENOMEM;

	pt_filters_place(filters, NULL, ranges);
	while (timeline && (result = timeline_next(timeline, &item)) > 0) {
		uint32_t pid;

		if (item.kind != ITEM_RECORD || item.header.size < sizeof(struct comm_record) ||
		    (item.header.type != PERF_RECORD_MMAP && item.header.type != PERF_RECORD_MMAP2))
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
	buf_str(out, "--pevent:primary sideband.pevent\n--pt pt.bin\n");
	capture_put(capture);
}

struct pevent_stream {
	struct stream stream;
	struct timeline *timeline;
	uint64_t time_ns;
	bool begun;
};

/* libipt does not know the later types. */
static bool libipt_reads(uint32_t type)
{
	return type <= PERF_RECORD_SWITCH_CPU_WIDE && type != PERF_RECORD_READ && type != PERF_RECORD_SAMPLE;
}

/* With one trailer for all, since libipt takes one sample type for the whole file. */
static void add_record(struct pevent_stream *pevent, const struct item *item, const struct live_trailer *trailer)
{
	size_t own = item->event ? record_trailer_bytes(&item->event->attr.pe) : 0;

	if (libipt_reads(item->header.type) && item->header.size >= HEADER_BYTES + own &&
	    item->header.size - own + sizeof(*trailer) <= UINT16_MAX - 8)
		record_add(&pevent->stream.text, item->record, item->header.size - own, NULL, trailer);
}

static int pevent_fill(struct stream *stream, size_t wanted)
{
	struct pevent_stream *pevent = CONTAINER_OF(stream, struct pevent_stream, stream);
	struct live_trailer trailer;
	struct trace_info info;
	struct item item;
	int result = timeline_next(pevent->timeline, &item);

	(void)wanted;
	if (result <= 0)
		return result;
	/* A time before the clock's zero would convert to the far future, and hold back all that follows. */
	if (!pevent->begun && trace_info_read(timeline_capture(pevent->timeline), &info) && (int64_t)info.conv.zero > 0)
		pevent->time_ns = info.conv.zero;
	pevent->begun = true;
	pevent->time_ns = max_u64(pevent->time_ns, item.stamp.time_ns);
	trailer = (struct live_trailer){
		item.stamp.pid, item.stamp.tid, pevent->time_ns, (uint32_t)item.stamp.cpu, 0, 0
	};
	if (item.kind == ITEM_RECORD)
		add_record(pevent, &item, &trailer);
	else if (item.kind != ITEM_UNSELECTED)
		record_add_lost(&stream->text, item.kind == ITEM_OVERRUN ? item.missed : 1, &trailer);
	return 1;
}

static void pevent_close(struct stream *stream)
{
	struct pevent_stream *pevent = CONTAINER_OF(stream, struct pevent_stream, stream);

	timeline_free(pevent->timeline);
	free(pevent);
}

struct stream *pevent_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct pevent_stream *pevent = calloc(1, sizeof(*pevent));

	if (!pevent)
		return NULL;
	pevent->stream = (struct stream){ .fill = pevent_fill, .close = pevent_close, .heavy = true };
	if (!select_timeline(&pevent->timeline, scene, selection, TIMELINE_SIDEBAND, CURSOR_ALL, wake))
		return &pevent->stream;
	stream_free(&pevent->stream);
	return NULL;
}
