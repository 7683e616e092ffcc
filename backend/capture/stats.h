/* A capture's account of what it kept and lost: the numbers in the file `stats`, and the rows of the file `gaps`. */
#pragma once

#include "base.h"

/* Stands for a size, an offset or an index that is not known. */
#define UNKNOWN UINT64_MAX

struct buf;
struct capture;
struct segment;

/* The keys before STAT_RECORDS are the rings' present sizes and positions. */
enum stat_key {
	STAT_DATA_SIZE,
	STAT_DATA_HEAD,
	STAT_DATA_TAIL,
	STAT_AUX_SIZE,
	STAT_AUX_HEAD,
	STAT_AUX_TAIL,
	STAT_RECORDS,
	STAT_SAMPLES,
	STAT_AUX_BYTES,
	STAT_LOST_RECORDS,
	STAT_AUX_TRUNCATED,
	STAT_AUX_PARTIAL,
	STAT_AUX_COLLISIONS,
	STAT_AUX_RESTARTS,
	STAT_THROTTLES,
	STAT_BACKLOG_BYTES,
	STAT_AUX_FIRST_OFFSET,
	STAT_READERS,
	STAT_OVERRUNS,
	STAT_OVERRUN_BYTES,
	STAT_WAKEUPS,
	STAT_COUNT,
};

struct stats {
	uint64_t values[STAT_COUNT];
	bool incomplete;
};

/* Files store these numbers, so they must never change. */
enum gap_cause {
	GAP_LOST_RECORDS,
	GAP_LOST_SIDEBAND,
	GAP_TRUNCATED,
	GAP_PARTIAL,
	GAP_OVERRUN,
	GAP_SIDEBAND_EXPIRED,
	GAP_UNDRAINED,
	GAP_CUT_SHORT,
	GAP_MORE,
	/*
	 * The causes below do not mark the capture as incomplete: the user asked for the hole, or we did not cause it.
	 */
	GAP_FLUSH,
	GAP_SNAPSHOT,
	GAP_OFFLINE,
	GAP_REOPENED,
	GAP_STOPPED,
};

#define GAP_CAUSES (GAP_STOPPED + 1)

/* One place where data is missing. `offset` is in the lane's trace if `aux` is set, and otherwise in its records. */
struct gap {
	uint64_t time_ns, offset, size;
	int cpu;
	bool aux;
	enum gap_cause cause;
	bool of_tracer; /* the lost records came from the tracer's ring, so none was a sample */
	/* When the row was listed: the lane's count of changes to its gaps, and the capture's sequence number. */
	uint64_t serial, seq;
};

/* All the gaps of one cause in one stream, even those that have no row of their own. */
struct gap_total {
	uint64_t times, size;
};

typedef VEC(struct gap) gap_list;

const char *gap_cause_name(enum gap_cause cause);
/* Adds the record by which a perf.data file tells of this gap. */
void gap_write_note(const struct gap *gap, struct buf *out);

/* Counts, as an overrun, a segment that a spool took and could not write. */
void capture_note_unwritten(struct capture *capture, const struct segment *segment);

/* The statistics of one CPU, or the sums for ALL_CPUS. -ENOENT if that CPU has no lane. */
int capture_stats(struct capture *capture, int cpu, struct stats *stats);
/* Adds the gaps of one CPU or ALL_CPUS to the list, and sorts it. -ENOMEM if some had to be left out. */
int capture_gaps(struct capture *capture, int cpu, gap_list *gaps);
