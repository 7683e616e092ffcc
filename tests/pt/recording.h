/* Writes the perf.data file that `perf record -a -e intel_pt//u` would leave. Times are in TSC ticks. */
#pragma once

#include "tests/pt/cpu.h"

enum { MADE_CODE = 0x40f000, MADE_CODE_BYTES = 0x10000, MADE_FIRST_TSC = 2000000000 };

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
/* `offset` is how many bytes this CPU has written before. */
void made_trace(FILE *file, struct made_stamp stamp, uint64_t offset, const void *bytes, size_t size);
void made_end(FILE *file, uint32_t cpus);

/* The whole recording of one process on one CPU, whose code is the file that made_program wrote at `path`. */
void made_recording(FILE *file, const struct cpu_settings *settings, const char *path, const void *trace, size_t size);
/* An ELF file with this code at MADE_CODE, and a function named fN from each of the ascending offsets on. */
void made_program(FILE *file, const uint8_t *code, size_t size, const uint32_t *offsets, size_t count);
