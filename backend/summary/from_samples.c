/* A profile of one sampled event. */
#include "backend/decode/stack.h"
#include "backend/summary/profile.h"

#define SAMPLES_PER_STEP 256

struct sample_source {
	struct profile_source source;
	struct timeline *timeline;
	struct symbols *symbols;
	struct stack stack;
	struct buf name;
};

static void add_sample(struct sample_source *samples, struct profile *profile, const struct item *item)
{
	const struct tasks *tasks = timeline_tasks(samples->timeline);
	const struct stack_source source = { timeline_capture(samples->timeline), samples->symbols, tasks };
	const struct thread *thread = tasks_thread(tasks, item->stamp.tid);
	struct stack *stack = &samples->stack;
	struct location location;
	struct sample sample;
	uint32_t node;

	if (!sample_parse(&item->event->attr.pe, item->record, &sample)) {
		profile->scope.errors++;
		return;
	}
	profile->failed |= stack_walk(stack, &source, &item->event->attr.pe, &sample) < 0;
	if (!stack->count && sample.has_ip)
		stack_push(stack, sample.ip, (sample.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
	node = profile_thread(profile, thread && thread->comm[0] ? thread->comm : item->stamp.tid ? NULL : "swapper");
	for (size_t i = stack->count; i > 0; i--) {
		if (frame_locate(&source, sample.stamp.pid, &stack->frames[i - 1], &location))
			profile->failed = true;
		location.kernel = stack->frames[i - 1].kernel;
		node = profile_child(profile, node, &location);
	}
	profile->nodes.items[node].count++;
	profile->nodes.items[node].weight += sample.period;
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct sample_source *samples = CONTAINER_OF(source, struct sample_source, source);
	struct scope *scope = &profile->scope;
	struct item item;
	int result = 1;

	for (int i = 0; i < SAMPLES_PER_STEP && (result = timeline_next(samples->timeline, &item)) > 0; i++)
		if (scope_takes(scope, &item) && scope_covers(scope, item.stamp.time_ns))
			add_sample(samples, profile, &item);
	return result;
}

static void source_free(struct profile_source *source)
{
	struct sample_source *samples = CONTAINER_OF(source, struct sample_source, source);

	buf_fini(&samples->name);
	symbols_free(samples->symbols);
	timeline_free(samples->timeline);
	free(samples);
}

struct profile_source *profile_from_samples(struct profile *profile)
{
	const struct perf_event_attr *attr = &profile->scope.selection.event->attr.pe;
	struct sample_source *samples = calloc(1, sizeof(*samples));

	if (!samples)
		return NULL;
	scope_name_event(&profile->scope, &samples->name);
	profile->subject = buf_text(&samples->name);
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK)
		profile->weight_unit = "nanoseconds";
	samples->source = (struct profile_source){ step, source_free };
	if (!select_timeline(&samples->timeline, profile->scope.scene, &profile->scope.selection, TIMELINE_SAMPLES,
			     CURSOR_RETAINED, NULL) &&
	    !samples->name.failed && (samples->symbols = symbols_new(timeline_capture(samples->timeline))))
		return &samples->source;
	source_free(&samples->source);
	return NULL;
}
