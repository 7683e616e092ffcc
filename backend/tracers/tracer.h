/* What differs between the PMUs that write an AUX ring. Each fills in one struct tracer. */
#pragma once

#include "attr.h"
#include "text.h"

/* From hardware clock ticks to nanoseconds, as the kernel's control page gives it. */
struct time_conv {
	uint64_t shift, mult, zero, cycles, mask;
	uint8_t valid, is_short, padding[6];
};

uint64_t time_conv_ns(const struct time_conv *conv, uint64_t ticks);

/* What a decoder must be told about how the trace was taken. */
struct trace_setup {
	const struct encoding *encoding;
	struct time_conv conv;
	struct cpuset cpus;
	bool overwrite, cpu_wide;
	const char *filter;
};

/*
 * Where the trace lies in a paused overwriting AUX ring. Oldest first, it is bytes [older, usable) and then [0, head).
 */
struct unwrapped {
	size_t older, usable, head;
	bool starts_clean; /* the first byte begins a packet */
};

struct tracer {
	const char *name; /* the name of its PMU, without any _N suffix */
	const char *title;
	const char *file;
	const char *architecture, *absence;
	uint32_t auxtrace_type;
	size_t entry_bytes; /* if it writes entries of one size */
	bool address_filters;
	/* Why its PMU cannot trace although sysfs lists it, or NULL. */
	const char *(*defect)(const char *pmu);
	void (*defaults)(struct encoding *encoding, struct perf_event_attr *attr);
	int (*check)(struct encoding *encoding, struct perf_event_attr *attr, struct error *err);
	/* The words of its AUXTRACE_INFO record. */
	void (*describe)(const struct trace_setup *setup, struct buf *words);
	/* Extracts the PMU's type from the first three of those words. If this is NULL, the type is the first word. */
	uint64_t (*pmu_type)(const uint64_t words[3], size_t word_count);
	bool describes_clock; /* those words hold its clock conversion, at the same places as in Intel PT's */
	/*
	 * Finds the first point where decoding can start, or returns NULL. If the tracer has no such function, decoding
	 * can start at the beginning of any piece of trace that the kernel published.
	 */
	const uint8_t *(*find_sync)(const uint8_t *bytes, size_t size);
	struct unwrapped (*unwrap)(const uint8_t *ring, size_t size, uint64_t head);
};

extern const struct tracer tracer_pt, tracer_spe, tracer_bts, tracer_etm;
/* In order of preference, and ended by NULL. */
extern const struct tracer *const tracers[];

const struct tracer *tracer_of_pmu(const char *pmu);
const struct tracer *tracer_of_file(const char *file);
const struct tracer *tracer_of_auxtrace_type(uint32_t type);
/* The CPUs on which this machine has the tracer. */
void tracer_cpus(const struct tracer *tracer, struct cpuset *cpus);
/* The tracer of the default set, or NULL. */
const struct tracer *tracer_preferred(void);
/* Why this PMU of the tracer's cannot trace, or NULL if it can. */
const char *tracer_defect(const struct tracer *tracer, const char *pmu);
const char *tracer_absence(const struct tracer *tracer);
/* Whether an overwriting ring has wrapped. The kernel does not say, so this relies on a new ring being all zeros. */
bool ring_has_wrapped(const uint8_t *ring, size_t size, size_t head);
/* Turns an address filter in perf's syntax into the kernel's, which takes only numbers. */
int address_filter_translate(const char *text, struct buf *out, struct error *err);

/* The words of Intel PT's AUXTRACE_INFO. */
enum pt_info {
	PT_INFO_PMU_TYPE,
	PT_INFO_TIME_SHIFT,
	PT_INFO_TIME_MULT,
	PT_INFO_TIME_ZERO,
	PT_INFO_TIME_VALID,
	PT_INFO_TSC_MASK,
	PT_INFO_NORETCOMP_MASK,
	PT_INFO_SWITCH_SOURCE,
	PT_INFO_SNAPSHOT,
	PT_INFO_PER_CPU,
	PT_INFO_MTC_MASK,
	PT_INFO_MTC_PERIOD_MASK,
	PT_INFO_CTC_NUMERATOR,
	PT_INFO_CTC_DENOMINATOR,
	PT_INFO_CYC_MASK,
	PT_INFO_NONTURBO_RATIO,
	PT_INFO_FILTER_LENGTH,
	PT_INFO_WORDS,
};
