#include "backend/instance/instance.h"

#include <strings.h>

uint64_t counts_scale(const struct counts *counts)
{
	long double estimate;

	if (!counts->running_ns || counts->running_ns >= counts->enabled_ns)
		return counts->raw;
	estimate = (long double)counts->raw * counts->enabled_ns / counts->running_ns + 0.5L;
	return estimate < 0x1p64L ? (uint64_t)estimate : UINT64_MAX;
}

void tally_print_value(const struct event *event, uint64_t scaled, struct buf *out)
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

bool tally_index(struct setup *setup)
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
			return false;
	}
	return true;
}

static void add_member(struct tally *tally, const struct unit *unit, struct member *member, uint64_t time_ns)
{
	struct counts total = member_total(member);

	tally->counts.raw += total.raw;
	tally->counts.running_ns += total.running_ns;
	if (unit->plan.any_cpu) {
		/* Each kind of core's event is enabled all the time and runs for a part, so they are scaled as one. */
		tally->counts.enabled_ns = max_u64(tally->counts.enabled_ns, total.enabled_ns);
		tally->scaled = counts_scale(&tally->counts);
		tally->highest = member->highest = max_u64(member->highest, tally->scaled);
	} else {
		tally->counts.enabled_ns += total.enabled_ns;
		tally->scaled += counts_scale(&total);
		member->highest = max_u64(member->highest, counts_scale(&total));
		tally->highest += member->highest;
	}
	/* Right after a reset no time has passed, and the count is a true 0. */
	tally->counted |= !unit->in_error && (total.running_ns || (member->ever_ran && !total.enabled_ns));
	tally->present = true;
	tally->time_ns = time_ns;
}

void site_read_unit(struct site *site, struct unit *unit)
{
	uint64_t lost = unit_read(unit);

	if (lost && unit->tap && unit->tap->shape.kind != TAP_SIGNAL)
		drain_note_lost(site->drain, unit->tap, lost);
}

void site_read(struct site *site)
{
	vec_each(unit, &site->units)
		site_read_unit(site, *unit);
}

/* `all` has a place for every entry. */
static void read_site(const struct setup *setup, struct site *site, struct tally *all)
{
	vec_each(unit, &site->units) {
		uint64_t time_ns;

		if ((*unit)->plan.role != ROLE_EVENTS && (*unit)->plan.role != ROLE_TRACER)
			continue;
		site_read_unit(site, *unit);
		time_ns = now_ns();
		vec_each(member, &(*unit)->plan.members)
			add_member(&all[map_find(&setup->entry_of, member->uid)->number], *unit, member, time_ns);
	}
}

/* With `cpus any` the values belong to ALL_CPUS, and each CPU lists the events without any. */
static bool read_cpu(struct setup *setup, int cpu, tally_list *tallies)
{
	const struct entry *entries = setup->config.entries.items;
	size_t count = setup->config.entries.count;
	uint64_t now = now_ns();
	struct tally *all;
	int groups = 0;

	if (!vec_reserve(tallies, count))
		return false;
	all = tallies->items + tallies->count;
	for (size_t i = 0; i < count; i++) {
		groups += entries[i].group && (!i || entries[i - 1].group != entries[i].group);
		all[i] = (struct tally){ entries[i].event,
					 entries[i].uid,
					 now,
					 .row = setup->row_of.items[i],
					 .cpu = cpu,
					 .group = entries[i].group ? groups : 0 };
	}
	if (cpu == ALL_CPUS)
		cpuset_each(each, &setup->active)
			read_site(setup, &setup->sites[each], all);
	else if (!setup->config.fixed.any_cpu)
		read_site(setup, &setup->sites[cpu], all);
	for (size_t i = 0; i < count; i++) {
		if (cpu == ALL_CPUS || cpuset_has(&entries[i].cpus, cpu)) {
			event_get(all[i].event);
			tallies->items[tallies->count++] = all[i];
		}
	}
	return true;
}

bool tally_read(struct setup *setup, int cpu, tally_list *tallies)
{
	if (cpu != ALL_CPUS || setup->config.fixed.any_cpu)
		return read_cpu(setup, cpu, tallies);
	cpuset_each(each, &setup->known)
		if (!read_cpu(setup, each, tallies))
			return false;
	return true;
}

void tally_list_fini(tally_list *tallies)
{
	vec_each(tally, tallies)
		event_put(tally->event);
	vec_fini(tallies);
}
