/* The records of perf's rings and files. */
#pragma once

#include "attr.h"
#include "text.h"

#define PERF_MAGIC "PERFILE2"
#define HEADER_BYTES sizeof(struct perf_event_header)
#define NO_PID UINT32_MAX
#define KERNEL_MAP_NAME "[kernel.kallsyms]"

/* The types that perf adds to the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
};

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNTS = 7,
	FEATURE_CPU_MODEL = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_AUX_INDEX = 18,
	FEATURE_SAMPLE_TIMES = 21,
	FEATURE_CLOCK_RESOLUTION = 23,
	FEATURE_DIRECTORY = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_COUNT = 32, /* as many as perf 6.1 knows; it stops reading at any other */
	FEATURE_SIMPLEPERF_INFO = 129,
};

#define EVENT_UPDATE_NAME 2

/* Every event that we open has these sample fields, so that the drain finds them at fixed offsets. */
#define LIVE_SAMPLE_TYPE                                                                                               \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* The sample_id fields that LIVE_SAMPLE_TYPE puts at the end of every record other than a sample. */
struct live_trailer {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t id;
};

struct live_sample {
	struct perf_event_header header;
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time;
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
};

/* FORK and EXIT. */
struct task_record {
	struct perf_event_header header;
	uint32_t pid, ppid, tid, ptid;
	uint64_t time;
};

/* How MMAP2 tells one file from another of the same name, unless its header says that this is a build id. */
struct file_identity {
	uint32_t major, minor;
	uint64_t inode, generation;
};

/* There a build id has its size in the first byte, and itself from this one on. */
#define MMAP_BUILD_ID_AT 4

/* An MMAP2 record, which the path follows. In a plain MMAP record, the path starts where `identity` is. */
struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, offset;
	struct file_identity identity;
	uint32_t protection, flags;
};

/* The name follows. */
struct ksymbol_record {
	struct perf_event_header header;
	uint64_t start;
	uint32_t length;
	uint16_t type, flags;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, lost;
};

/*
 * THROTTLE and UNTHROTTLE. Those that the daemon writes when off-cpu stops and starts name no task, and have the number
 * of CPUs in `stream_id`.
 */
struct throttle_record {
	struct perf_event_header header;
	uint64_t time, id, stream_id;
};

struct aux_record {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

/* The payload follows, outside header.size. */
struct auxtrace_record {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t index, tid, cpu, reserved;
};

static inline struct perf_event_header record_header(const void *record)
{
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	return header;
}

static inline struct live_trailer record_trailer(const void *record)
{
	struct live_trailer trailer;

	memcpy(&trailer, (const char *)record + record_header(record).size - sizeof(trailer), sizeof(trailer));
	return trailer;
}

/* Whether records of this type concern every CPU, wherever they were written. */
static inline bool record_is_sideband(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
	       (type >= PERF_RECORD_NAMESPACES && type <= PERF_RECORD_TEXT_POKE);
}

/* Iterates over records. It checks no sizes, so the bytes must already be known to be whole records. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define record_each(record, bytes, length)                                                                             \
	for (const uint8_t *record = (const uint8_t *)(bytes); record && record < (const uint8_t *)(bytes) + (length); \
	     record += record_header(record).size)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A record is begun, added to, and ended, which pads it and sets its size. */
size_t record_begin(struct buf *out, uint32_t type);
void record_end(struct buf *out, size_t start);
/* Adds a kernel-type record: its fixed part, header included, then a name if it has one, then the trailer. */
void record_add(struct buf *out, const void *fixed, size_t size, const char *name, const struct live_trailer *trailer);
void record_add_lost(struct buf *out, uint64_t lost, const struct live_trailer *trailer);
/* Adds the record that makes perf report lost trace at this offset of the AUX data. */
void record_add_truncation(struct buf *out, uint64_t offset, const struct live_trailer *trailer);
