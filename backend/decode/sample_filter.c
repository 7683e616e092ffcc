#include "backend/decode/sample_filter.h"

struct sample_filter {
	struct stack_source source;
	struct stack stack;
};

static struct sample_filter *filter_new(const struct timeline *timeline)
{
	struct sample_filter *filter = malloc(sizeof(*filter));

	if (!filter)
		return NULL;
	filter->source = (struct stack_source){ timeline_capture(timeline), symbols_new(timeline_capture(timeline)),
						timeline_tasks(timeline) };
	if (filter->source.symbols)
		return filter;
	free(filter);
	return NULL;
}

void sample_filter_free(struct sample_filter *filter)
{
	if (filter)
		symbols_free(filter->source.symbols);
	free(filter);
}

int frame_passes(const struct stack_source *source, const struct selection *selection, uint32_t pid,
		 const struct frame *frame)
{
	struct location location;
	struct code_source code;
	int result = frame_locate(source, pid, frame, &location) ?: selection_has_symbol(selection, location.symbol);

	if (result || !selection->inlines || !location.symbol)
		return result;
	result = symbols_source(source->symbols, source->tasks, pid, frame->address - frame->after_call, &code);
	for (size_t i = 0; !result && i + 1 < code.count; i++)
		result = selection_has_symbol(selection, code.frames[i].function);
	return result;
}

int sample_filter_passes(struct sample_filter **filter, const struct timeline *timeline,
			 const struct selection *selection, const struct item *item)
{
	struct sample sample;
	struct stack *stack;
	int result = 0;

	/* The view reports a malformed sample. */
	if (!sample_parse(&item->event->attr.pe, item->record, &sample))
		return 1;
	*filter = *filter ?: filter_new(timeline);
	if (!*filter)
		return -ENOMEM;
	stack = &(*filter)->stack;
	if (sample.has_ip)
		result = frame_passes(&(*filter)->source, selection, item->stamp.pid,
				      &(struct frame){ .address = sample.ip });
	result = result ?: stack_walk(stack, &(*filter)->source, &item->event->attr.pe, &sample);
	for (size_t i = 0; !result && i < stack->count; i++)
		result = frame_passes(&(*filter)->source, selection, item->stamp.pid, &stack->frames[i]);
	return result;
}
