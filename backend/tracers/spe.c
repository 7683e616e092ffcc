/* The Arm Statistical Profiling Extension. */
#include "backend/machine/pmu.h"
#include "backend/tracers/tracer.h"

#include <inttypes.h>

#define FALLBACK_PERIOD 4096
#define MAX_PERIOD 0xffffff00

static void spe_defaults(struct encoding *encoding, struct perf_event_attr *attr)
{
	struct format timestamps = pmu_format(encoding->pmu, "ts_enable");

	(void)attr;
	format_set(&timestamps, encoding->config, 1);
	encoding->least_period = pmu_number(encoding->pmu, "caps/min_interval", 10);
	if (!encoding->least_period)
		encoding->least_period = FALLBACK_PERIOD;
}

/* The driver would change such a period silently, and every estimate made from it would be wrong. */
static int spe_check(struct encoding *encoding, struct perf_event_attr *attr, struct error *err)
{
	struct format physical = pmu_format(encoding->pmu, "pa_enable");

	if (attr->sample_period && (attr->sample_period < encoding->least_period || attr->sample_period > MAX_PERIOD))
		return error_at(err, "period", EINVAL, "%s takes a period from %" PRIu64 " (its min_interval) to %u",
				encoding->pmu, encoding->least_period, MAX_PERIOD);
	attr->sample_period &= ~(uint64_t)0xff;
	/* Only hints to readers about what the records hold. */
	attr->sample_type |= PERF_SAMPLE_DATA_SRC;
	if (format_get(&physical, encoding->config))
		attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
	return 0;
}

/* This is version 1 of the record, since perf up to 6.12 silently decodes nothing when given version 2. */
static void spe_describe(const struct trace_setup *setup, struct buf *words)
{
	buf_u64(words, setup->encoding->type);
	buf_u64(words, 1);
}

/* SPE has no sync packet to search for, but no record crosses the middle or the end of the ring. */
static struct unwrapped spe_unwrap(const uint8_t *ring, size_t size, uint64_t position)
{
	size_t head = position == size ? size : position % size, half = size / 2;

	if (head > half || !ring_has_wrapped(ring, size, head))
		return (struct unwrapped){ size, size, head, true };
	return (struct unwrapped){ head ? half : 0, size, head, true };
}

/* The second version of the record has a type for each CPU; this is the first CPU's. */
static uint64_t spe_pmu_type(const uint64_t words[3], size_t word_count)
{
	return word_count > 2 ? words[2] : words[0];
}

const struct tracer tracer_spe = {
	.name = "arm_spe",
	.title = "Arm Statistical Profiling Extension",
	.file = "spe.bin",
	.architecture = "aarch64",
	.absence = "it needs a CPU and firmware with SPE, the arm_spe_pmu module and kpti=off, and a virtual machine "
		   "does not get it",
	.auxtrace_type = 4,
	.defaults = spe_defaults,
	.check = spe_check,
	.describe = spe_describe,
	.pmu_type = spe_pmu_type,
	.unwrap = spe_unwrap,
};
