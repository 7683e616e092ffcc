#include "backend/instance/internal.h"

#include <strings.h>

uint64_t counts_scale(const struct counts *counts)
{
	long double estimate;

	if (!counts->running_ns || counts->running_ns >= counts->enabled_ns)
		return counts->raw;
	estimate = (long double)counts->raw * counts->enabled_ns / counts->running_ns + 0.5L;
	return estimate < 0x1p64L ? (uint64_t)estimate : UINT64_MAX;
}

void reading_print_value(const struct event *event, uint64_t scaled, struct buf *out)
{
	if (event->scale == 1)
		buf_decimal(out, scaled);
	else
		buf_printf(out, "%.6f", (double)scaled * event->scale);
}

/* The same event, given separately for different CPUs, is one row. Given twice for one CPU, it is two. */
static bool joins_row(const struct setup *setup, size_t index, size_t row)
{
	const struct entry *entries = setup->config.entries.items;

	for (size_t i = 0; i < index; i++) {
		struct cpuset both;

		if (setup->row_of.items[i] != row)
			continue;
		both = entries[i].cpus;
		cpuset_and(&both, &entries[index].cpus);
		if (cpuset_next(&both, 0) >= 0)
			return false;
	}
	return true;
}

int readings_index(struct setup *setup)
{
	const struct entry *entries = setup->config.entries.items;

	for (size_t index = 0; index < setup->config.entries.count; index++) {
		size_t row = setup->rows, earlier = cpuset_count(&entries[index].cpus) < MAX_CPUS ? index : 0;

		for (size_t i = 0; i < earlier && row == setup->rows; i++)
			if (!strcasecmp(entries[i].event->name, entries[index].event->name) &&
			    joins_row(setup, index, setup->row_of.items[i]))
				row = setup->row_of.items[i];
		setup->rows += row == setup->rows;
		if (!vec_push(&setup->row_of, row) || !map_set_number(&setup->entry_of, entries[index].uid, index))
			return -ENOMEM;
	}
	return 0;
}

static void add_member(struct reading *reading, const struct event_group *group, struct member *member,
		       uint64_t time_ns)
{
	struct counts total = member_total(member);

	reading->counts.raw += total.raw;
	reading->counts.running_ns += total.running_ns;
	if (group->plan.any_cpu) {
		/* Each kind of core's event is enabled all the time and runs for a part, so they are scaled as one. */
		reading->counts.enabled_ns = max_u64(reading->counts.enabled_ns, total.enabled_ns);
		reading->scaled = counts_scale(&reading->counts);
		reading->highest = member->highest = max_u64(member->highest, reading->scaled);
	} else {
		reading->counts.enabled_ns += total.enabled_ns;
		reading->scaled += counts_scale(&total);
		member->highest = max_u64(member->highest, counts_scale(&total));
		reading->highest += member->highest;
	}
	/* Right after a reset no time has passed, and the count is a true 0. */
	reading->counted |= !group->in_error && (total.running_ns || (member->ever_ran && !total.enabled_ns));
	reading->present = true;
	reading->elapsed_ns = max_u64(reading->elapsed_ns, member_elapsed_ns(member));
	reading->time_ns = time_ns;
}

void cpu_read_group(struct cpu_setup *cpu_setup, struct event_group *group)
{
	uint64_t lost = event_group_read(group);

	if (lost && group->ring && group->ring->shape.kind != RING_SIGNAL)
		drain_note_lost(cpu_setup->drain, group->ring, lost);
}

void cpu_read(struct cpu_setup *cpu_setup)
{
	vec_each(group, &cpu_setup->groups)
		cpu_read_group(cpu_setup, *group);
}

/* `all` has a place for every entry. */
static void read_groups(const struct setup *setup, struct cpu_setup *cpu_setup, struct reading *all)
{
	vec_each(group, &cpu_setup->groups) {
		uint64_t time_ns;

		if ((*group)->plan.role != ROLE_EVENTS && (*group)->plan.role != ROLE_TRACER)
			continue;
		cpu_read_group(cpu_setup, *group);
		time_ns = now_ns();
		vec_each(member, &(*group)->plan.members)
			if (member->uid != NO_ENTRY)
				add_member(&all[map_find(&setup->entry_of, member->uid)->number], *group, member,
					   time_ns);
	}
}

/* With `cpus any` the values belong to ALL_CPUS, and each CPU lists the events without any. */
static int read_cpu(struct setup *setup, int cpu, reading_list *readings)
{
	const struct entry *entries = setup->config.entries.items;
	size_t count = setup->config.entries.count;
	uint64_t now = now_ns();
	struct reading *all;
	int groups = 0;

	if (!vec_reserve(readings, count))
		return -ENOMEM;
	all = readings->items + readings->count;
	for (size_t i = 0; i < count; i++) {
		groups += entries[i].group && (!i || entries[i - 1].group != entries[i].group);
		all[i] = (struct reading){ entries[i].event,
					   entries[i].uid,
					   now,
					   .row = setup->row_of.items[i],
					   .cpu = cpu,
					   .group = entries[i].group ? groups : 0 };
	}
	if (cpu == ALL_CPUS)
		cpuset_each(each, &setup->active)
			read_groups(setup, &setup->cpus[each], all);
	else if (!setup->config.fixed.any_cpu)
		read_groups(setup, &setup->cpus[cpu], all);
	for (size_t i = 0; i < count; i++) {
		if (cpu == ALL_CPUS || cpuset_has(&entries[i].cpus, cpu)) {
			event_get(all[i].event);
			readings->items[readings->count++] = all[i];
		}
	}
	return 0;
}

int readings_take(struct setup *setup, int cpu, reading_list *readings)
{
	if (cpu != ALL_CPUS || setup->config.fixed.any_cpu)
		return read_cpu(setup, cpu, readings);
	cpuset_each(each, &setup->known)
		if (read_cpu(setup, each, readings))
			return -ENOMEM;
	return 0;
}

void reading_list_fini(reading_list *readings)
{
	vec_each(reading, readings)
		event_put(reading->event);
	vec_fini(readings);
}
