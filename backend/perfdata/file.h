/* perf.data's file format. */
#pragma once

#include "backend/perfdata/record.h"

#define FEATURE_BITS 256

struct section {
	uint64_t offset, size;
};

struct file_header {
	char magic[8];
	uint64_t size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[FEATURE_BITS / 64];
};

#define BUILD_ID_HAS_SIZE 0x8000

/* An entry of the build id feature. The path follows. */
struct build_id_record {
	struct perf_event_header header;
	uint32_t pid;
	uint8_t id[20], id_size, reserved[3];
};

struct capture;
struct blob;
struct body;

/* A file's start: room for the header, the events, `aside` where perf does not look, and the data's first record. */
void file_start(struct capture *capture, const struct buf *aside, struct file_header *header, struct buf *out);
/* Makes what follows the data that the header describes. `compression` is that feature's bytes, or empty. */
void file_end(const struct body *body, const struct buf *compression, struct file_header *header, struct buf *out);
/* Adds a file's start to a blob. Gives where to copy the header once it is complete, or NULL. */
uint8_t *file_begin(struct capture *capture, struct file_header *header, struct blob *blob);
/*
 * Adds the table of sections that follows the data, at offset `at`, and the features whose bits are in `present`.
 * The AUX index comes last, and the caller adds `more_index` further bytes of it.
 */
void features_assemble(const struct buf features[FEATURE_COUNT], uint64_t present, uint64_t at, uint64_t more_index,
		       struct buf *out);
