/* Names that libpfm4 knows. The library has global state and no locks, so every call is made under one. */
#include "backend/events/resolve.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <strings.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool library_ready(void)
{
	return pfm_initialize() == PFM_SUCCESS;
}

static bool pmu_info(int id, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return pfm_get_pmu_info((pfm_pmu_t)id, info) == PFM_SUCCESS;
}

static int encode(const char *name, int levels, struct perf_event_attr *attr, int *index)
{
	pfm_perf_encode_arg_t arg = { .attr = attr, .size = sizeof(arg) };
	int result;

	*attr = (struct perf_event_attr){ .size = sizeof(*attr) };
	result = pfm_get_os_event_encoding(name, levels, PFM_OS_PERF_EVENT_EXT, &arg);
	*index = arg.idx;
	return result;
}

static bool names_absent_pmu(const char *name)
{
	const char *end = strstr(name, "::");
	pfm_pmu_info_t info;

	for (int id = 0; end && id < PFM_PMU_MAX; id++)
		if (pmu_info(id, &info) && strlen(info.name) == (size_t)(end - name) &&
		    has_prefix_nocase(name, info.name))
			return !info.is_present;
	return false;
}

static int explain(const char *name, int code, struct error *err)
{
	if (code == PFM_ERR_NOMEM)
		return error_oom(err);
	if (code == PFM_ERR_NOTSUPP || names_absent_pmu(name))
		return error_at(err, name, ENODEV, "'%.100s' belongs to a PMU that this machine does not have", name);
	if (code == PFM_ERR_NOTFOUND)
		return -ENOENT;
	return error_at(err, name, EINVAL, "libpfm4 cannot encode '%.100s': %s", name, pfm_strerror(code));
}

/* Raw codes and Intel's architectural events are for every kind of core; a model's own event is not. */
static bool suits_every_core(int index)
{
	pfm_event_info_t info = { .size = sizeof(info) };

	return pfm_get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS &&
	       (info.pmu == PFM_PMU_PERF_EVENT_RAW || info.pmu == PFM_PMU_INTEL_X86_ARCH);
}

static bool has_unit_mask(int index, const char *name)
{
	pfm_event_attr_info_t mask = { .size = sizeof(mask) };

	for (int i = 0; pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS; i++)
		if (mask.type == PFM_ATTR_UMASK && !strcasecmp(mask.name, name))
			return true;
	return false;
}

/*
 * The library ignores case, so it would read perf's H as "hypervisor only", G as AMD's guest bit and I as "invert".
 * Failing here makes the caller cut the modifiers off the end and try again. A unit mask such as L2_LINES_IN:I stays
 * the library's, and so does an I that is followed by more of the library's own words.
 */
static int refuse_perfs_modifiers(const char *name, int index, struct error *err)
{
	char copy[MAX_NAME_BYTES];
	bool at_end = true;

	snprintf(copy, sizeof(copy), "%s", name);
	for (char *colon; (colon = strrchr(copy, ':')) && colon > copy && colon[-1] != ':'; *colon = '\0') {
		const char *part = colon + 1;
		bool ours = modifiers_valid(part) && !has_unit_mask(index, part);

		at_end &= ours;
		if (ours && strpbrk(part, at_end ? "GHI" : "GH"))
			return error_at(err, name, EINVAL, "the modifiers :%.32s must come last in '%.100s'", part,
					name);
	}
	return 0;
}

static int place(struct event *event, const struct perf_event_attr *attr, int index, const pmu_list *pmus,
		 struct error *err)
{
	const uint64_t config[4] = { attr->config, attr->config1, attr->config2 };

	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || suits_every_core(index))
		return event_add_generic(event, pmus, attr->type, config, err);
	event->kind = attr->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_CORE;
	vec_each(pmu, pmus) {
		if (pmu->type == attr->type) {
			event->kind = event_kind_of(pmu);
			return event_add_encoding(event, pmu, attr->type, config, err);
		}
	}
	/* No Arm PMU has the raw type. Each must be named, or an event for any CPU would count on the first alone. */
	if (attr->type == PERF_TYPE_RAW)
		return event_add_generic(event, pmus, attr->type, config, err);
	return event_add_encoding(event, NULL, attr->type, config, err);
}

