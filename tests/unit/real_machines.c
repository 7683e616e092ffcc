/* Today's machines. The files and the answers follow arch/x86/events, drivers/perf and drivers/hwtracing in Linux. */
#include "tests/unit/machines.h"

#include <fcntl.h>

#define INTEL_FORMATS                                                                                                  \
	"format/event=config:0-7 format/umask=config:8-15 format/edge=config:18 format/pc=config:19 "                  \
	"format/inv=config:23 format/cmask=config:24-31 format/offcore_rsp=config1:0-63 format/ldlat=config1:0-15 "
#define INTEL_EVENTS                                                                                                   \
	"events/cpu-cycles=event=0x3c events/instructions=event=0xc0 events/branch-instructions=event=0xc4 "           \
	"events/branch-misses=event=0xc5 events/cache-references=event=0x2e,umask=0x4f "                               \
	"events/cache-misses=event=0x2e,umask=0x41 events/ref-cycles=event=0x00,umask=0x03 "                           \
	"caps/branches=32 caps/max_precise=3 "
#define GOLDEN_COVE                                                                                                    \
	INTEL_FORMATS INTEL_EVENTS                                                                                     \
		"format/frontend=config1:0-23 events/mem-loads=event=0xcd,umask=0x1,ldlat=3 "                          \
		"events/mem-stores=event=0xcd,umask=0x2 events/mem-loads-aux=event=0x03,umask=0x82 "                   \
		"events/slots=event=0x00,umask=0x4 events/topdown-retiring=event=0x00,umask=0x80 "                     \
		"events/topdown-bad-spec=event=0x00,umask=0x81 events/topdown-fe-bound=event=0x00,umask=0x82 "         \
		"events/topdown-be-bound=event=0x00,umask=0x83 events/topdown-heavy-ops=event=0x00,umask=0x84 "
#define ARM_CORE                                                                                                       \
	"format/event=config:0-15 format/long=config1:0 format/rdpmc=config1:1 events/inst_retired=event=0x0008 "      \
	"events/br_mis_pred=event=0x0010 events/cpu_cycles=event=0x0011 events/bus_access=event=0x0019 "               \
	"events/br_retired=event=0x0021 events/stall_frontend=event=0x0023 events/stall_backend=event=0x0024 "         \
	"events/l3d_cache_refill=event=0x002a "
/* Linux 6.1 maps this generic event to PC_WRITE_RETIRED, which Arm's large cores lack. */
#define NO_BRANCHES (1 << PERF_COUNT_HW_BRANCH_INSTRUCTIONS)

int real_perf_open(union attr *attr, int pid, int cpu, int group_fd, unsigned long flags) __asm__("__real_perf_open");
int model_perf_open(union attr *attr, int pid, int cpu, int group_fd, unsigned long flags) __asm__("__wrap_perf_open");

static struct core_model cores[2];
static size_t core_count;

struct core_model *core_model(const char *name)
{
	for (size_t i = 0; i < core_count; i++)
		if (!strcmp(cores[i].name, name))
			return &cores[i];
	fail_at(__FILE__, __LINE__, "this machine has no %s", name);
}

/* As perf_init_event() chooses: by the type, or for a plain generic event, the first PMU that takes the CPU. */
static const struct core_model *find_core(const struct perf_event_attr *attr, int cpu)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint64_t type = generic ? attr->config >> 32 : attr->type;

	for (const struct core_model *core = cores; core < cores + core_count; core++) {
		bool has_cpu = cpu < 0 || (cpu >= core->first_cpu && cpu <= core->last_cpu);

		if (has_cpu && (type ? type == core->type && (!generic || core->extended_type)
				     : core->type == PERF_TYPE_RAW || !core->extended_type))
			return core;
	}
	return NULL;
}

