/* A profile of one sampled event. */
#include "backend/summary/sites.h"
#include "text.h"

#include <stdio.h>

#define SAMPLES_PER_STEP 256

struct sample_source {
	struct profile_source source;
	struct timeline *timeline;
	struct symbols *symbols;
	struct waits *waits; /* for off-cpu */
	struct stack stack;
	struct buf name;
	bool counts_instructions;
	char comm[COMM_BYTES + 1]; /* the last sample's, whose node that is */
	uint32_t thread_node;
	uint64_t weight; /* of all the samples so far */
};

/*
 * A precise event's address is not that of the interrupt, where its call chain begins, and an LBR stack begins at the
 * function's entry. The weight belongs to the sampled address, so that takes the place of the innermost frame.
 */
static void begin_at_sample(struct stack *stack, const struct sample *sample)
{
	bool kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	size_t first = 0;

	while (!kernel && first < stack->count && stack->frames[first].kernel)
		first++;
	first += first < stack->count && stack->frames[first].kernel == kernel;
	stack->count = min_u64(stack->count - first + 1, MAX_FRAMES);
	if (first != 1)
		memmove(stack->frames + 1, stack->frames + first, (stack->count - 1) * sizeof(*stack->frames));
	stack->frames[0] = (struct frame){ sample->ip, kernel, false };
}

static uint32_t thread_node(struct sample_source *samples, struct profile *profile, const char *comm)
{
	if (!samples->thread_node || strcmp(comm, samples->comm) != 0) {
		snprintf(samples->comm, sizeof(samples->comm), "%s", comm);
		samples->thread_node = profile_thread(profile, comm);
	}
	return samples->thread_node;
}

static void add_sample(struct sample_source *samples, struct profile *profile, const struct item *item)
{
	const struct tasks *tasks = timeline_tasks(samples->timeline);
	const struct stack_source source = { timeline_capture(samples->timeline), samples->symbols, tasks };
	const struct thread *thread = tasks_thread(tasks, item->stamp.tid);
	struct stack *stack = &samples->stack;
	struct sites sites;
	struct sample sample;
	uint32_t node;

	if (!sample_parse(&item->event->attr.pe, item->record, &sample)) {
		profile->scope.errors++;
		return;
	}
	if (profile->scope.selection.weight == WEIGHT_INSTRUCTIONS && !samples->counts_instructions)
		return;
	if (samples->waits) {
		enum wait_outcome outcome = waits_find(samples->waits, &item->stamp, &sample.period);

		profile->scope.unsure_waits += outcome == WAIT_UNSURE;
		if (outcome != WAIT_TIMED)
			return;
	}
	/* Only a damaged period can make the sums wrap, and every share would then be wrong. */
	if (sample.period > INT64_MAX - samples->weight) {
		profile->scope.errors++;
		return;
	}
	samples->weight += sample.period;
	stack->count = 0;
	/* The address is in the scheduler, which is not wanted if the stack was asked for without the kernel. */
	sample.has_ip &= !(samples->waits && item->event->attr.pe.exclude_callchain_kernel);
	if (!profile->format->leaves_only || !sample.has_ip)
		profile->failed |= stack_walk(stack, &source, &item->event->attr.pe, &sample) < 0;
	if (sample.has_ip && (!stack->count || !profile->format->as_recorded))
		begin_at_sample(stack, &sample);
	sites = sites_of(profile, &source, sample.stamp.pid, 0);
	node = thread_node(samples, profile,
			   thread && thread->comm[0] ? thread->comm
			   : item->stamp.tid         ? ""
						     : "swapper");
	for (size_t i = profile->format->leaves_only ? stack->count > 0 : stack->count; i > 0; i--)
		node = sites_descend(&sites, node, &stack->frames[i - 1]);
	profile->nodes.items[node].instructions += samples->counts_instructions ? sample.period : 0;
	/* An event may report periods of 0 throughout, and then its samples are counted instead. */
	if (sample.period)
		profile->measure = MEASURE_WEIGHT;
	profile->nodes.items[node].count++;
	profile->nodes.items[node].weight += sample.period;
}

static int step(struct profile_source *source, struct profile *profile)
{
	struct sample_source *samples = CONTAINER_OF(source, struct sample_source, source);
	struct scope *scope = &profile->scope;
	struct item item;
	int result = samples->waits ? waits_step(samples->waits) : 0;

	if (result)
		return result;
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
	waits_free(samples->waits);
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
	if (attr_is_off_cpu(attr)) {
		profile->weight_unit = "nanoseconds";
		profile->folded_measure = MEASURE_WEIGHT;
	}
	samples->counts_instructions =
		attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS;
	samples->source = (struct profile_source){ step, source_free };
	if (!select_timeline(&samples->timeline, profile->scope.scene, &profile->scope.selection, TIMELINE_SAMPLES,
			     CURSOR_RETAINED, NULL) &&
	    (!attr_is_off_cpu(attr) ||
	     (samples->waits = select_waits(profile->scope.scene, profile->scope.selection.event))) &&
	    !samples->name.failed && (samples->symbols = symbols_new(timeline_capture(samples->timeline))))
		return &samples->source;
	source_free(&samples->source);
	return NULL;
}
