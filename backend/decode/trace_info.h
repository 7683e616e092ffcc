/* What a capture says about how its trace was taken, from its TIME_CONV and AUXTRACE_INFO records. */
#pragma once

#include "backend/capture/capture.h"

struct trace_info {
	const struct tracer *tracer;
	struct time_conv conv; /* `valid` is 0 if the trace's clock cannot be converted */
	const uint8_t *words;  /* of AUXTRACE_INFO; they live as long as the capture */
	size_t word_count;
	const struct declared_event *event; /* the tracer's, or NULL */
};

/* Fills `info`, and returns whether the capture has a tracer and its AUXTRACE_INFO. A live one may get them later. */
bool trace_info_read(struct capture *capture, struct trace_info *info);
/* One 64-bit word of AUXTRACE_INFO's private data, or 0 if the record is of an older, shorter kind. */
uint64_t trace_info_word(const struct trace_info *info, size_t index);
/* A field of the tracer's attr.config. AUXTRACE_INFO holds the field's bit mask, in the word `mask_word`. */
uint64_t trace_info_field(const struct trace_info *info, size_t mask_word);
/* Parses perf's CPUID string, such as "GenuineIntel,6,85,4". Returns whether it names an Intel CPU. */
bool intel_cpu_of(const char *cpuid, unsigned *family, unsigned *model, unsigned *stepping);
