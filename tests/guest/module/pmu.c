// SPDX-License-Identifier: MIT
/* Registers a model with the perf core and in sysfs. */
#include <linux/device.h>
#include <linux/module.h>

#include "test_pmu.h"

#define MAX_TRACERS 2
#define MAX_FILES 20

struct text_file {
	struct device_attribute attribute;
	char name[32];
	const char *text;
};

struct folder {
	struct attribute_group group;
	struct attribute *list[MAX_FILES + 1];
	struct text_file files[MAX_FILES];
	size_t count;
};

struct tracer {
	struct pmu pmu;
	const struct model *model;
	struct folder top, format, caps;
	const struct attribute_group *groups[4];
	char cpumask[64];
};

static struct tracer tracers[MAX_TRACERS];
static size_t tracer_count;

static char last_filter[64];
module_param_string(last_filter, last_filter, sizeof(last_filter), 0444);
MODULE_PARM_DESC(last_filter, "offset and size, in hexadecimal, of the last address filter that was set");

static const struct model *event_model(const struct perf_event *event)
{
	return container_of(event->pmu, struct tracer, pmu)->model;
}

static int event_init(struct perf_event *event)
{
	const struct model *model = event_model(event);

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (model->cpus && event->cpu >= 0 && !(model->cpus & BIT(event->cpu)))
		return -ENOENT;
	return model->check ? model->check(&event->attr) : 0;
}

static void event_start(struct perf_event *event, int flags)
{
	event->hw.state = 0;
	if (!event_model(event)->announces_each_run)
		event->attach_state |= PERF_ATTACH_ITRACE;
	ring_start(event, event_model(event));
}

static void event_stop(struct perf_event *event, int flags)
{
	if (!(event->hw.state & PERF_HES_STOPPED))
		ring_stop();
	event->hw.state = PERF_HES_STOPPED;
}

static int event_add(struct perf_event *event, int flags)
{
	if (ring_is_taken())
		return -EBUSY;
	event->hw.state = PERF_HES_STOPPED;
	if (flags & PERF_EF_START)
		event_start(event, 0);
	return 0;
}

static void event_read(struct perf_event *event)
{
}

static int filters_validate(struct list_head *filters)
{
	struct perf_addr_filter *filter;
	unsigned int count = 0;

	list_for_each_entry(filter, filters, entry)
	{
		if (!filter->size || filter->action == PERF_ADDR_FILTER_ACTION_START || ++count > 2)
			return -EOPNOTSUPP;
		snprintf(last_filter, sizeof(last_filter), "%lx %lx", filter->offset, filter->size);
	}
	return 0;
}

static void filters_sync(struct perf_event *event)
{
}

static ssize_t text_show(struct device *device, struct device_attribute *attribute, char *page)
{
	return sysfs_emit(page, "%s\n", container_of(attribute, struct text_file, attribute)->text);
}

static void folder_add(struct folder *folder, const char *line)
{
	struct text_file *file = &folder->files[folder->count];
	size_t length = strcspn(line, "=");

	if (WARN_ON(folder->count == MAX_FILES || length >= sizeof(file->name)))
		return;
	memcpy(file->name, line, length);
	file->text = line + length + 1;
	file->attribute = (struct device_attribute){ .attr = { .name = file->name, .mode = 0444 }, .show = text_show };
	folder->list[folder->count++] = &file->attribute.attr;
}

static const struct attribute_group *folder_init(struct folder *folder, const char *name, const char *const *lines)
{
	folder->group = (struct attribute_group){ .name = name, .attrs = folder->list };
	for (; lines && *lines; lines++)
		folder_add(folder, *lines);
	return &folder->group;
}

static void tracer_describe(struct tracer *tracer, const struct model *model)
{
	const struct attribute_group **group = tracer->groups;

	*group++ = folder_init(&tracer->top, NULL, model->files);
	if (model->formats)
		*group++ = folder_init(&tracer->format, "format", model->formats);
	if (model->caps)
		*group = folder_init(&tracer->caps, "caps", model->caps);
	if (model->cpus) {
		snprintf(tracer->cpumask, sizeof(tracer->cpumask), "cpumask=%*pbl", BITS_PER_LONG, &model->cpus);
		folder_add(&tracer->top, tracer->cpumask);
	}
}

int tracer_register(const struct model *model)
{
	struct tracer *tracer;
	int err;

	if (tracer_count == MAX_TRACERS)
		return -ENOSPC;
	tracer = &tracers[tracer_count];
	tracer->model = model;
	tracer_describe(tracer, model);
	tracer->pmu = (struct pmu){
		.module = THIS_MODULE,
		.capabilities = PERF_PMU_CAP_ITRACE | PERF_PMU_CAP_EXCLUSIVE,
		.task_ctx_nr = perf_sw_context,
		.attr_groups = tracer->groups,
		.event_init = event_init,
		.add = event_add,
		.del = event_stop,
		.start = event_start,
		.stop = event_stop,
		.read = event_read,
		.setup_aux = ring_new,
		.free_aux = ring_free,
		.nr_addr_filters = model->address_filters,
		.addr_filters_validate = filters_validate,
		.addr_filters_sync = filters_sync,
	};
	err = perf_pmu_register(&tracer->pmu, model->name, -1);
	if (!err)
		tracer_count++;
	return err;
}

void tracer_unregister_all(void)
{
	while (tracer_count)
		perf_pmu_unregister(&tracers[--tracer_count].pmu);
}
