/*
 * A ratio's events are matched up on each CPU, and only then are the CPUs added. So a CPU that lacks one of the events,
 * or never had a counter for it, adds to neither side, and each kind of core uses its own top-down formula.
 */
#include "backend/instance/ratios.h"

#include "backend/events/slots.h"

#include <strings.h>

#define MAX_INPUTS 7
#define MAX_KEYS 4

#define CLOCK_NAMES "task-clock cpu-clock"
#define CYCLES_NAMES "cycles cpu-cycles cpu_cycles"

/* One CPU's counts of a formula's events, in the formula's order. */
struct inputs {
	double values[MAX_INPUTS];
	const struct reading *first;
};

/* Each key's value is its part over the whole. */
struct fraction {
	double parts[MAX_KEYS], whole;
	bool has_events;
	const struct event *model; /* the first event used, whose privilege levels the other CPUs must share */
};

struct formula {
	const char *events[MAX_INPUTS + 1]; /* for each event, the names that it may have */
	void (*add)(const struct inputs *in, struct fraction *sum);
};

enum { RETIRING, BAD_SPECULATION, FRONTEND, BACKEND };

static void add_quotient(const struct inputs *in, struct fraction *sum)
{
	sum->parts[0] += in->values[0];
	sum->whole += in->values[1];
}

/* The CPUs run side by side, so their shares of the elapsed time add up. */
static void add_utilisation(const struct inputs *in, struct fraction *sum)
{
	if (!in->first->elapsed_ns)
		return;
	sum->parts[0] += in->values[0] / (double)in->first->elapsed_ns;
	sum->whole = 1;
}

static void add_slots(struct fraction *sum, double slots, double retiring, double bad, double frontend, double backend)
{
	sum->whole += slots;
	sum->parts[RETIRING] += retiring;
	sum->parts[BAD_SPECULATION] += bad;
	sum->parts[FRONTEND] += frontend;
	sum->parts[BACKEND] += backend;
}

static void add_intel_shares(const struct inputs *in, struct fraction *sum)
{
	const double *v = in->values;

	add_slots(sum, v[0] + v[1] + v[2] + v[3], v[0], v[1], v[2], v[3]);
}

static void add_intel_bubbles(const struct inputs *in, struct fraction *sum)
{
	double slots = in->values[0], issued = in->values[1], retired = in->values[2], fetch = in->values[3];
	double bad = issued - retired + in->values[4];

	add_slots(sum, slots, retired, bad, fetch, slots - retired - bad - fetch);
}

static void add_amd_slots(const struct inputs *in, struct fraction *sum)
{
	double cycles = in->values[0], retired = in->values[1], dispatched = in->values[2];

	add_slots(sum, cycles * amd_slots_per_cycle(), retired, dispatched - retired, in->values[3], in->values[4]);
}

static void add_arm_slots(const struct inputs *in, struct fraction *sum)
{
	struct arm_slots core = arm_slots_of(in->first->event->encodings.items, in->first->cpu);
	double cycles = in->values[0], slots = cycles * core.per_cycle, excess = core.stalls_too_high ? cycles : 0;
	double busy = slots - (in->values[1] - excess), speculated = in->values[4];
	double retiring = speculated > 0 ? busy * in->values[5] / speculated : 0;
	double frontend_refill = in->values[6] * core.per_cycle * core.frontend_refill_cycles;
	double backend_refill = in->values[6] * core.per_cycle * core.backend_refill_cycles;

	if (core.per_cycle)
		add_slots(sum, slots, retiring, busy - retiring + frontend_refill + backend_refill,
			  in->values[2] - excess - frontend_refill, in->values[3] - backend_refill);
}

