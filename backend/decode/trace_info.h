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

/* False while the capture has no tracer. */
bool trace_info_read(struct capture *capture, struct trace_info *info);
/* 0 for a word that an older record lacks. */
uint64_t trace_info_word(const struct trace_info *info, size_t index);
/* The tracer's config field whose mask is in that word. */
uint64_t trace_info_field(const struct trace_info *info, size_t mask_word);
/* From a CPUID feature like "GenuineIntel,6,85,4". False if it names no Intel CPU. */
bool intel_cpu_of(const char *cpuid, unsigned *family, unsigned *model, unsigned *stepping);
