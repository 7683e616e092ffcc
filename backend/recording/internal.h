/* The parts of reading a perf.data file. The file is only ever read with pread, so it may shrink without harm. */
#pragma once

#include "backend/capture/producer.h"
#include "backend/recording/parser.h"
#include "backend/recording/scanner.h"

#define MAX_RECORDED_EVENTS 65536
#define MAX_RECORDED_IDS ((size_t)1 << 23)
#define MAX_FEATURE_BYTES (256 * MIB)

struct recorded_event {
	union attr attr;
	char name[256];
	char tracepoint[256];
	struct buf format;
	VEC(uint64_t) ids;
	bool has_samples;
};

/* The index's entry for one stretch of records, by which playback can skip it. */
struct block {
	uint64_t offset, end; /* without any trace that follows its last record */
	uint64_t horizon_ns;  /* no later block has an older record */
	uint64_t sampled;     /* a bit for each lane with samples in it, modulo 64 */
	uint64_t informed;    /* the same for other records. Sideband is for all lanes */
	uint64_t turn_ns;     /* the blocks of a folder's files are played in this order */
	size_t part;
};

/* A negative number stands for any lane. */
static inline uint64_t lane_bits(int lane)
{
	return lane < 0 ? UINT64_MAX : (uint64_t)1 << lane % 64;
}

/* One of a folder's files data.N. Its records are addressed as if they followed the head's, at `offset`. */
struct part {
	int fd;
	uint64_t offset, size;
};

struct recording {
	int fd;
	uint64_t size;
	uint64_t zeros_from; /* every byte from here to the end of the file is zero */
	struct section data;
	bool piped, swapped, compressed, unfinished, cut;
	bool lanes_decided;
	bool has_realtime_offset;
	int64_t realtime_offset_ns;
	uint64_t newest_sample_ns, newest_other_ns; /* the others are all records that are not samples */
	size_t long_bytes;
	char *symfs, *kallsyms, *kcore, *cache;
	VEC(struct part) parts;
	bool has_thread_files, joined;
	struct chunk *early; /* records from the end that are played first: see tail.c */
	uint32_t early_bytes;
	struct capture *capture; /* which owns this */
	VEC(struct recorded_event) events;
	struct buf features[FEATURE_BITS];
	uint64_t present[FEATURE_BITS / 64];
	struct buf trace_info;
	struct map build_ids; /* from a path's hash to its offset in the feature */
	VEC(struct block) blocks;
	/* What each lane's own perf.data holds. The key ALL_CPUS is what every one holds. */
	struct map data_bytes, aux_records;
};

static inline uint64_t recorded_u64(const struct recording *recording, const void *bytes)
{
	return recording->swapped ? __builtin_bswap64(load_u64(bytes)) : load_u64(bytes);
}

static inline uint32_t recorded_u32(const struct recording *recording, const void *bytes)
{
	return recording->swapped ? __builtin_bswap32(load_u32(bytes)) : load_u32(bytes);
}

static inline bool has_feature(const struct recording *recording, int feature)
{
	return recording->present[feature / 64] >> feature % 64 & 1;
}

static inline struct parser feature_parser(const struct recording *recording, int feature)
{
	return (struct parser){ recording->features[feature].data, recording->features[feature].size,
				recording->swapped, false };
}

#define error_in_file(err, offset, format, ...)                                                                        \
	error_set(err, EINVAL, format " at offset %llu", ##__VA_ARGS__, (unsigned long long)(offset))

/*
 * Gives the path of the file with the header, which is `source` unless that is a folder. Notes what else a folder has.
 */
int folder_open(struct recording *recording, const char *source, struct buf *head, struct error *err);
/* Extends the data by the folder's other files. The head's features cannot be read afterwards. */
void folder_join(struct recording *recording);
/* Which file holds an offset: 0 for the head, and N for parts.items[N - 1]. */
size_t part_number(const struct recording *recording, uint64_t offset);
uint64_t part_end(const struct recording *recording, size_t number);

/* Finds the threads and mappings that perf described only at the end. It starts zeroed. */
struct tail {
	struct buf records;
	struct map changes;
	bool follows_data, has_mappings, has_times, absent;
};

/* Takes each record in file order. False without memory. */
bool tail_note(struct tail *tail, const uint8_t *record, uint64_t time_ns);
/* Sets the recording's `early`. 0 or -ENOMEM. */
int tail_finish(struct tail *tail, struct recording *recording);
void tail_fini(struct tail *tail);

/* Reads the header, and in the file format the events and the features. */
int header_read(struct recording *recording, struct error *err);
/* Takes in one of the records that the pipe format has in place of a header. */
int header_take_record(struct recording *recording, const uint8_t *record, uint64_t offset, struct section payload,
		       struct error *err);
/* The event that a kernel record belongs to, or NULL. */
const struct recorded_event *recorded_event_of(const struct recording *recording, const uint8_t *record);
struct recorded_event *recorded_event_by_id(const struct recording *recording, uint64_t id);

/* Names an event from a field of that size, which event_name_write may have made. An empty one changes nothing. */
void recorded_event_name(struct recorded_event *event, const char *field, size_t size);
/* Reads the machine, the events' names and formats, and the build ids from the features. 0 or -ENOMEM. */
int features_interpret(struct recording *recording, struct buf *status);
int tracing_data_interpret(struct recording *recording);

int playback_next(struct playback_reader *reader, struct segment *segment);
void playback_free(struct playback *playback);

void attr_swap(union attr *attr);
/* Converts a record to our byte order. Its header must have been converted already. */
void record_swap(const struct recording *recording, uint8_t *record);

/* Reads the whole file once, at mount, to find its blocks, lanes, statistics and gaps. */
int index_build(struct recording *recording, struct error *err);
