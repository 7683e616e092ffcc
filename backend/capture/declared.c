/* The events that a capture declares to its readers. */
#include "backend/capture/internal.h"
#include "files.h"

void declared_event_free(struct declared_event *event)
{
	buf_fini(&event->format);
	buf_fini(&event->trace_info);
	free(event->tracepoint);
	free(event->name);
	free(event);
}

int capture_add_event(struct capture *capture, const struct declared_event *model)
{
	struct declared_event *event = vec_reserve(&capture->events, 1) ? malloc(sizeof(*event)) : NULL;

	if (!event)
		return -ENOMEM;
	*event = (struct declared_event){ .seq = model->seq, .attr = model->attr, .name = strdup(model->name) };
	event->tracepoint = model->tracepoint ? strdup(model->tracepoint) : NULL;
	buf_append(&event->format, &model->format);
	buf_append(&event->trace_info, &model->trace_info);
	if (!event->name || !event->tracepoint != !model->tracepoint || event->format.failed ||
	    event->trace_info.failed) {
		declared_event_free(event);
		return -ENOMEM;
	}
	capture->events.items[capture->events.count++] = event;
	return 0;
}

uint64_t capture_declare(struct capture *capture, const char *name, const union attr *attr, const char *tracepoint,
			 const struct buf *trace_info)
{
	struct declared_event model = { .attr = *attr, .name = (char *)name, .tracepoint = (char *)tracepoint };
	SCOPED_BUF(format);

	/* Only the thread that declares changes the list, so it may read it unlocked. */
	for (size_t i = capture->events.count; i > 0; i--) {
		const struct declared_event *event = capture->events.items[i - 1];

		if (!memcmp(event->attr.words, attr->words, sizeof(attr->words)) && !strcmp(event->name, name))
			return i;
	}
	if (tracepoint && file_read(machine_tracing(), &format, "events/%s/format", tracepoint))
		return 0;
	model.format = format;
	if (trace_info)
		model.trace_info = *trace_info;
	GUARD(&capture->lock);
	return capture_add_event(capture, &model) ? 0 : capture->events.count;
}

void capture_publish_events(struct capture *capture)
{
	GUARD(&capture->lock);
	if (capture->published_events == capture->events.count)
		return;
	capture->seq++;
	while (capture->published_events < capture->events.count)
		capture->events.items[capture->published_events++]->seq = capture->seq;
	waiters_wake(&capture->waiters);
}

void capture_withdraw_events(struct capture *capture)
{
	GUARD(&capture->lock);
	while (capture->events.count > capture->published_events)
		declared_event_free(capture->events.items[--capture->events.count]);
}

const struct declared_event *capture_event(struct capture *capture, size_t index)
{
	GUARD(&capture->lock);
	return index < capture->published_events ? capture->events.items[index] : NULL;
}

size_t capture_event_count(struct capture *capture)
{
	GUARD(&capture->lock);
	return capture->published_events;
}

uint64_t capture_event_index(const struct capture *capture, uint64_t id)
{
	const struct map_slot *slot = map_find(&capture->event_ids, id);

	return slot ? slot->number : !id ? 0 : capture->recording ? UNKNOWN : id - 1;
}

uint32_t capture_attr_size(struct capture *capture)
{
	uint64_t size = PERF_ATTR_SIZE_VER7;

	GUARD(&capture->lock);
	for (size_t i = 0; i < capture->published_events; i++)
		size = max_u64(size, capture->events.items[i]->attr.pe.size);
	return (uint32_t)size;
}
