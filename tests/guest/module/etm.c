// SPDX-License-Identifier: GPL-2.0
/*
 * A stand-in for CoreSight, whose real drivers need a bus of sources, links and sinks that is not modelled. This PMU is
 * our own. It drives the kernel's real AUX ring code, and reports an overwriting ring's head as a count that never
 * wraps, as CoreSight does. It only plays given streams.
 */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "model.h"

struct ring {
	u8 *base;
	size_t size;
	bool overwrite;
};

/* A run lasts from perf_aux_output_begin() to perf_aux_output_end(). */
struct run {
	struct perf_event *event; /* scheduled on this CPU, or NULL */
	struct ring *ring;        /* NULL while the tracer stands still */
	struct perf_output_handle handle;
	size_t written;
};

static DEFINE_PER_CPU(struct run, runs);

static void *ring_new(struct perf_event *event, void **pages, int count, bool overwrite)
{
	struct page **list = kvcalloc(count, sizeof(*list), GFP_KERNEL);
	struct ring *ring = kzalloc(sizeof(*ring), GFP_KERNEL);

	if (list && ring) {
		for (int i = 0; i < count; i++)
			list[i] = virt_to_page(pages[i]);
		*ring = (struct ring){ vmap(list, count, VM_MAP, PAGE_KERNEL), count * PAGE_SIZE, overwrite };
	}
	kvfree(list);
	if (ring && ring->base)
		return ring;
	kfree(ring);
	return NULL;
}

static void ring_free(void *ring)
{
	vunmap(((struct ring *)ring)->base);
	kfree(ring);
}

static void run_begin(struct run *run)
{
	run->ring = watch_output_begin(&run->handle, run->event);
	run->written = 0;
}

static void run_end(struct run *run)
{
	if (run->ring->overwrite)
		run->handle.head += run->written;
	perf_aux_output_end(&run->handle, run->written);
	run->ring = NULL;
}

bool model_is_on(void)
{
	return this_cpu_ptr(&runs)->ring;
}

size_t model_play(const u8 *bytes, size_t size)
{
	struct run *run = this_cpu_ptr(&runs);
	const struct ring *ring = run->ring;
	size_t done = 0;

	if (!ring)
		return 0;
	for (; done < size && (ring->overwrite || run->written < run->handle.size); done++)
		ring->base[(run->handle.head + run->written++) % ring->size] = bytes[done];
	if (done < size) {
		perf_aux_output_flag(&run->handle, PERF_AUX_FLAG_TRUNCATED);
		run_end(run);
	} else if (!ring->overwrite && run->handle.head + run->written >= run->handle.wakeup) {
		run_end(run);
		run_begin(run);
	}
	return done;
}

bool model_unit(u64 stamp, unsigned long ip)
{
	return false;
}

int model_cause(const char *name)
{
	return -EINVAL;
}

void model_show(struct seq_file *out, int cpu)
{
	seq_printf(out, "on=%d", per_cpu_ptr(&runs, cpu)->ring != NULL);
}

static int event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static void event_start(struct perf_event *event, int flags)
{
	struct run *run = this_cpu_ptr(&runs);

	event->hw.state = 0;
	run->event = event;
	run_begin(run);
}

static void event_stop(struct perf_event *event, int flags)
{
	struct run *run = this_cpu_ptr(&runs);

	if (run->event != event)
		return;
	if (run->ring)
		run_end(run);
	run->event = NULL;
	event->hw.state = PERF_HES_STOPPED;
}

static int event_add(struct perf_event *event, int flags)
{
	if (this_cpu_ptr(&runs)->event)
		return -EBUSY;
	event->hw.state = PERF_HES_STOPPED;
	if (flags & PERF_EF_START)
		event_start(event, 0);
	return 0;
}

static void event_read(struct perf_event *event)
{
}

PMU_FORMAT_ATTR(contextid, "config:14");
PMU_FORMAT_ATTR(timestamp, "config:28");
PMU_FORMAT_ATTR(sinkid, "config2:0-31");

static struct attribute *formats[] = { &format_attr_contextid.attr, &format_attr_timestamp.attr,
				       &format_attr_sinkid.attr, NULL };
static const struct attribute_group format_group = { .name = "format", .attrs = formats };

/* The number stands for the hash of the sink's name. */
PMU_FORMAT_ATTR(tmc_etr0, "0x1234");

static struct attribute *sinks[] = { &format_attr_tmc_etr0.attr, NULL };
static const struct attribute_group sink_group = { .name = "sinks", .attrs = sinks };
static const struct attribute_group *groups[] = { &format_group, &sink_group, NULL };

static struct pmu pmu = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_ITRACE | PERF_PMU_CAP_EXCLUSIVE,
	.task_ctx_nr = perf_sw_context,
	.attr_groups = groups,
	.event_init = event_init,
	.add = event_add,
	.del = event_stop,
	.start = event_start,
	.stop = event_stop,
	.read = event_read,
	.setup_aux = ring_new,
	.free_aux = ring_free,
};

int __init model_init(void)
{
	return perf_pmu_register(&pmu, "cs_etm", -1);
}

void model_exit(void)
{
	perf_pmu_unregister(&pmu);
}
