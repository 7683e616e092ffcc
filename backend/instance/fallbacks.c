#include "backend/instance/fallbacks.h"

#define ANY_ERROR 0

struct fallback {
	int error; /* the refusal that it may cure */
	/* Gives up one more step of the attr. False if there is none left, or the user asked for it. */
	bool (*relax)(const struct event *event, struct perf_event_attr *attr);
};

/* AMD hands precise events to IBS, which refuses every exclude bit. */
static bool include_guests(const struct event *event, struct perf_event_attr *attr)
{
	if (!event || !attr->exclude_guest || event->names_guest)
		return false;
	attr->exclude_guest = 0;
	return true;
}

/* AMD's BRS records branches, but not what kind each was. */
static bool drop_branch_types(const struct event *event, struct perf_event_attr *attr)
{
	(void)event;
	if (!(attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE))
		return false;
	attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return true;
}

/* The modifier P asks for the highest precision that the PMU has for this event. */
static bool lower_precision(const struct event *event, struct perf_event_attr *attr)
{
	if (!attr->precise_ip || !event->most_precise)
		return false;
	attr->precise_ip--;
	return true;
}

/*
 * Linux before 6.12 refuses the keeper of config/plan.c. There, an event that is not inherited stops the swaps at least
 * among the target's own children.
 */
static bool keep_children_only(const struct event *event, struct perf_event_attr *attr)
{
	if (event || !attr->inherit || !(attr->sample_type & PERF_SAMPLE_READ))
		return false;
	attr->inherit = attr->inherit_thread = 0;
	return true;
}

/* What matters least comes first. */
static const struct fallback fallbacks[] = {
	{ EINVAL, include_guests },
	{ EINVAL, drop_branch_types },
	{ ANY_ERROR, lower_precision },
	{ EINVAL, keep_children_only },
};

/*
 * An errno does not say which bit was refused, so the combinations are tried in order, as an odometer counts: when a
 * row takes a step, the rows before it get back what they gave up. Nothing is lost that did not have to be.
 * `tried[i]` is the attr with the steps of row i and of all later rows, so `tried[0]` is the one to open.
 */
static bool next_attr(const struct event *event, int error, union attr tried[COUNT_OF(fallbacks)])
{
	for (size_t row = 0; row < COUNT_OF(fallbacks); row++) {
		if ((fallbacks[row].error != ANY_ERROR && fallbacks[row].error != error) ||
		    !fallbacks[row].relax(event, &tried[row].pe))
			continue;
		for (size_t earlier = 0; earlier < row; earlier++)
			tried[earlier] = tried[row];
		return true;
	}
	return false;
}

int fallbacks_open(struct member *member, attr_opener open, void *context)
{
	union attr tried[COUNT_OF(fallbacks)];
	int fd;

	for (size_t row = 0; row < COUNT_OF(fallbacks); row++)
		tried[row] = member->attr;
	do
		fd = open(&tried[0], context);
	while (fd < 0 && fd != -ESRCH && next_attr(member->event, -fd, tried));
	member->opened = tried[0];
	return fd;
}

static void note_left_out(const struct event *event, struct cpuset cpus, const struct cpuset *active,
			  const struct error *err, struct buf *left_out)
{
	cpuset_and(&cpus, active);
	buf_printf(left_out, "%s cpus=", event->name);
	cpuset_print(&cpus, left_out);
	buf_printf(left_out, " %s", err->text);
	buf_char(left_out, '\0');
}

/* x86 marks some of the cache events that a core lacks as invalid, and the others as absent. */
static bool core_lacks_event(const struct event_group *group)
{
	const struct member *member = group->refusal.member;

	if (group->refusal.what != REFUSED_EVENT || !member->event || member->event->kind != EVENT_CORE)
		return false;
	return group->refusal.error == -ENOENT ||
	       (group->refusal.error == -EINVAL && member->attr.pe.type == PERF_TYPE_HW_CACHE &&
		member == group->plan.members.items);
}

/* Adds the member's kind of core to `lacking`, unless that would leave the event on none of `wanted`. */
static bool leave_out_kind(const struct member *member, const struct cpuset *wanted, struct cpuset *lacking)
{
	const struct cpuset *kind = &member->event->encodings.items[member->variant].cpus;
	struct cpuset others = { 0 };

	vec_each(encoding, &member->event->encodings)
		cpuset_or(&others, &encoding->cpus);
	cpuset_and(&others, wanted);
	cpuset_minus(&others, lacking);
	cpuset_minus(&others, kind);
	if (!cpuset_count(&others))
		return false;
	cpuset_or(lacking, kind);
	return true;
}

static bool leave_out_on_cores(struct config *config, const struct cpuset *active, const struct event_group *refused,
			       const struct error *err, struct buf *left_out)
{
	const struct member *member = refused->refusal.member;
	struct cpuset wanted = *active, *lacking = &config->trigger.lacking;

	vec_each(entry, &config->entries) {
		if (entry->uid == member->uid) {
			cpuset_and(&wanted, &entry->cpus);
			lacking = &entry->lacking;
		}
	}
	if (!leave_out_kind(member, &wanted, lacking))
		return false;
	note_left_out(member->event, member->event->encodings.items[member->variant].cpus, &wanted, err, left_out);
	return true;
}

/* Many Intel CPUs refuse the LBR while PT is open, even on another CPU. */
static bool lbr_is_busy(const struct event_group *group)
{
	return group->refusal.error == -EBUSY && group->refusal.member->attr.pe.branch_sample_type;
}

/* Removes the default set's tracer from a CPU's list, or from every list. A filter names it, so then it stays. */
static bool leave_out_tracer(struct config *config, const struct cpuset *active, int cpu, const struct error *err,
			     struct buf *left_out)
{
	size_t before = config->entries.count;

	for (size_t i = before; i-- > 0;) {
		struct entry *entry = &config->entries.items[i];

		if (!entry->event->optional || config_filter_of(config, entry->event) ||
		    (cpu != ALL_CPUS && !cpuset_has(&entry->cpus, cpu)))
			continue;
		note_left_out(entry->event, entry->cpus, active, err, left_out);
		event_put(entry->event);
		vec_remove(&config->entries, i, 1);
	}
	return config->entries.count < before;
}

bool fallbacks_leave_out(struct config *config, const struct cpuset *active, const struct event_group *refused,
			 const struct error *err, struct buf *left_out)
{
	if (refused && core_lacks_event(refused))
		return leave_out_on_cores(config, active, refused, err, left_out);
	if (refused && (refused->plan.role == ROLE_TRACER || refused->plan.role == ROLE_SWITCHES))
		return leave_out_tracer(config, active, refused->plan.cpu, err, left_out);
	/* Whichever event found memory or descriptors short, there may be enough without the tracer. */
	if ((refused && lbr_is_busy(refused)) || err->code == ENOMEM || err->code == EMFILE)
		return leave_out_tracer(config, active, ALL_CPUS, err, left_out);
	return false;
}
