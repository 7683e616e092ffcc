/* Writes the perf.data file that `perf record -a -e intel_pt//u` would leave. Times are in TSC ticks. */
#pragma once

#include "tests/pt/cpu.h"

struct made_stamp {
	uint32_t pid, cpu;
	uint64_t tsc;
};

struct made_mapping {
	uint64_t start, size, offset;
	char path[256];
};

/* `file` must be empty and seekable. The caller checks it for errors at the end. */
void made_begin(FILE *file, const struct cpu_settings *settings);
void made_process(FILE *file, struct made_stamp stamp, const char *name, const struct made_mapping *mappings,
		  size_t count);
void made_switch(FILE *file, struct made_stamp stamp, bool out);
/* `offset` is how many bytes this CPU has written before. `size` is a multiple of 8. */
void made_trace(FILE *file, struct made_stamp stamp, uint64_t offset, const void *bytes, size_t size);
void made_end(FILE *file, uint32_t cpus);
