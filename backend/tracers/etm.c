/* Arm CoreSight: the raw stream, and the registers that a decoder needs with it. */
#include "backend/events/pmu.h"
#include "backend/tracers/tracer.h"

#include <stdio.h>

#define INFO_VERSION 2
#define MAGIC_ETM3 0x3030303030303030
#define MAGIC_ETM4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define DEVARCH_ETE 0x5a13

static void etm_defaults(struct encoding *encoding, struct perf_event_attr *attr)
{
	/* CPUs share a sink, so a decoder needs both to tell threads apart and to put CPUs in order. */
	struct format context = pmu_format(encoding->pmu, "contextid"), time = pmu_format(encoding->pmu, "timestamp");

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

/* TRCCONFIGR, as the driver derives it from the attr. */
static uint64_t config_register(uint64_t config)
{
	static const uint8_t moves[][2] = { { 8, 3 },   { 12, 4 },  { 14, 6 }, { 15, 7 },
					    { 15, 15 }, { 28, 11 }, { 29, 12 } };
	uint64_t value = 0;

	for (size_t i = 0; i < COUNT_OF(moves); i++)
		value |= (config >> moves[i][0] & 1) << moves[i][1];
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
	buf_u64(words, is_etm3 ? encoding->config[0] : config_register(encoding->config[0]));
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

const struct tracer tracer_etm = {
	.name = "cs_etm",
	.title = "Arm CoreSight",
	.file = "etm.bin",
	.architecture = "aarch64",
	.absence = "it needs the coresight modules and a trace sink that the firmware describes, and a virtual machine "
		   "does not get it",
	.auxtrace_type = 3,
	.address_filters = true,
	.defaults = etm_defaults,
	.describe = etm_describe,
	.unwrap = etm_unwrap,
};
