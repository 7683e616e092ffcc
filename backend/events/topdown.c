/* The events for the first level of the top-down method, which differ with the kind of core. */
#include "backend/events/resolve.h"
#include "machine.h"

#define MAX_MEMBERS 7

struct recipe {
	struct ingredient {
		const char *name;
		const char *terms; /* NULL if sysfs has the event by that name */
	} events[MAX_MEMBERS + 1];
	bool needs_group;
	bool (*suits_model)(void); /* for raw codes, whose meaning sysfs does not give */
};

static bool is_zen4_or_zen5(void)
{
	static const char amd[] = "cpu:type:x86,ven0002fam";
	const char *family_text, *model_text;
	uint64_t family, model;
	char alias[64] = "";

	/* The line goes on as in "0019mod0011", in hexadecimal. */
	file_line(machine_sysfs(), alias, sizeof(alias), "devices/system/cpu/modalias");
	family_text = alias + strlen(amd);
	model_text = family_text + strlen("0019mod");
	if (!has_prefix(alias, amd) || !parse_digits(family_text, 4, 16, &family) ||
	    !parse_digits(model_text, 4, 16, &model))
		return false;
	/* Zen 3 shares family 0x19, with the models 0x0N, 0x2N, 0x4N and 0x5N. */
	model >>= 4;
	return family == 0x1a || (family == 0x19 && model != 0 && model != 2 && model != 4 && model != 5);
}

/* Each PMU uses the first of these sets for which it has all the events. */
static const struct recipe recipes[] = {
	/* Intel's large cores from Ice Lake on read these four as shares of slots, which must lead them. */
	{ .events = { { .name = "slots" },
		      { .name = "topdown-retiring" },
		      { .name = "topdown-bad-spec" },
		      { .name = "topdown-fe-bound" },
		      { .name = "topdown-be-bound" } },
	  .needs_group = true },
	/* Intel's small cores from Tremont on count them as ordinary events. */
	{ .events = { { .name = "topdown-retiring" },
		      { .name = "topdown-bad-spec" },
		      { .name = "topdown-fe-bound" },
		      { .name = "topdown-be-bound" } } },
	/* Sandy Bridge to Cascade Lake, and Goldmont. */
	{ .events = { { .name = "topdown-total-slots" },
		      { .name = "topdown-slots-issued" },
		      { .name = "topdown-slots-retired" },
		      { .name = "topdown-fetch-bubbles" },
		      { .name = "topdown-recovery-bubbles" } } },
	/* Arm cores that count slots. Neoverse's formulas correct the stalls by the mispredicted branches. */
	{ .events = { { .name = "cpu_cycles" },
		      { .name = "stall_slot" },
		      { .name = "stall_slot_frontend" },
		      { .name = "stall_slot_backend" },
		      { .name = "op_spec" },
		      { .name = "op_retired" },
		      { .name = "br_mis_pred" } } },
	/* AMD, under the names that perf gives these codes. */
	{ .events = { { "ls_not_halted_cyc", "event=0x76" },
		      { "de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01" },
		      { "de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e" },
		      { "de_src_op_disp.all", "event=0xaa,umask=0x07" },
		      { "ex_ret_ops", "event=0xc1" } },
	  .suits_model = is_zen4_or_zen5 },
};

static const struct recipe *find_recipe(const char *pmu)
{
	for (const struct recipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++) {
		bool suits = !recipe->suits_model || recipe->suits_model();

		for (const struct ingredient *event = recipe->events; event->name && suits; event++)
			suits = event->terms || pmu_has_event(pmu, event->name);
		if (suits)
			return recipe;
	}
	return NULL;
}

/*
 * A group that needs more counters than there are is refused, as in many virtual machines. One that needs the NMI
 * watchdog's counter is accepted and never runs, so the trial takes a counter for the watchdog too.
 */
static bool fits_counters(const struct listed_event *members, size_t count)
{
	struct encoding watchdog = members[0].event->encodings.items[0];
	size_t wanted = count + (machine_sysctl("nmi_watchdog", 0) > 0), opened = 0;
	int fds[MAX_MEMBERS + 1], fd = 0;

	encoding_set_generic(&watchdog, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	while (opened < wanted && fd >= 0) {
		fd = encoding_try(opened < count ? members[opened].event->encodings.items : &watchdog, 0,
				  opened ? fds[0] : -1);
		fds[opened++] = fd;
	}
	while (opened)
		fd_close(&fds[--opened]);
	/* Any other failure will happen again when the events are really opened, and is explained then. */
	return fd != -EINVAL;
}

/* With several kinds of core the rows keep their PMU in their names, since the slots of each are different. */
static int add_recipe(const struct recipe *recipe, const char *pmu, bool qualified, int group, event_list *list,
		      struct error *err)
{
	size_t first = list->count;
	SCOPED_BUF(text);
	int result;

	for (const struct ingredient *event = recipe->events; event->name; event++) {
		buf_printf(&text, "%s/%s", pmu, event->terms ? event->terms : event->name);
		if (!qualified || event->terms)
			buf_printf(&text, ",name=%s", event->name);
		buf_str(&text, "/,");
	}
	result = text.failed ? error_oom(err) : event_list_parse(buf_text(&text), list, err);
	if (result)
		return result;
	/* Without a group, the events are multiplexed, and their values are estimates. */
	if (recipe->needs_group || fits_counters(list->items + first, list->count - first))
		for (size_t i = first; i < list->count; i++)
			list->items[i].group = group;
	return 0;
}

int event_list_topdown(event_list *list, struct error *err)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };
	int result = pmu_list_read(&pmus), groups = 0;

	if (result)
		return error_set(err, -result, "cannot list the PMUs: %s", strerror(-result));
	if (!pmu_core_kinds(&pmus))
		return error_at(err, "topdown", ENODEV, "the top-down method needs hardware counters: %s",
				core_pmu_absence());
	vec_each(pmu, &pmus) {
		const struct recipe *recipe = pmu->core ? find_recipe(pmu->name) : NULL;

		if (recipe && !result)
			result = add_recipe(recipe, pmu->name, pmu_core_kinds(&pmus) > 1, ++groups, list, err);
	}
	if (!groups)
		return error_at(err, "topdown", ENODEV,
				"this CPU has no events for the top-down method, or a hypervisor hides them. It needs "
				"Intel's topdown-* events, AMD's Zen 4 or Zen 5, or an Arm core with stall_slot");
	return result;
}
