/* One spooled perf.data, in the file format. */
#pragma once

#include "backend/export/writer.h"
#include "backend/perfdata/file.h"
#include "backend/spool/sink.h"

#include <zstd.h>

struct spool_file {
	int fd;
	struct file_header header;
	struct sink sink;
	struct body body;
	struct stream plain, out;
	ZSTD_CCtx *compressor;
	uint64_t feature_bytes; /* an estimate of the size of the feature sections that will end the file */
	VEC(uint64_t) ends;     /* recent offsets at which a record ends */
};

/* Takes over the descriptor. A failure shows in sink.error. */
void spool_file_begin(struct spool_file *file, int fd, struct capture *capture, bool compress);
/* Takes over the segment. */
void spool_file_add(struct spool_file *file, struct segment *segment);
/*
 * Completes and closes the file. Returns 0 or -errno. After an error it keeps as many records as it can, and sets
 * *lost_bytes to the size of the rest. header.data.size is 0 if nothing was kept.
 */
int spool_file_end(struct spool_file *file, uint64_t *lost_bytes);
