/* Counter readings, as the files show them. */
#pragma once

#include "backend/config/plan.h"

/* One event on one CPU, or with `cpus any` on ALL_CPUS. */
struct reading {
	struct event *event;
	uint64_t uid, time_ns;
	struct counts counts;
	uint64_t scaled;  /* for multiplexing, but not yet by the PMU's scale */
	uint64_t highest; /* the same, but it never goes down, as a multiplexed estimate can */
	size_t row;       /* in the sum over CPUs */
	int cpu, group;
	bool present; /* the CPU has the event */
	bool counted;
};

/* In CPU order, then in the order of the list. */
typedef VEC(struct reading) reading_list;

struct setup;

/* Works out which entries share a row. */
int readings_index(struct setup *setup);
/* Reads one CPU or ALL_CPUS. Needs the instance's state lock. */
int readings_take(struct setup *setup, int cpu, reading_list *readings);
void reading_list_fini(reading_list *readings);
/* The estimate for the whole of the enabled time. */
uint64_t counts_scale(const struct counts *counts);
/* With the PMU's scale applied. */
void reading_print_value(const struct event *event, uint64_t scaled, struct buf *out);
