/* Names for a sample's PERF_SAMPLE_DATA_SRC word, which PEBS and IBS fill in. They follow those of SPE's sources. */
#pragma once

#include "base.h"

/* "load", "store", "prefetch" or "fetch", or NULL if the word names no access. */
const char *data_source_operation(uint64_t word);
/* Appends where the data came from, such as "l2" or "remote_dram", or "-" if the word does not say. */
void data_source_describe(uint64_t word, struct buf *out);
