/* Intel Processor Trace. */
#include "backend/machine/pmu.h"
#include "backend/tracers/tracer.h"
#include "machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

/* The format files exist whatever the CPU can do, and the kernel's only answer to the rest is EINVAL. */
static const struct requirement {
	const char *term, *feature;
	const char *values; /* a cap with a bit for each value allowed */
} requirements[] = {
	{ "cyc", "caps/psb_cyc", NULL },
	{ "pwr_evt", "caps/power_event_trace", NULL },
	{ "ptw", "caps/ptwrite", NULL },
	{ "fup_on_ptw", "caps/ptwrite", NULL },
	{ "mtc", "caps/mtc", NULL },
	{ "event", "caps/event_trace", NULL },
	{ "notnt", "caps/tnt_disable", NULL },
	{ "mtc_period", "caps/mtc", "caps/mtc_periods" },
	{ "cyc_thresh", "caps/psb_cyc", "caps/cycle_thresholds" },
	{ "psb_period", "caps/psb_cyc", "caps/psb_periods" },
};

static uint64_t cap(const struct encoding *encoding, const char *file)
{
	return pmu_number(encoding->pmu, file, 16);
}

static void set_term(struct encoding *encoding, const char *term, uint64_t value)
{
	struct format format = pmu_format(encoding->pmu, term);

	format_set(&format, encoding->config, value);
}

static uint64_t get_term(const struct encoding *encoding, const char *term)
{
	struct format format = pmu_format(encoding->pmu, term);

	return format_get(&format, encoding->config);
}

/* The highest allowed value up to 3, else the lowest. */
static uint64_t pick_period(uint64_t allowed)
{
	return (uint64_t)(allowed & 15 ? 63 - __builtin_clzll(allowed & 15) : __builtin_ctzll(allowed));
}

static void pt_defaults(struct encoding *encoding, struct perf_event_attr *attr)
{
	uint64_t mtc_periods = cap(encoding, "caps/mtc_periods"), psb_periods = cap(encoding, "caps/psb_periods");
	int64_t host_guest_mode = 0;

	set_term(encoding, "tsc", 1);
	if (cap(encoding, "caps/mtc") && mtc_periods) {
		set_term(encoding, "mtc", 1);
		set_term(encoding, "mtc_period", pick_period(mtc_periods));
		if (cap(encoding, "caps/psb_cyc") && psb_periods)
			set_term(encoding, "psb_period", pick_period(psb_periods));
	}
	if (pmu_format(encoding->pmu, "pt").mask && pmu_format(encoding->pmu, "branch").mask) {
		set_term(encoding, "pt", 1);
		set_term(encoding, "branch", 1);
	}
	file_number(machine_sysfs(), 10, &host_guest_mode, "module/kvm_intel/parameters/pt_mode");
	attr->exclude_guest = host_guest_mode == 1;
	attr->sample_period = 1;
}

static int check_term(const struct encoding *encoding, const struct requirement *needs, struct error *err)
{
	uint64_t value = get_term(encoding, needs->term), allowed = needs->values ? cap(encoding, needs->values) : 3;
	const char *separator = " ";

	if (!cap(encoding, needs->feature))
		allowed = 0;
	/* Zero is always allowed, except as the period of MTC packets that are turned on. */
	if (strcmp(needs->term, "mtc_period") != 0 || !get_term(encoding, "mtc"))
		allowed |= 1;
	if (value < 64 && allowed >> value & 1)
		return 0;
	error_format(err, ENODEV, "this CPU's Intel PT lacks %s=%" PRIu64 " (see %s); it supports", needs->term, value,
		     needs->values ? needs->values : needs->feature);
	error_blame(err, needs->term);
	for (; allowed; allowed &= allowed - 1, separator = ",")
		error_append(err, "%s%d", separator, __builtin_ctzll(allowed));
	return -ENODEV;
}

static int pt_check(struct encoding *encoding, struct perf_event_attr *attr, struct error *err)
{
	(void)attr;
	for (size_t i = 0; i < COUNT_OF(requirements); i++)
		if (check_term(encoding, &requirements[i], err))
			return error_result(err);
	if (get_term(encoding, "fup_on_ptw") && !get_term(encoding, "ptw"))
		return error_at(err, "fup_on_ptw", EINVAL, "fup_on_ptw needs ptw=1");
	if (get_term(encoding, "branch") && !get_term(encoding, "pt"))
		return error_at(err, "pt", EINVAL, "branch=1 needs pt=1");
	return 0;
}

