#include "backend/spool/context.h"

#define MAX_RECENT_BYTES (8 * MIB)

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
	struct running *running = map_pointer(&context->running, (uint64_t)segment->cpu);

	running = running ?: map_add_zeroed(&context->running, (uint64_t)segment->cpu, sizeof(*running));
	context->recent.failed |= !running;
	if (running)
		running_follow(running, segment);
}

void context_follow(struct context *context, const struct segment *segment, bool traced)
{
	bool of_one_cpu = segment->kind == SEGMENT_SIDEBAND && segment->cpu != ALL_CPUS;

	if (of_one_cpu || (segment->kind == SEGMENT_RECORDS && traced)) {
		note_switches(context, segment);
		return;
	}
	if (segment->kind == SEGMENT_SIDEBAND)
		buf_add(&context->recent, segment->data, segment->size);
	if (segment->kind == SEGMENT_SIDEBAND || segment->kind == SEGMENT_TICK)
		settle(context, segment->kind == SEGMENT_TICK ? segment->time_ns : 0);
}

void context_describe(const struct context *context, uint64_t sideband_id, struct buf *out)
{
	tasks_describe(&context->tasks, NULL, &(struct live_trailer){ .id = sideband_id }, out);
	buf_append(out, &context->recent);
	map_each(slot, &context->running)
		running_describe(slot->pointer, out);
}

void context_fini(struct context *context)
{
	tasks_fini(&context->tasks);
	buf_fini(&context->recent);
	map_each(slot, &context->running)
		free(slot->pointer);
	map_fini(&context->running);
	memset(context, 0, sizeof(*context));
}