static const struct ratio {
	const char *keys[MAX_KEYS + 1];
	bool percent;
	struct formula formulas[5];
} ratios[] = {
	{ { "cpus_utilised" }, false, { { { CLOCK_NAMES }, add_utilisation } } },
	{ { "ghz" }, false, { { { CYCLES_NAMES, CLOCK_NAMES }, add_quotient } } },
	{ { "ipc" }, false, { { { "instructions inst_retired", CYCLES_NAMES }, add_quotient } } },
	{ { "branch_miss_percent" },
	  true,
	  { { { "branch-misses", "branches branch-instructions" }, add_quotient },
	    { { "br_mis_pred_retired", "br_retired" }, add_quotient } } },
	{ { "cache_miss_percent" }, true, { { { "cache-misses", "cache-references" }, add_quotient } } },
	{ { "retiring_percent", "bad_speculation_percent", "frontend_bound_percent", "backend_bound_percent" },
	  true,
	  { { { "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound" }, add_intel_shares },
	    { { "topdown-total-slots", "topdown-slots-issued", "topdown-slots-retired", "topdown-fetch-bubbles",
		"topdown-recovery-bubbles" },
	      add_intel_bubbles },
	    { { "ls_not_halted_cyc", "ex_ret_ops", "de_src_op_disp.all", "de_no_dispatch_per_slot.no_ops_from_frontend",
		"de_no_dispatch_per_slot.backend_stalls" },
	      add_amd_slots },
	    { { "cpu_cycles", "stall_slot", "stall_slot_frontend", "stall_slot_backend", "op_spec", "op_retired",
		"br_mis_pred" },
	      add_arm_slots } } },
};

/* Whether the text, up to its modifiers or terms, is one of the names. */
static bool is_among(const char *text, const char *names)
{
	size_t length = strcspn(text, ":/,");

	for (size_t size; *names; names += size + (names[size] == ' ')) {
		size = strcspn(names, " ");
		if (size == length && !strncasecmp(text, names, length))
			return true;
	}
	return false;
}

/* The name may stand first as in cycles:u, after a PMU as in cpu_core/cycles/, or in the name= of a raw code. */
static bool is_called(const struct event *event, const char *names)
{
	static const char *const generic[] = { "cycles",       "instructions", "cache-references",
					       "cache-misses", "branches",     "branch-misses" };
	const struct encoding *encoding = event->encodings.items;
	const char *terms = strchr(event->text, '/');

	/* With cmask, an event counts the cycles in which it passed a threshold, which is another quantity. */
	if (!event->encodings.count || (event->kind != EVENT_CORE && event->kind != EVENT_SOFTWARE) ||
	    strcasestr(event->text, "cmask=") || strcasestr(event->text, ":c="))
		return false;
	if (encoding->type == PERF_TYPE_HARDWARE)
		return (uint32_t)encoding->config[0] < COUNT_OF(generic) &&
		       is_among(generic[(uint32_t)encoding->config[0]], names);
	return is_among(event->text, names) || (terms && is_among(terms + 1, names)) || is_among(event->name, names);
}

/* The clocks count all levels, whatever they are asked for. */
static bool same_levels(const struct event *a, const struct event *b)
{
	return a->kind == EVENT_SOFTWARE || b->kind == EVENT_SOFTWARE ||
	       (a->attr.exclude_user == b->attr.exclude_user && a->attr.exclude_kernel == b->attr.exclude_kernel);
}

static struct cpuset cpus_of(const struct event *event)
{
	struct cpuset cpus = { 0 }, known;

	vec_each(encoding, &event->encodings)
		cpuset_or(&cpus, &encoding->cpus);
	machine_known_cpus(&known);
	cpuset_and(&cpus, &known);
	return cpus;
}

/* With `cpus any` all kinds of core share one list of readings, so only the events tell them apart. */
static bool same_cores(const struct reading *a, const struct reading *b)
{
	struct cpuset left, right;

	if (a->cpu != ALL_CPUS)
		return true;
	left = cpus_of(a->event);
	right = cpus_of(b->event);
	return cpuset_equal(&left, &right);
}

