/*
 * A recording as it lies in its file: where its parts are, and its records in file order.
 *
 * This is for code that copies a recording. To read what was recorded, use a cursor on its capture.
 */
#pragma once

#include "backend/perfdata/file.h"
#include "backend/recording/recording.h"

#include <zstd.h>

#define STRETCH_BYTES (256 * KIB)

struct recording_layout {
	uint64_t file_bytes;
	uint64_t data_offset; /* of the first record, where a scanner starts */
	bool is_whole_file;   /* it is in the file format, and is not cut short */
	bool is_compressed;   /* a scanner can then start only at the first record */
	bool is_swapped;      /* its byte order is not ours */
};

/* How much a perf.data file made from one lane holds. */
struct lane_extent {
	uint64_t data_bytes, aux_records;
};

struct recording_layout recording_layout(const struct recording *recording);
/* The capture that owns the recording. */
struct capture *recording_capture(const struct recording *recording);
/* For one lane, or ALL_CPUS. */
struct lane_extent recording_extent(const struct recording *recording, int lane);
/* A feature section's bytes, in the file's byte order. NULL if the file does not have that feature. */
const struct buf *recording_feature(const struct recording *recording, int feature);
/* Adds a feature in the byte order that it does not have. False if its layout is unknown, or it does not fit that. */
bool recording_swap_feature(const struct recording *recording, int feature, struct buf *out);
/* Reads bytes that lie in the file. 0, or -EIO if it has shrunk. */
int recording_read(const struct recording *recording, uint64_t offset, void *bytes, size_t size);

/* Walks the records. To start one, set `recording` and the file offset `at`, and zero the rest. */
struct scanner {
	const struct recording *recording;
	uint64_t at, inflated;
	size_t part; /* the file of a folder that is being read */
	bool cut;    /* it ended before the data should have */
	ZSTD_DStream *inflater;
	struct buf input, carry;
	size_t input_taken;
	bool more_output;
};

/* Whole records in our byte order, decompressed. */
struct stretch {
	struct chunk *chunk;
	size_t size;
	uint64_t offset;
	struct section payload; /* the bytes that follow the last record outside its own size, as after AUXTRACE */
};

/* Reads about `wanted` bytes. Returns 1 with a stretch, whose chunk the caller puts; 0 at the end; or -errno. */
int scanner_next(struct scanner *scanner, size_t wanted, struct stretch *stretch, struct error *err);
void scanner_fini(struct scanner *scanner);

#define NO_OWNER (-2)
#define NO_LANE (-3) /* the record is in the whole recording's perf.data, and in no lane's */

/* The lane whose own perf.data holds this record: ALL_CPUS for all, NO_OWNER for none. Also gives its stamp. */
int record_owner(const struct recording *recording, const uint8_t *record, struct stamp *stamp);

/* Whether the perf.data of `lane`, which may be ALL_CPUS, holds the records that have this owner. */
static inline bool lane_holds(int lane, int owner)
{
	return owner != NO_OWNER && (owner == ALL_CPUS || lane == ALL_CPUS || owner == lane);
}
