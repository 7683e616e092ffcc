/* A recording's features in our byte order, for the perf.data files that we make of one in the other. */
#include "backend/recording/internal.h"

/* 4 and 8 are numbers of that size, and s is a string. (...) follows its count, and [...] is there for each CPU. */
static const char *const layouts[FEATURE_COUNT] = {
	[FEATURE_HOSTNAME] = "s",
	[FEATURE_OS_RELEASE] = "s",
	[FEATURE_VERSION] = "s",
	[FEATURE_ARCH] = "s",
	[FEATURE_CPU_COUNTS] = "44",
	[FEATURE_CPU_MODEL] = "s",
	[FEATURE_CPUID] = "s",
	[FEATURE_TOTAL_MEMORY] = "8",
	[FEATURE_COMMAND_LINE] = "(s)",
	[FEATURE_CPU_TOPOLOGY] = "(s)(s)[44](s)[4]",
	[FEATURE_NUMA_TOPOLOGY] = "(488s)",
	[FEATURE_BRANCH_STACK] = "",
	[FEATURE_PMU_MAPPINGS] = "(4s)",
	[FEATURE_SAMPLE_TIMES] = "88",
	[FEATURE_CLOCK_RESOLUTION] = "8",
	[FEATURE_CPU_PMU_CAPS] = "(ss)",
	[FEATURE_CLOCK_DATA] = "4488",
};

struct converter {
	struct parser parser;
	struct buf *out;
};

static void copy(struct converter *converter, size_t size)
{
	const char *bytes = parser_take(&converter->parser, size);

	if (bytes)
		buf_add(converter->out, bytes, size);
}

static uint32_t convert_u32(struct converter *converter)
{
	uint32_t number = parser_u32(&converter->parser);

	buf_u32(converter->out, number);
	return number;
}

static void convert_field(struct converter *converter, char field)
{
	if (field == '8')
		buf_u64(converter->out, parser_u64(&converter->parser));
	else if (field == '4')
		convert_u32(converter);
	else
		copy(converter, convert_u32(converter));
}

/* An older perf's feature ends before the later parts. */
static void convert(struct converter *converter, const char *layout, uint32_t cpus)
{
	while (*layout && converter->parser.left && !converter->parser.failed) {
		bool repeats = *layout == '(' || *layout == '[';
		uint32_t count = !repeats ? 1 : *layout == '[' ? cpus : convert_u32(converter);
		size_t fields = repeats ? strcspn(++layout, ")]") : 1;

		for (; count && !converter->parser.failed; count--)
			for (size_t i = 0; i < fields; i++)
				convert_field(converter, layout[i]);
		layout += fields + repeats;
	}
}

static void convert_build_ids(struct converter *converter)
{
	const size_t numbers = offsetof(struct build_id_record, id);

	while (converter->parser.left && !converter->parser.failed) {
		uint32_t halves;

		convert_u32(converter);
		/* The header's misc and size each keep their place. */
		halves = parser_u32(&converter->parser);
		buf_u32(converter->out, halves << 16 | halves >> 16);
		convert_u32(converter);
		if (!converter->out->failed)
			copy(converter,
			     record_header(converter->out->data + converter->out->size - numbers).size - numbers);
	}
}

bool recording_swap_feature(const struct recording *recording, int feature, struct buf *out)
{
	struct converter converter = { feature_parser(recording, feature), out };
	struct parser counts = feature_parser(recording, FEATURE_CPU_COUNTS);

	if (feature == FEATURE_BUILD_ID)
		convert_build_ids(&converter);
	else if (layouts[feature])
		convert(&converter, layouts[feature], parser_u32(&counts));
	else
		return false;
	return !converter.parser.failed;
}