/* A member of the same group is best, since it had a counter at the very same moments. */
static const struct reading *find_partner(const struct reading *begin, const struct reading *end,
					  const struct reading *first, const char *names)
{
	const struct reading *found = NULL;

	for (const struct reading *each = begin; each < end; each++)
		if (each->present && (!found || (found->group != first->group && each->group == first->group)) &&
		    is_called(each->event, names) && same_levels(each->event, first->event) && same_cores(each, first))
			found = each;
	return found;
}

/*
 * An event that was added later has counted for less time, so the others are scaled down to that time. Events that
 * were started together differ only by the moments between their system calls, and are left as they are.
 */
static double value_over(const struct reading *reading, uint64_t shortest_ns)
{
	double value = (double)reading->scaled * reading->event->scale;

	if (reading->elapsed_ns - shortest_ns <= reading->elapsed_ns / 20 + 50 * NS_PER_MS)
		return value;
	return value * (double)shortest_ns / (double)reading->elapsed_ns;
}

/* False if the CPU lacks an event of the formula to go with `first`. */
static bool add_match(const struct formula *formula, const struct reading *begin, const struct reading *end,
		      const struct reading *first, struct fraction *sum)
{
	const struct reading *used[MAX_INPUTS] = { first };
	struct inputs in = { .first = first };
	uint64_t shortest_ns = first->elapsed_ns;
	bool counted = first->counted;
	size_t count = 1;

	for (; formula->events[count]; count++) {
		used[count] = find_partner(begin, end, first, formula->events[count]);
		if (!used[count])
			return false;
		counted &= used[count]->counted;
		shortest_ns = min_u64(shortest_ns, used[count]->elapsed_ns);
	}
	sum->has_events = true;
	sum->model = first->event;
	for (size_t i = 0; i < count; i++)
		in.values[i] = value_over(used[i], shortest_ns);
	/* A clock that never ran is a true 0: the target slept, or was on other CPUs. */
	if (counted || formula->add == add_utilisation)
		formula->add(&in, sum);
	return true;
}

/* Each kind of core is added once, by the first events of the list that suit a formula. */
static void add_cpu(const struct ratio *ratio, const struct reading *begin, const struct reading *end,
		    struct fraction *sum)
{
	struct cpuset done = { 0 };

	for (const struct reading *first = begin; first < end; first++) {
		for (const struct formula *formula = ratio->formulas; formula->add; formula++) {
			struct cpuset cpus, again;

			if (!first->present || !is_called(first->event, formula->events[0]) ||
			    (sum->model && !same_levels(sum->model, first->event)))
				continue;
			again = cpus = cpus_of(first->event);
			cpuset_and(&again, &done);
			if (!cpuset_count(&again) && add_match(formula, begin, end, first, sum))
				cpuset_or(&done, &cpus);
		}
	}
}

static void print_ratio(const struct ratio *ratio, const struct fraction *sum, struct buf *out)
{
	for (size_t i = 0; sum->has_events && ratio->keys[i]; i++) {
		double value = sum->whole > 0 ? sum->parts[i] / sum->whole : 0;

		/* Estimates from multiplexed events can put a share a little outside its range. */
		if (ratio->percent)
			value = value < 0 ? 0 : value > 1 ? 100 : 100 * value;
		if (sum->whole > 0)
			buf_printf(out, "%s %.*f\n", ratio->keys[i], ratio->percent ? 2 : 3, value);
		else
			buf_printf(out, "%s -\n", ratio->keys[i]);
	}
}

void ratios_print(const reading_list *readings, struct buf *out)
{
	for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
		struct fraction sum = { 0 };

		for (size_t begin = 0, end = 0; begin < readings->count; begin = end) {
			while (end < readings->count && readings->items[end].cpu == readings->items[begin].cpu)
				end++;
			add_cpu(ratio, readings->items + begin, readings->items + end, &sum);
		}
		print_ratio(ratio, &sum, out);
	}
}
