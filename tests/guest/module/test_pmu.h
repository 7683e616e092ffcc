/* SPDX-License-Identifier: MIT */
/*
 * A stand-in for trace hardware, which drives the kernel's real AUX ring code.
 *
 *	insmod test_pmu.ko models=pt
 *
 * registers a PMU that looks like the real one in sysfs. What a process writes to /dev/test_pmu becomes the trace of
 * the CPU it runs on. One write is a whole number of packets, so aux_head is never published inside a write.
 */
#ifndef TEST_PMU_H
#define TEST_PMU_H

#include <linux/perf_event.h>

/* What a driver reports in aux_head when the ring overwrites. */
enum head_style { HEAD_BELOW_SIZE, HEAD_UP_TO_SIZE, HEAD_FREE_RUNNING };

struct model {
	const char *key;  /* in the models= parameter */
	const char *name; /* in sysfs */
	/* Sysfs files, as "name=text", ending with NULL. */
	const char *const *files;
	const char *const *formats;
	const char *const *caps;
	unsigned long cpus; /* a bit for each CPU that has it; 0 for all */
	unsigned int address_filters;
	enum head_style head_style;
	bool whole_records;      /* pads with zeros where a record would cross a limit */
	bool overwrites_halves;  /* when overwriting, the ring's middle is a limit too */
	bool announces_each_run; /* ITRACE_START at every schedule-in */
	int (*check)(const struct perf_event_attr *attr);
};

const struct model *model_find(const char *key);

int tracer_register(const struct model *model);
void tracer_unregister_all(void);

void *ring_new(struct perf_event *event, void **pages, int count, bool overwrite);
void ring_free(void *ring);

/* These act on the calling CPU, with interrupts off. */
bool ring_is_taken(void);
void ring_start(struct perf_event *event, const struct model *model);
void ring_stop(void);
size_t ring_write(const u8 *bytes, size_t size, bool may_lose, u64 flags);

#endif
