/* The counters, times and ratios of the runs so far, and their means. */
#pragma once

#include "contrib/run/program.h"
#include "contrib/run/table.h"

struct series {
	struct line *lines;
	size_t count;
};

/* All zeros is no run. */
struct totals {
	long runs;
	uint64_t cpu_ns;
	char *last_counters;
	struct series counters, figures;
};

/* False, with a message, if the instance cannot be read. */
bool totals_add(struct totals *totals, const char *instance, const struct times *times);
void totals_fini(struct totals *totals);

/* With `repeat` these are means, with their spread. */
void totals_print_counters(const struct totals *totals, bool repeat, FILE *out);
void totals_print_figures(const struct totals *totals, bool repeat, FILE *out);
/* Warns of values that are estimates, or missing. */
void totals_warn(const struct totals *totals);