int model_perf_open(union attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	static int members; /* of the group that is being opened */
	const struct core_model *core = find_core(&attr->pe, cpu);

	if (!core_count || attr->pe.type == PERF_TYPE_SOFTWARE)
		return real_perf_open(attr, pid, cpu, group_fd, flags);
	if (!core || (attr->pe.type == PERF_TYPE_HARDWARE && core->lacks >> (attr->pe.config & 63) & 1))
		return -ENOENT;
	if (attr->pe.sample_period && core->no_interrupt)
		return -EOPNOTSUPP;
	members = group_fd < 0 ? 1 : members + 1;
	return members > core->counters ? -EINVAL : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void add_core(struct core_model core, const char *files)
{
	cores[core_count++] = core;
	add_pmu(core.name, text("type=%u %s", core.type, files));
	if (strcmp(core.name, "cpu") != 0)
		add_pmu(core.name, text("cpus=%d-%d", core.first_cpu, core.last_cpu));
}

static void x86_machine(const char *online, const char *model)
{
	const char *alias = text("cpu:type:x86,%s:feature:,0000,0001,0002,0003,0004,0005,0006,0007,0008\n", model);

	machine_with_cpus(online);
	scratch_file("devices/system/cpu/modalias", alias, strlen(alias));
	add_pmu("msr", "type=13 format/event=config:0-63 events/tsc=event=0x00");
}

void skylake(void)
{
	x86_machine("0-3", "ven0000fam0006mod0055");
	add_core((struct core_model){ .name = "cpu", .type = 4, .last_cpu = 3, .counters = 5 },
		 INTEL_FORMATS INTEL_EVENTS
		 "format/any=config:21 format/frontend=config1:0-23 caps/pmu_name=skylake "
		 "events/topdown-total-slots=event=0x3c,umask=0x0,any=1 events/topdown-total-slots.scale=2 "
		 "events/topdown-slots-issued=event=0xe,umask=0x1 events/topdown-slots-retired=event=0xc2,umask=0x2 "
		 "events/topdown-fetch-bubbles=event=0x9c,umask=0x1 events/topdown-recovery-bubbles.scale=2 "
		 "events/topdown-recovery-bubbles=event=0xd,umask=0x3,cmask=1,any=1");
	add_intel_tracers();
}

void sapphire_rapids(void)
{
	x86_machine("0-3", "ven0000fam0006mod008F");
	add_core((struct core_model){ .name = "cpu", .type = 4, .last_cpu = 3, .counters = 12 },
		 GOLDEN_COVE "format/in_tx=config:32 format/in_tx_cp=config:33 caps/pmu_name=sapphire_rapids");
	add_intel_tracers();
}

void raptor_lake(void)
{
	x86_machine("0-7", "ven0000fam0006mod00B7");
	add_core((struct core_model){ "cpu_core", 4, 0, 3, .counters = 12, .extended_type = true },
		 GOLDEN_COVE "caps/pmu_name=alderlake_hybrid");
	add_core((struct core_model){ "cpu_atom", 10, 4, 7, .counters = 9, .extended_type = true },
		 INTEL_FORMATS INTEL_EVENTS
		 "caps/pmu_name=alderlake_hybrid events/mem-loads=event=0xd0,umask=0x5,ldlat=3 "
		 "events/mem-stores=event=0xd0,umask=0x6 events/topdown-retiring=event=0xc2,umask=0x0 "
		 "events/topdown-bad-spec=event=0x73,umask=0x0 events/topdown-fe-bound=event=0x71,umask=0x0 "
		 "events/topdown-be-bound=event=0x74,umask=0x0");
	add_intel_tracers();
}

static void zen(const char *model)
{
	x86_machine("0-3", model);
	add_core((struct core_model){ .name = "cpu", .type = 4, .last_cpu = 3, .counters = 6 },
		 "format/event=config:0-7,32-35 format/umask=config:8-15 format/edge=config:18 format/inv=config:23 "
		 "format/cmask=config:24-31 events/cpu-cycles=event=0x76 events/instructions=event=0xc0 "
		 "events/branch-instructions=event=0xc2 events/branch-misses=event=0xc3 caps/branches=16 "
		 "caps/max_precise=0");
	add_pmu("ibs_fetch", "type=10 format/rand_en=config:57");
	add_pmu("ibs_op", "type=11 format/cnt_ctl=config:19");
}

void zen3(void)
{
	zen("ven0002fam0019mod0001");
	add_pmu("cpu", "events/branch-brs=event=0xc4");
}

/* A Ryzen 7000, which libpfm4 4.13 has no table for. */
void zen4(void)
{
	zen("ven0002fam0019mod0061");
	add_pmu("ibs_fetch", "format/l3missonly=config:59 caps/zen4_ibs_extensions=1");
	add_pmu("ibs_op", "format/l3missonly=config:16 caps/zen4_ibs_extensions=1");
}

/* Neoverse V1 under Linux 6.1. With ACPI the PMU does not have its model's name. */
void graviton3(void)
{
	machine_with_cpus("0-3");
	add_core((struct core_model){ "armv8_pmuv3_0", 8, 0, 3, .counters = 7, .lacks = NO_BRANCHES },
		 ARM_CORE "caps/slots=0x00000008 events/op_retired=event=0x003a events/op_spec=event=0x003b "
			  "events/stall=event=0x003c events/stall_slot_backend=event=0x003d "
			  "events/stall_slot_frontend=event=0x003e events/stall_slot=event=0x003f");
	add_pmu("arm_spe_0", "type=9 cpumask=0-3 caps/min_interval=1024 format/ts_enable=config:0 "
			     "format/pa_enable=config:1 format/jitter=config:16 format/min_latency=config2:0-11");
}

void big_little_board(void)
{
	machine_with_cpus("0-7");
	add_core((struct core_model){ "armv8_cortex_a55", 8, 0, 3, .counters = 7 },
		 ARM_CORE "caps/slots=0x00000000 events/pc_write_retired=event=0x000c");
	add_core((struct core_model){ "armv8_cortex_a76", 9, 4, 7, .counters = 7, .lacks = NO_BRANCHES },
		 ARM_CORE "caps/slots=0x00000000");
	add_pmu("arm_dsu_0", "type=10 cpumask=0 associated_cpus=0-7 format/event=config:0-31 events/cycles=event=0x11 "
			     "events/bus_access=event=0x19 events/l3d_cache_refill=event=0x2a "
			     "events/l3d_cache_wb=event=0x2c");
	add_pmu("cs_etm", "type=11 format/preset=config:0-3 format/branch_broadcast=config:8 format/cycacc=config:12 "
			  "format/contextid=config:15 format/contextid1=config:14 format/contextid2=config:15 "
			  "format/timestamp=config:28 format/retstack=config:29 format/sinkid=config2:0-31 "
			  "format/configid=config2:32-63");
}

void add_trace_units(const char *cpus)
{
	struct cpuset set;
	struct error err;

	check(!cpuset_parse(&set, cpus, &err), "%s", err.text);
	cpuset_each(cpu, &set)
		add_pmu(text("cs_etm/cpu%d", cpu), "trcidr/trcidr0=0x28000ea1 trcidr/trcidr1=0x4100f423");
}

void add_trace_sinks(void)
{
	add_pmu("cs_etm", "sinks/tmc_etf0=0x5b2f71c4 sinks/tmc_etr0=0xa6509eae");
}
