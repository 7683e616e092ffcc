#include "backend/tracers/tracer.h"

#include "backend/machine/pmu.h"
#include "machine.h"

#define WRAP_WINDOW (8 * KIB)

const struct tracer *const tracers[] = { &tracer_pt, &tracer_spe, &tracer_etm, &tracer_bts, NULL };

const struct tracer *tracer_of_pmu(const char *pmu)
{
	for (const struct tracer *const *tracer = tracers; *tracer; tracer++)
		if (pmu_answers_to(pmu, (*tracer)->name))
			return *tracer;
	return NULL;
}

const struct tracer *tracer_of_file(const char *file)
{
	const struct tracer *const *tracer = tracers;

	while (*tracer && strcmp((*tracer)->file, file) != 0)
		tracer++;
	return *tracer;
}

const struct tracer *tracer_of_auxtrace_type(uint32_t type)
{
	for (const struct tracer *const *tracer = tracers; *tracer; tracer++)
		if ((*tracer)->auxtrace_type == type)
			return *tracer;
	return NULL;
}

void tracer_cpus(const struct tracer *tracer, struct cpuset *cpus)
{
	pmu_list pmus SCOPED(pmu_list_fini) = { 0 };

	*cpus = (struct cpuset){ 0 };
	pmu_list_read(&pmus);
	vec_each(pmu, &pmus)
		if (tracer_of_pmu(pmu->name) == tracer)
			cpuset_or(cpus, &pmu->cpus);
}

const char *tracer_defect(const struct tracer *tracer, const char *pmu)
{
	return tracer->defect ? tracer->defect(pmu) : NULL;
}

const struct tracer *tracer_preferred(void)
{
	struct cpuset cpus;

	/* BTS slows a CPU many times over, so it has to be asked for by name. */
	for (const struct tracer *const *tracer = tracers; *tracer != &tracer_bts; tracer++) {
		tracer_cpus(*tracer, &cpus);
		if (cpuset_count(&cpus) && !tracer_defect(*tracer, (*tracer)->name))
			return *tracer;
	}
	return NULL;
}

const char *tracer_absence(const struct tracer *tracer)
{
	if (strstr(machine_identity()->arch, tracer->architecture))
		return tracer->absence;
	return strcmp(tracer->architecture, "86")
		       ? "it exists only on Arm CPUs, and is hidden from most virtual machines"
		       : "it exists only on Intel CPUs, and is hidden from most virtual machines";
}

static bool any_set(const uint8_t *bytes, size_t size)
{
	return size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

bool ring_has_wrapped(const uint8_t *ring, size_t size, size_t head)
{
	size_t window = min_u64(size - head, WRAP_WINDOW);

	return any_set(ring + head, window) || any_set(ring + size - window, window);
}

uint64_t time_conv_ns(const struct time_conv *conv, uint64_t ticks)
{
	unsigned shift = conv->shift & 63;

	if (conv->is_short)
		ticks = conv->cycles + ((ticks - conv->cycles) & conv->mask);
	return conv->zero + (ticks >> shift) * conv->mult +
	       ((ticks & (((uint64_t)1 << shift) - 1)) * conv->mult >> shift);
}
