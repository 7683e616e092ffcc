/* Telling the capture which events its records will come from. */
#include "backend/instance/internal.h"

#include <sys/ioctl.h>

static void describe_tracer(const struct setup *setup, const struct member *member, struct buf *out)
{
	const struct filter *filter = config_filter_of(&setup->config, member->event);
	const struct trace_setup how = { .encoding = &member->event->encodings.items[member->variant],
					 .conv = setup->clock.conv,
					 .cpus = setup->active,
					 .overwrite = setup->config.fixed.overwrite,
					 .cpu_wide = !target_is_tasks(&setup->config.target),
					 .filter = filter ? filter->kernel_text : NULL };
	struct time_conv conv = how.conv;
	size_t start = record_begin(out, RECORD_TIME_CONV);

	/* perf divides by this for SPE, whether or not there is a conversion. */
	conv.mult += !conv.mult;
	buf_add(out, &conv, sizeof(conv));
	record_end(out, start);
	start = record_begin(out, RECORD_AUXTRACE_INFO);
	buf_u32(out, setup->tracer->auxtrace_type);
	buf_u32(out, 0);
	setup->tracer->describe(&how, out);
	record_end(out, start);
}

static bool declare_member(struct setup *setup, const struct event_group *group, struct member *member,
			   struct buf *trace_info)
{
	bool first_tracer = group->plan.role == ROLE_TRACER && !capture_tracer(setup->capture) && !trace_info->size;
	union attr attr = group->fds.count ? member->opened : member->attr;

	if (first_tracer)
		describe_tracer(setup, member, trace_info);
	/* These bits only say how the event was started. Keeping them would make one event look like several. */
	attr.pe.disabled = 1;
	attr.pe.enable_on_exec = 0;
	member->capture_id =
		capture_declare(setup->capture, member->event ? member->event->name : "dummy:u", &attr,
				member->event ? member->event->tracepoint : NULL, first_tracer ? trace_info : NULL);
	return member->capture_id;
}

static bool declare_group(struct setup *setup, struct cpu_setup *cpu_setup, struct event_group *group,
			  struct buf *trace_info)
{
	size_t count = group->plan.members.count;

	for (size_t i = 0; i < count; i++) {
		struct member *member = &group->plan.members.items[i];

		if (!member->attr.pe.sample_period || member->capture_id)
			continue;
		if (!declare_member(setup, group, member, trace_info))
			return false;
		for (size_t at = i; at < group->fds.count; at += count) {
			uint64_t id;

			if (ioctl(group->fds.items[at], PERF_EVENT_IOC_ID, &id) ||
			    !map_set_number(&cpu_setup->ids[group->ring->shape.kind], id, member->capture_id))
				return false;
		}
	}
	return true;
}

/* A ring that goes on into the same lane may still hold records of events that are about to close. */
static bool keep_ids(const struct setup *setup, struct cpu_setup *cpu_setup, const struct cpu_setup *old)
{
	for (enum ring_kind kind = 0; kind < RING_SIGNAL; kind++) {
		if (!cpu_setup->rings[kind] || cpu_setup->rings[kind] != old->rings[kind] ||
		    (kind == RING_SIDEBAND ? setup->restarts : !cpu_setup->continues))
			continue;
		map_each(slot, &cpu_setup->rings[kind]->ids)
			if (!map_set_number(&cpu_setup->ids[kind], slot->key, slot->number))
				return false;
	}
	return true;
}

int setup_declare(struct setup *setup, const struct setup *old, struct error *err)
{
	/* perf takes the first event for the main one. */
	static const enum role order[] = { ROLE_TRACER, ROLE_EVENTS, ROLE_SWITCHES, ROLE_SIDEBAND };
	SCOPED_BUF(trace_info);
	bool whole = true;

	cpuset_each(cpu, &setup->known)
		whole &= keep_ids(setup, &setup->cpus[cpu], &old->cpus[cpu]);
	for (size_t i = 0; i < COUNT_OF(order); i++)
		cpuset_each(cpu, &setup->known)
			vec_each(group, &setup->cpus[cpu].groups)
				if (whole && (*group)->plan.role == order[i])
					whole = declare_group(setup, &setup->cpus[cpu], *group, &trace_info);
	return whole ? 0 : error_oom(err);
}
