#include "tests/faults/pmus.h"

#define BRS_EVENT 0xc4
#define BRS_DEPTH 16
#define SLOTS 0x400
#define MEM_LOADS_AUX 0x8203
#define IBS_OP_TYPE 1001
#define L1D_READ_MISS (PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define L1I_READ PERF_COUNT_HW_CACHE_L1I

static bool excludes_anything(const struct perf_event_attr *attr)
{
	return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
	       attr->exclude_guest || attr->exclude_host;
}

/* forward_event_to_ibs(), perf_ibs_init() and perf_try_init_event(). */
static int ibs(const struct perf_event_attr *attr)
{
	if (attr->precise_ip > 2)
		return -EOPNOTSUPP;
	if (attr->type != PERF_TYPE_HARDWARE || attr->config != PERF_COUNT_HW_CPU_CYCLES)
		return -ENOENT;
	return !attr->sample_period || (!attr->freq && attr->sample_period % 16) || excludes_anything(attr) ? -EINVAL
													    : 0;
}

/* amd_brs_hw_config() and amd_brs_setup_filter(). */
static int brs(const struct perf_event_attr *attr)
{
	if (attr->config != BRS_EVENT || attr->freq || attr->sample_period <= BRS_DEPTH)
		return -EINVAL;
	return (attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) == PERF_SAMPLE_BRANCH_ANY ? 0
													    : -EINVAL;
}

static int zen3(const struct perf_event_attr *attr)
{
	if (attr->type == IBS_OP_TYPE)
		return excludes_anything(attr) ? -EINVAL : 0;
	return attr->precise_ip ? ibs(attr) : attr->branch_sample_type ? brs(attr) : 0;
}

/* intel_pmu_hw_config(). Level 3 stands for the events that have no counter of that precision. */
static int big_core(const struct perf_event_attr *attr, uint64_t leader)
{
	bool metric = attr->type == PERF_TYPE_RAW && attr->config >> 11 == 0x10 && !(attr->config & 0xff);

	if (attr->config == INTEL_MEM_LOADS && attr->sample_type & PERF_SAMPLE_DATA_SRC && leader != MEM_LOADS_AUX)
		return -ENODATA;
	return attr->precise_ip == 3 || (metric && (leader != SLOTS || attr->sample_period)) ? -EINVAL : 0;
}

/* set_ext_hw_attr(), whose tables have both 0 and -1 for an event that is not there. */
static int small_core(const struct perf_event_attr *attr)
{
	uint32_t event = (uint32_t)attr->config;

	if (attr->type != PERF_TYPE_HW_CACHE)
		return 0;
	return event == L1D_READ_MISS ? -ENOENT : event == L1I_READ ? -EINVAL : 0;
}

static int hybrid(const struct perf_event_attr *attr, int *cpu, uint64_t leader)
{
	bool small = attr->type == SMALL_CORE_TYPE || attr->config >> 32 == SMALL_CORE_TYPE;

	if ((*cpu >= 0 && *cpu != small) ||
	    (attr->type == PERF_TYPE_HW_CACHE && (uint8_t)attr->config == PERF_COUNT_HW_CACHE_NODE))
		return -ENOENT;
	/* An event for any CPU runs only on its own kind of core, and each kind has one CPU here. */
	*cpu = small;
	return small ? small_core(attr) : big_core(attr, leader);
}

int pmu_model_open(struct faults *faults, struct perf_event_attr *attr, int *cpu, int group_fd)
{
	static __thread uint64_t leader;
	int result;

	if (!faults->pmu || (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE &&
			     attr->type != PERF_TYPE_RAW && attr->type != SMALL_CORE_TYPE && attr->type != IBS_OP_TYPE))
		return 0;
	leader = group_fd < 0 ? attr->config : leader;
	result = faults->pmu == PMU_ZEN3 ? zen3(attr) : hybrid(attr, cpu, leader);
	faults->refusals += result != 0;
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = (uint64_t)faults->tracepoint;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = 0;
	return result;
}
