/*
 * The address filters that an Intel PT trace was taken with. A filter on a file gives offsets in that file, and the
 * kernel moves them to wherever each process maps it. A decoder has to do the same.
 */
#pragma once

#include "backend/decode/trace_info.h"

/* As many as the architecture has registers for. */
#define PT_RANGES 4

/* The values are those of the hardware's ADDRn_CFG fields. */
enum pt_range_kind {
	PT_RANGE_UNUSED,
	PT_RANGE_FILTER, /* only code in such ranges is traced */
	PT_RANGE_STOP,   /* tracing stops on reaching it */
};

struct pt_filters {
	size_t count;
	struct pt_filter {
		enum pt_range_kind kind;
		uint64_t start, size;
		const char *path;   /* not terminated; it lives as long as the capture */
		size_t path_length; /* 0 for a filter on kernel addresses */
	} items[PT_RANGES];
};

/* What the hardware's registers held while one process ran. */
struct pt_ranges {
	size_t count;
	struct pt_range {
		enum pt_range_kind kind;
		uint64_t first, last;
	} items[PT_RANGES];
};

/* Reads the filters from AUXTRACE_INFO. Text that is not in the kernel's syntax gives none. */
void pt_filters_read(const struct trace_info *info, struct pt_filters *filters);
/* Moves the filters into an address space, which may be NULL. One whose file is not mapped there gives no range. */
void pt_filters_place(const struct pt_filters *filters, const struct space *space, struct pt_ranges *ranges);
