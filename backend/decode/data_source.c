#include "backend/decode/data_source.h"

#include <linux/perf_event.h>

#define FIELD(word, name, bits) ((word) >> PERF_MEM_##name##_SHIFT & ((1U << (bits)) - 1))
#define FIRST_LEVEL_BIT 3 /* the bits below it are NA, HIT and MISS */

/* By PERF_MEM_LVLNUM_*, some of which are newer than the headers that we build with. */
static const char *const numbered_levels[16] = {
	[1] = "l1d", "l2",    "l3",          "l4",   "l2_fill_buffer", "memory_side_cache", [8] = "uncached", "cxl",
	"io",        "cache", "fill_buffer", "dram", "pmem",
};

/* By the bits of the older field, PERF_MEM_LVL_*. It is all that old kernels give, and IBS for some levels. */
static const char *const flagged_levels[] = {
	"l1d",          "fill_buffer",         "l2", "l3",       "dram", "remote_dram", "remote_dram_2_hops",
	"remote_cache", "remote_cache_2_hops", "io", "uncached",
};

const char *data_source_operation(uint64_t word)
{
	uint64_t operation = FIELD(word, OP, 5);

	if (operation & PERF_MEM_OP_STORE)
		return "store";
	if (operation & PERF_MEM_OP_LOAD)
		return "load";
	if (operation & PERF_MEM_OP_PFETCH)
		return "prefetch";
	return operation & PERF_MEM_OP_EXEC ? "fetch" : NULL;
}

static void add_level(uint64_t word, struct buf *out)
{
	const char *numbered = numbered_levels[FIELD(word, LVLNUM, 4)], *separator = "";

	if (numbered) {
		buf_str(out, FIELD(word, REMOTE, 1) ? "remote_" : "");
		buf_str(out, numbered);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(flagged_levels); i++) {
		if (FIELD(word, LVL, 14) >> (FIRST_LEVEL_BIT + i) & 1) {
			buf_str(out, separator);
			buf_str(out, flagged_levels[i]);
			separator = "_or_";
		}
	}
}

void data_source_describe(uint64_t word, struct buf *out)
{
	size_t start = out->size;

	add_level(word, out);
	if (out->size == start) {
		buf_char(out, '-');
		return;
	}
	if ((FIELD(word, LVL, 14) & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == PERF_MEM_LVL_MISS)
		buf_str(out, "_miss");
	if (FIELD(word, SNOOP, 5) & PERF_MEM_SNOOP_HITM)
		buf_str(out, ",hitm");
}
