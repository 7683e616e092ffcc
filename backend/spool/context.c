#include "backend/spool/context.h"

#define MAX_RECENT_BYTES (8 * MIB)
#define SWITCH_BYTES 64

static void settle(struct context *context, uint64_t horizon_ns)
{
	size_t done = 0;

	record_each(record, context->recent.data, context->recent.size) {
		if (record_trailer(record).time > horizon_ns && context->recent.size - done <= MAX_RECENT_BYTES)
			break;
		tasks_apply(&context->tasks, record, 0);
		done += record_header(record).size;
	}
	context->recent.size -= done;
	if (done)
		memmove(context->recent.data, context->recent.data + done, context->recent.size);
}

static void note_switches(struct context *context, const struct segment *segment)
{
	const uint8_t *last = NULL;
	struct map_slot *slot;

	record_each(record, segment->data, segment->size) {
		struct perf_event_header header = record_header(record);

		if (header.type == PERF_RECORD_ITRACE_START || header.type == PERF_RECORD_SWITCH ||
		    header.type == PERF_RECORD_SWITCH_CPU_WIDE)
			last = header.size <= SWITCH_BYTES ? record : last;
	}
	slot = last ? map_insert(&context->switches, (uint64_t)segment->cpu) : NULL;
	if (slot && (slot->pointer || (slot->pointer = malloc(SWITCH_BYTES))))
		memcpy(slot->pointer, last, record_header(last).size);
}

void context_follow(struct context *context, const struct segment *segment, bool traced)
{
	if (segment->kind == SEGMENT_SIDEBAND)
		buf_add(&context->recent, segment->data, segment->size);
	if (segment->kind == SEGMENT_SIDEBAND || segment->kind == SEGMENT_TICK)
		settle(context, segment->kind == SEGMENT_TICK ? segment->time_ns : 0);
	else if (segment->kind == SEGMENT_RECORDS && traced)
		note_switches(context, segment);
}

void context_describe(const struct context *context, uint64_t sideband_id, struct buf *out)
{
	tasks_describe(&context->tasks, NULL, &(struct live_trailer){ .id = sideband_id }, out);
	buf_append(out, &context->recent);
	map_each(slot, &context->switches)
		if (slot->pointer)
			buf_add(out, slot->pointer, record_header(slot->pointer).size);
}

void context_fini(struct context *context)
{
	tasks_fini(&context->tasks);
	buf_fini(&context->recent);
	map_each(slot, &context->switches)
		free(slot->pointer);
	map_fini(&context->switches);
	memset(context, 0, sizeof(*context));
}
