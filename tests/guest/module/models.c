// SPDX-License-Identifier: MIT
/* The tracers that the module can pose as: their sysfs files, and the attrs that their drivers refuse. */
#include <linux/bitfield.h>
#include <linux/string.h>

#include "test_pmu.h"

#define PT_BASIC (BIT_ULL(0) | BIT_ULL(10) | BIT_ULL(11) | BIT_ULL(13))
#define PT_CYC BIT_ULL(1)
#define PT_MTC BIT_ULL(9)
#define PT_MTC_PERIOD GENMASK_ULL(17, 14)
#define PT_CYC_THRESH GENMASK_ULL(22, 19)
#define PT_PSB_PERIOD GENMASK_ULL(27, 24)

static const char *const pt_formats[] = {
	"pt=config:0",
	"cyc=config:1",
	"pwr_evt=config:4",
	"fup_on_ptw=config:5",
	"mtc=config:9",
	"tsc=config:10",
	"noretcomp=config:11",
	"ptw=config:12",
	"branch=config:13",
	"mtc_period=config:14-17",
	"cyc_thresh=config:19-22",
	"psb_period=config:24-27",
	"event=config:31",
	"notnt=config:55",
	NULL,
};

#define PT_COMMON_CAPS                                                                                                 \
	"cr3_filtering=1", "ptwrite=0", "power_event_trace=0", "event_trace=0", "tnt_disable=0", "topa_output=1",      \
		"output_subsys=0", "payloads_lip=0"

static const char *const skylake_caps[] = {
	PT_COMMON_CAPS,
	"max_subleaf=1",
	"psb_cyc=1",
	"ip_filtering=1",
	"mtc=1",
	"topa_multiple_entries=1",
	"single_range_output=1",
	"num_address_ranges=2",
	"mtc_periods=249",
	"cycle_thresholds=3fff",
	"psb_periods=3f",
	NULL,
};

static const char *const broadwell_caps[] = {
	PT_COMMON_CAPS,
	"max_subleaf=0",
	"psb_cyc=0",
	"ip_filtering=0",
	"mtc=0",
	"topa_multiple_entries=0",
	"single_range_output=0",
	"num_address_ranges=0",
	"mtc_periods=0",
	"cycle_thresholds=0",
	"psb_periods=0",
	NULL,
};

static const char *const skylake_files[] = { "max_nonturbo_ratio=20", "tsc_art_ratio=168:2", NULL };
static const char *const broadwell_files[] = { "max_nonturbo_ratio=20", "tsc_art_ratio=0:0", NULL };

static const char *const spe_formats[] = {
	"ts_enable=config:0",       "pa_enable=config:1",
	"pct_enable=config:2",      "jitter=config:16",
	"branch_filter=config:32",  "load_filter=config:33",
	"store_filter=config:34",   "event_filter=config1:0-63",
	"min_latency=config2:0-11", NULL,
};

static const char *const spe_caps[] = { "arch_inst=1", "ernd=0", "count_size=12", "min_interval=1024", NULL };

static const char *const etm_formats[] = {
	"preset=config:0-3",   "cycacc=config:12",   "contextid1=config:14", "contextid2=config:15",
	"timestamp=config:28", "retstack=config:29", "sinkid=config2:0-31",  NULL,
};

static int check_skylake(const struct perf_event_attr *attr)
{
	u64 config = attr->config;

	if (config & ~(PT_BASIC | PT_CYC | PT_MTC | PT_MTC_PERIOD | PT_CYC_THRESH | PT_PSB_PERIOD))
		return -EINVAL;
	if ((config & PT_MTC) && !(BIT(FIELD_GET(PT_MTC_PERIOD, config)) & 0x249))
		return -EINVAL;
	return FIELD_GET(PT_CYC_THRESH, config) > 13 || FIELD_GET(PT_PSB_PERIOD, config) > 5 ? -EINVAL : 0;
}

static int check_broadwell(const struct perf_event_attr *attr)
{
	return attr->config & ~PT_BASIC ? -EINVAL : 0;
}

static int check_spe(const struct perf_event_attr *attr)
{
	if (attr->exclude_idle)
		return -EOPNOTSUPP;
	return attr->freq ? -EINVAL : 0;
}

#define SPE(model_key, sysfs_name, cpu_bits)                                                                           \
	{                                                                                                              \
		.key = (model_key), .name = (sysfs_name), .cpus = (cpu_bits), .formats = spe_formats,                  \
		.caps = spe_caps, .head_style = HEAD_UP_TO_SIZE, .whole_records = true, .overwrites_halves = true,     \
		.announces_each_run = true, .check = check_spe                                                         \
	}

static const struct model models[] = {
	{ .key = "pt",
	  .name = "intel_pt",
	  .files = skylake_files,
	  .formats = pt_formats,
	  .caps = skylake_caps,
	  .address_filters = 2,
	  .check = check_skylake },
	{ .key = "pt-broadwell",
	  .name = "intel_pt",
	  .files = broadwell_files,
	  .formats = pt_formats,
	  .caps = broadwell_caps,
	  .check = check_broadwell },
	SPE("spe", "arm_spe_0", 0xf),
	SPE("spe-little", "arm_spe_0", 0x1),
	SPE("spe-big", "arm_spe_1", 0xc),
	{ .key = "bts", .name = "intel_bts", .whole_records = true },
	{ .key = "etm", .name = "cs_etm", .formats = etm_formats, .head_style = HEAD_FREE_RUNNING },
};

const struct model *model_find(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (strcmp(models[i].key, key) == 0)
			return &models[i];
	return NULL;
}
