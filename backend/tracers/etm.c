/* Arm CoreSight: the raw stream, and the registers that a decoder needs with it. */
#include "backend/machine/pmu.h"
#include "backend/tracers/tracer.h"
#include "machine.h"

#include <stdio.h>
#include <unistd.h>

#define INFO_VERSION 2
#define MAGIC_ETM3 0x3030303030303030
#define MAGIC_ETM4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define DEVARCH_ETE 0x5a13

/* The PMU's folder has a link cpuN for each CPU with a trace unit. */
static void find_trace_units(const char *pmu, struct cpuset *cpus)
{
	char link[128];

	*cpus = (struct cpuset){ 0 };
	for (int cpu = 0; cpu < machine_cpu_limit(); cpu++) {
		snprintf(link, sizeof(link), PMU_DEVICES "/%s/cpu%d", pmu, cpu);
		cpuset_put(cpus, cpu, !faccessat(machine_sysfs(), link, F_OK, 0));
	}
}

/* The CoreSight core registers the PMU whenever it is loaded, whatever hardware there is. */
static const char *etm_defect(const char *pmu)
{
	struct cpuset units;
	SCOPED_NAMES(sinks);

	find_trace_units(pmu, &units);
	if (!cpuset_count(&units))
		return "CoreSight is loaded, but no CPU has a trace unit: the firmware describes none, or the module "
		       "coresight-etm4x is not loaded";
	if (dir_list(machine_sysfs(), &sinks, PMU_DEVICES "/%s/sinks", pmu) != -ENOMEM && !sinks.count)
		return "CoreSight has trace units but no sink: the firmware describes none, or the module "
		       "coresight-tmc or coresight-trbe is not loaded";
	return NULL;
}

static void etm_defaults(struct encoding *encoding, struct perf_event_attr *attr)
{
	/* CPUs share a sink, so a decoder needs both to tell threads apart and to put CPUs in order. */
	struct format context = pmu_format(encoding->pmu, "contextid"), time = pmu_format(encoding->pmu, "timestamp");
	struct cpuset units;

	/* A CPU without a trace unit would fail the whole write when its ring is mapped. */
	find_trace_units(encoding->pmu, &units);
	if (cpuset_count(&units))
		cpuset_and(&encoding->cpus, &units);
	format_set(&context, encoding->config, 1);
	format_set(&time, encoding->config, 1);
	attr->sample_period = 1;
}

static uint64_t cpu_register(const char *pmu, int cpu, const char *name)
{
	char file[96];

	snprintf(file, sizeof(file), "cpu%d/%s", cpu, name);
	return pmu_number(pmu, file, 16);
}

/* ETMv3's ETMCR or ETMv4's TRCCONFIGR, as the driver derives it. The hardware fixes these bits, but not the attr's. */
static uint64_t config_register(const struct encoding *encoding, bool is_etm3)
{
	/* Where the kernel has contextid1 and contextid2, plain contextid is another name for one of them. */
	const char *context = pmu_format(encoding->pmu, "contextid1").mask ? "contextid1" : "contextid";
	const struct {
		const char *term;
		uint32_t etm3, etm4;
	} options[] = {
		{ "branch_broadcast", 1 << 8, 1 << 3 }, { "cycacc", 1 << 12, 1 << 4 },
		{ context, 1 << 14, 1 << 6 },           { "contextid2", 0, 1 << 7 | 1 << 15 },
		{ "timestamp", 1 << 28, 1 << 11 },      { "retstack", 1 << 29, 1 << 12 },
	};
	uint64_t value = 0;

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		struct format format = pmu_format(encoding->pmu, options[i].term);

		if (format_get(&format, encoding->config))
			value |= is_etm3 ? options[i].etm3 : options[i].etm4;
	}
	return value;
}

static void describe_cpu(const struct encoding *encoding, int cpu, struct buf *words)
{
	static const char *const etm3[] = { "mgmt/etmccer", "mgmt/etmidr", NULL };
	static const char *const etm4[] = { "trcidr/trcidr0",
					    "trcidr/trcidr1",
					    "trcidr/trcidr2",
					    "trcidr/trcidr8",
					    "mgmt/trcauthstatus",
					    "ts_source",
					    NULL };
	static const char *const ete[] = { "trcidr/trcidr0",     "trcidr/trcidr1",  "trcidr/trcidr2", "trcidr/trcidr8",
					   "mgmt/trcauthstatus", "mgmt/trcdevarch", "ts_source",      NULL };
	bool is_ete = (cpu_register(encoding->pmu, cpu, "mgmt/trcdevarch") & 0xffff) == DEVARCH_ETE;
	bool is_etm3 = cpu_register(encoding->pmu, cpu, "mgmt/etmidr");
	const char *const *registers = is_etm3 ? etm3 : is_ete ? ete : etm4;
	uint64_t count = 0;

	while (registers[count])
		count++;
	buf_u64(words, is_etm3 ? MAGIC_ETM3 : is_ete ? MAGIC_ETE : MAGIC_ETM4);
	buf_u64(words, (uint64_t)cpu);
	buf_u64(words, 2 + count);
	buf_u64(words, config_register(encoding, is_etm3));
	/* The trace id that older kernels fix; newer ones say theirs in AUX_OUTPUT_HW_ID records. */
	buf_u64(words, 0x10 + 2 * (uint64_t)cpu);
	for (; *registers; registers++)
		buf_u64(words, cpu_register(encoding->pmu, cpu, *registers));
}

static void etm_describe(const struct trace_setup *setup, struct buf *words)
{
	buf_u64(words, INFO_VERSION);
	buf_u64(words, (uint64_t)setup->encoding->type << 32 | (uint64_t)cpuset_count(&setup->cpus));
	buf_u64(words, setup->overwrite);
	cpuset_each(cpu, &setup->cpus)
		describe_cpu(setup->encoding, cpu, words);
}

static struct unwrapped etm_unwrap(const uint8_t *ring, size_t size, uint64_t head)
{
	(void)ring;
	return (struct unwrapped){ head >= size ? head % size : size, size, head % size, true };
}

static uint64_t etm_pmu_type(const uint64_t words[3], size_t word_count)
{
	(void)word_count;
	return words[1] >> 32;
}

const struct tracer tracer_etm = {
	.name = "cs_etm",
	.title = "Arm CoreSight",
	.file = "etm.bin",
	.architecture = "aarch64",
	.absence = "it needs the coresight modules and a trace sink that the firmware describes, and a virtual machine "
		   "does not get it",
	.auxtrace_type = 3,
	.address_filters = true,
	.defect = etm_defect,
	.defaults = etm_defaults,
	.describe = etm_describe,
	.pmu_type = etm_pmu_type,
	.unwrap = etm_unwrap,
};