int pfm_resolve(struct event *event, const char *name, const pmu_list *pmus, struct error *err)
{
	struct perf_event_attr attr, as_kernel;
	int index, result;

	GUARD(&lock);
	if (!library_ready())
		return -ENOENT;
	result = encode(name, PFM_PLM3, &attr, &index);
	if (result == PFM_SUCCESS)
		result = encode(name, PFM_PLM0, &as_kernel, &index);
	if (result != PFM_SUCCESS)
		return explain(name, result, err);
	/* The library sees tracepoints only through debugfs; we read them ourselves. */
	if (attr.type == PERF_TYPE_TRACEPOINT)
		return -ENOENT;
	if (refuse_perfs_modifiers(name, index, err))
		return error_result(err);
	result = place(event, &attr, index, pmus, err);
	/* If changing the default privilege level did not change the result, the name itself specifies a level. */
	event->names_levels = attr.exclude_user == as_kernel.exclude_user && event->kind != EVENT_PACKAGE;
	if (event->names_levels) {
		event->attr.exclude_user = attr.exclude_user;
		event->attr.exclude_kernel = attr.exclude_kernel;
		event->attr.exclude_hv = attr.exclude_hv;
	}
	if (event->kind == EVENT_CORE) {
		event->attr.exclude_guest = attr.exclude_guest;
		event->attr.exclude_host = attr.exclude_host;
		/* The library's words for G and H are mg and mh, and it excludes guests unless it sees the first. */
		event->names_guest = !attr.exclude_guest || strcasestr(name, ":mh");
	}
	event->attr.sample_period = attr.sample_period;
	event->attr.freq = attr.freq;
	event->attr.precise_ip = attr.precise_ip;
	event->attr.pinned = attr.pinned;
	event->attr.exclusive = attr.exclusive;
	return result;
}

bool pfm_find_generic(const char *name, uint32_t *type, uint64_t *config)
{
	struct perf_event_attr attr;
	int index;

	GUARD(&lock);
	if (strpbrk(name, ":.") || !library_ready() || encode(name, PFM_PLM3, &attr, &index) != PFM_SUCCESS)
		return false;
	*type = attr.type;
	*config = attr.config;
	return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
}

const char *pfm_model_absence(void)
{
	pfm_pmu_info_t pmu;

	GUARD(&lock);
	for (int id = 0; id < PFM_PMU_MAX && library_ready(); id++)
		if (pmu_info(id, &pmu) && pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE &&
		    id != PFM_PMU_INTEL_X86_ARCH)
			return NULL;
	return "the installed libpfm4 has no table for this CPU, so give its own events by their codes, as "
	       "cpu/event=0xc0,umask=0x0/ on x86 or cpu/event=0x8/ on Arm";
}

static void visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *event, event_visitor visit, void *context)
{
	/* Uncore PMUs share names, so theirs need the prefix. */
	const char *prefix = pmu->type == PFM_PMU_TYPE_UNCORE ? pmu->name : "", *colons = *prefix ? "::" : "";
	char name[256], description[1024];
	pfm_event_info_t masked = *event;

	snprintf(name, sizeof(name), "%s%s%s", prefix, colons, event->name);
	visit(context, name, pmu->name, event->desc);
	/* An alias of an event has that event's unit masks. */
	snprintf(name, sizeof(name), "%s::%s", pmu->name, event->equiv ? event->equiv : "");
	if (event->equiv && !strchr(event->equiv, ':'))
		pfm_get_event_info(pfm_find_event(name), PFM_OS_NONE, &masked);
	for (int i = 0; i < masked.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(masked.idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		snprintf(name, sizeof(name), "%s%s%s:%s", prefix, colons, event->name, mask.name);
		snprintf(description, sizeof(description), "%s: %s", event->desc, mask.desc);
		visit(context, name, pmu->name, description);
	}
}

void pfm_visit(event_visitor visit, void *context)
{
	pfm_pmu_info_t pmu;

	GUARD(&lock);
	for (int id = 0; id < PFM_PMU_MAX && library_ready(); id++) {
		if (!pmu_info(id, &pmu) || !pmu.is_present || id == PFM_PMU_PERF_EVENT_RAW)
			continue;
		for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
			pfm_event_info_t event = { .size = sizeof(event) };

			if (pfm_get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
			    strcmp(event.desc, "tracepoint") != 0)
				visit_event(&pmu, &event, visit, context);
		}
	}
}

void pfm_describe_cores(struct buf *out)
{
	pfm_pmu_info_t pmu;

	GUARD(&lock);
	for (int id = 0; id < PFM_PMU_MAX && library_ready(); id++)
		if (pmu_info(id, &pmu) && pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE)
			buf_printf(out, "libpfm4_table %s events=%d counters=%d fixed_counters=%d\n", pmu.name,
				   pmu.nevents, pmu.num_cntrs, pmu.num_fixed_cntrs);
}
