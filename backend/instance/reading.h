/* Counter readings, as the files show them. */
#pragma once

#include "backend/config/plan.h"

/* One event on one CPU, or with `cpus any` on ALL_CPUS. */
struct reading {
	struct event *event;
	uint64_t uid, time_ns;
	struct counts counts;
	uint64_t scaled;     /* scaled for multiplexing, but not yet by the PMU's own scale */
	uint64_t highest;    /* the highest `scaled` so far, since a multiplexed estimate can go down */
	uint64_t elapsed_ns; /* how long it has been started, by the wall clock */
	size_t row;          /* its row in the table that sums all CPUs */
	int cpu, group;
	bool present; /* the CPU has the event */
	bool counted;
};

/* In CPU order, then in the order of the list. */
typedef VEC(struct reading) reading_list;

struct setup;

/* Decides which entries share a row in the table that sums all CPUs. Returns 0 or -ENOMEM. */
int readings_index(struct setup *setup);
/* Appends the readings of one CPU or ALL_CPUS. The caller holds the instance's state lock. Returns 0 or -ENOMEM. */
int readings_take(struct setup *setup, int cpu, reading_list *readings);
void reading_list_fini(reading_list *readings);
/* Corrects for multiplexing: the count that the event would have had if it had run whenever it was enabled. */
uint64_t counts_scale(const struct counts *counts);
/* Prints a count multiplied by the event's scale from sysfs. */
void reading_print_value(const struct event *event, uint64_t scaled, struct buf *out);