static void read_ctc_ratio(const char *pmu, uint64_t *numerator, uint64_t *denominator)
{
	char line[64], *rest;

	if (!pmu_line(pmu, "tsc_art_ratio", line, sizeof(line))) {
		*numerator = strtoull(line, &rest, 10);
		*denominator = *rest ? strtoull(rest + 1, NULL, 10) : 0;
		return;
	}
#if defined(__x86_64__) || defined(__i386__)
	unsigned eax = 0, ebx = 0, ecx, edx;

	__get_cpuid(0x15, &eax, &ebx, &ecx, &edx);
	*numerator = ebx;
	*denominator = eax;
#endif
}

static void pt_describe(const struct trace_setup *setup, struct buf *out)
{
	const char *pmu = setup->encoding->pmu;
	size_t filter_length = setup->filter ? strlen(setup->filter) : 0;
	uint64_t words[PT_INFO_WORDS] = {
		[PT_INFO_PMU_TYPE] = setup->encoding->type,
		[PT_INFO_TIME_SHIFT] = setup->conv.shift,
		[PT_INFO_TIME_MULT] = setup->conv.mult,
		[PT_INFO_TIME_ZERO] = setup->conv.zero,
		[PT_INFO_TIME_VALID] = setup->conv.valid,
		[PT_INFO_TSC_MASK] = pmu_format(pmu, "tsc").mask,
		[PT_INFO_NORETCOMP_MASK] = pmu_format(pmu, "noretcomp").mask,
		/*
		 * Without timestamps perf cannot place a context switch in the trace, and does better with the target's
		 * own tid.
		 */
		[PT_INFO_SWITCH_SOURCE] = setup->cpu_wide     ? 3
					  : setup->conv.valid ? 2
							      : 0,
		/* To perf, snapshot mode only means that pieces of trace may overlap. Ours never do. */
		[PT_INFO_SNAPSHOT] = 0,
		[PT_INFO_PER_CPU] = 1,
		[PT_INFO_MTC_MASK] = pmu_format(pmu, "mtc").mask,
		[PT_INFO_MTC_PERIOD_MASK] = pmu_format(pmu, "mtc_period").mask,
		[PT_INFO_CYC_MASK] = pmu_format(pmu, "cyc").mask,
		[PT_INFO_NONTURBO_RATIO] = pmu_number(pmu, "max_nonturbo_ratio", 10),
		[PT_INFO_FILTER_LENGTH] = filter_length,
	};

	read_ctc_ratio(pmu, &words[PT_INFO_CTC_NUMERATOR], &words[PT_INFO_CTC_DENOMINATOR]);
	buf_add(out, words, sizeof(words));
	if (filter_length) {
		buf_str(out, setup->filter);
		buf_fill(out, 0, 8 - filter_length % 8);
	}
	buf_u64(out, cap(setup->encoding, "caps/event_trace"));
}

static const uint8_t *pt_find_sync(const uint8_t *bytes, size_t size)
{
	static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
	const uint8_t *found = memmem(bytes, size, psb, 16);

	/*
	 * A PSB is one pair of bytes repeated. The previous packet may end in that pair too, so take the last 16 bytes
	 * of the run.
	 */
	while (found && found + 18 <= bytes + size && !memcmp(found + 16, psb, 2))
		found += 2;
	return found;
}

static struct unwrapped pt_unwrap(const uint8_t *ring, size_t size, uint64_t head)
{
	bool wrapped = ring_has_wrapped(ring, size, head % size);

	return (struct unwrapped){ wrapped ? head % size : size, size, head % size, !wrapped };
}

const struct tracer tracer_pt = {
	.name = "intel_pt",
	.title = "Intel Processor Trace",
	.file = "pt.bin",
	.architecture = "86",
	.absence = "it needs an Intel CPU from Broadwell on, and the hypervisor of a virtual machine usually hides it",
	.auxtrace_type = 1,
	.describes_clock = true,
	.address_filters = true,
	.defaults = pt_defaults,
	.check = pt_check,
	.describe = pt_describe,
	.find_sync = pt_find_sync,
	.unwrap = pt_unwrap,
};
