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
