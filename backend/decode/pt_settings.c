#ifdef WITH_LIBIPT

#include "backend/decode/pt_settings.h"

static void find_errata(struct pt_config *config, const char *cpuid)
{
	unsigned family, model, stepping;

	if (intel_cpu_of(cpuid, &family, &model, &stepping)) {
		config->cpu = (struct pt_cpu){ pcv_intel, (uint16_t)family, (uint8_t)model, (uint8_t)stepping };
		/*
		 * For a model that it does not know, libipt turns every workaround off. The others have one of these.
		 */
		if (pt_cpu_errata(&config->errata, &config->cpu) >= 0 && (config->errata.bdm70 || config->errata.apl11))
			return;
	} else {
		config->errata.skl014 = 1;
	}
	/*
	 * Later versions of libipt give these to the newer cores and Atoms. They do no harm to a trace without the
	 * fault.
	 */
	config->errata.bdm70 = config->errata.skd022 = config->errata.apl11 = 1;
}

void pt_settings_read(struct pt_settings *settings, const struct input *input)
{
	const struct trace_info *info = &input->info;
	struct pt_config *config = &settings->config;

	pt_config_init(config);
	find_errata(config, capture_identity(input->timeline.capture)->cpuid);
	config->cpuid_0x15_eax = (uint32_t)trace_info_word(info, PT_INFO_CTC_DENOMINATOR);
	config->cpuid_0x15_ebx = (uint32_t)trace_info_word(info, PT_INFO_CTC_NUMERATOR);
	config->mtc_freq = trace_info_field(info, PT_INFO_MTC_PERIOD_MASK) & 15;
	config->nom_freq = (uint8_t)trace_info_word(info, PT_INFO_NONTURBO_RATIO);
	pt_filters_read(info, &settings->filters);
}

void pt_settings_fini(struct pt_settings *settings)
{
	vec_fini(&settings->changes);
}

/* Brings `ranges` up to date with the running process and its mappings. Returns whether it had to place them anew. */
static bool follow_process(struct pt_settings *settings, const struct input *input)
{
	if (!settings->filters.count || settings->space_key == input->names.space_key)
		return false;
	settings->space_key = input->names.space_key;
	pt_filters_place(&settings->filters, tasks_space(&input->timeline.tasks, input->pid), &settings->ranges);
	return true;
}

static int log_ranges(struct pt_settings *settings, uint64_t instructions)
{
	return vec_push(&settings->changes, (struct range_change){ instructions, settings->ranges }) ? 0 : -ENOMEM;
}

int pt_settings_start(struct pt_settings *settings, bool again)
{
	settings->repeated = 0;
	if (again || !settings->filters.count)
		return 0;
	settings->changes.count = 0;
	return log_ranges(settings, 0);
}

static struct pt_conf_addr_filter registers_of(const struct pt_ranges *ranges)
{
	const struct pt_range *range = ranges->items;

	return (struct pt_conf_addr_filter){
		.config.ctl = { range[0].kind, range[1].kind, range[2].kind, range[3].kind },
		.addr0_a = range[0].first,
		.addr0_b = range[0].last,
		.addr1_a = range[1].first,
		.addr1_b = range[1].last,
		.addr2_a = range[2].first,
		.addr2_b = range[2].last,
		.addr3_a = range[3].first,
		.addr3_b = range[3].last,
	};
}

/*
 * With erratum SKL014 the CPU does not say where a direct branch left the ranges, and libipt needs them to find it.
 * They change with the process, between two PSBs. libipt has no call for that, but it reads its copy of the
 * configuration afresh at each use, so they are written there.
 */
int pt_settings_step(struct pt_settings *settings, const struct input *input, const struct pt_config *decoders,
		     uint64_t instructions, bool repeating)
{
	if (!repeating && follow_process(settings, input) && log_ranges(settings, instructions))
		return -ENOMEM;
	while (settings->repeated < settings->changes.count &&
	       settings->changes.items[settings->repeated].instructions <= instructions)
		((struct pt_config *)decoders)->addr_filter =
			registers_of(&settings->changes.items[settings->repeated++].ranges);
	return 0;
}

#endif
