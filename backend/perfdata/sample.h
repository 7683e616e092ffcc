/* Reading a kernel record by its event's attr. Every length is checked: records may come from any file. */
#pragma once

#include "backend/perfdata/record.h"

#define NO_TIME 0
#define NO_CPU (-1)

/* Who, when and where. What the record does not say is NO_PID, NO_TIME or NO_CPU. */
struct stamp {
	uint64_t time_ns;
	uint32_t pid, tid;
	int32_t cpu;
};

/* Points into its record. The arrays may be unaligned: read them with load_u64. */
struct sample {
	struct stamp stamp;
	uint16_t misc;
	bool has_ip;
	uint64_t ip, period;
	const uint8_t *callchain, *raw, *branches, *registers, *stack;
	uint64_t callchain_count, raw_size, branch_count, stack_size;
	uint64_t data_address, latency, data_source; /* each is 0 if the sample does not have it */
	uint64_t register_abi, register_mask;
};

#define BRANCH_ENTRY_BYTES 24

/* The size in bytes of the fields that a sample_type or read_format mask selects, if each is one 64-bit word. */
static inline size_t field_bytes(uint64_t fields)
{
	return 8 * (size_t)__builtin_popcountll(fields);
}

/* Whether its samples hold recent branches, rather than none or a call stack. */
static inline bool samples_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

#define MEMORY_FIELDS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC)

/* Whether its samples have room for the latency or the source of an access to memory. */
static inline bool samples_memory(const struct perf_event_attr *attr)
{
	return attr->sample_type & MEMORY_FIELDS;
}

/*
 * Reads a record's event id. `any` may be any attr of the file, since perf requires them all to put the id in the same
 * place. False if the record has none.
 */
bool record_event_id(const struct perf_event_attr *any, const uint8_t *record, uint64_t *id);
/* Reads the time, task and CPU of any kernel record. False if the record is too short to hold them. */
bool record_stamp(const struct perf_event_attr *attr, const uint8_t *record, struct stamp *stamp);
/* The size of the sample_id fields at the end of a record that is not a sample. */
size_t record_trailer_bytes(const struct perf_event_attr *attr);
bool sample_parse(const struct perf_event_attr *attr, const uint8_t *record, struct sample *sample);
