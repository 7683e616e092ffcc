/* One spooled perf.data, in the file format. */
#pragma once

#include "backend/export/writer.h"
#include "backend/perfdata/file.h"
#include "backend/spool/sink.h"

#include <zstd.h>

/* What a file has been given up to an offset at which a record ends. */
struct file_mark {
	uint64_t offset;
	uint64_t records; /* with those that its LOST records stand for */
	uint64_t aux_bytes;
	size_t losses; /* the size of spool_file.losses */
};

/* What could not be written, and so has to be told as a loss in the next bytes that can. */
struct spool_debt {
	uint64_t records;
	bool trace;
	int cpu;           /* of the newest of those */
	struct buf losses; /* records from SEGMENT_LOSSES */
};

/* Adds a segment that will not be written. */
void spool_debt_add(struct spool_debt *debt, const struct segment *segment);

static inline bool spool_debt_is_owed(const struct spool_debt *debt)
{
	return debt->records || debt->trace || debt->losses.size;
}

struct spool_file {
	int fd;
	struct file_header header;
	struct sink sink;
	struct body body;
	struct stream plain, out;
	ZSTD_CCtx *compressor;
	uint64_t feature_bytes;     /* an estimate of the size of the feature sections that will end the file */
	VEC(struct file_mark) ends; /* the first, and the recent ones */
	struct file_mark given;
	struct buf losses; /* a copy of its SEGMENT_LOSSES, in case they do not reach the disk */
	int last_cpu;
};

/* Takes over the descriptor. A failure shows in sink.error. */
void spool_file_begin(struct spool_file *file, int fd, struct capture *capture, bool compress);
/* Takes over the segment. */
void spool_file_add(struct spool_file *file, struct segment *segment);
/* Writes the records that tell of the debt, and clears it. */
void spool_file_pay(struct spool_file *file, struct spool_debt *debt);
/* Whether the file has lost its name, as when its folder is removed. */
bool spool_file_is_gone(const struct spool_file *file);
/*
 * Completes and closes the file. Returns 0 or -errno. After an error it keeps as many records as it can, and sets
 * *lost_bytes to the size of the rest. header.data.size is 0 if nothing was kept. The file itself tells of that loss if
 * it can, and otherwise the loss is added to the debt.
 */
int spool_file_end(struct spool_file *file, uint64_t *lost_bytes, struct spool_debt *debt);
