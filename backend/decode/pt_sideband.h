/* How both decoders of Intel PT relate a trace to the records beside it: its clock, and its mappings. */
#pragma once

#include "backend/decode/input.h"

/* The time of a value from a TSC packet, or NO_TIME. */
uint64_t pt_time_of(const struct input *input, uint64_t tsc);
/*
 * The trace's last timestamp may be older than the MMAP record of code that is already running. A per-thread trace has
 * no context switches that could be applied too early, so there it is safe to read records ahead. The first function
 * says whether that could help, and the second does it.
 */
bool pt_may_await_mapping(const struct input *input, uint64_t ip);
void pt_await_mapping(struct input *input, uint64_t ip);
/* Adds the # line for code that cannot be had, as input_note does. */
int pt_note_missing_code(struct input *input, size_t at, uint64_t ip, const char *reason);
