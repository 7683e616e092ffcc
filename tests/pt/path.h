/* The compact form of valgrind's log: one struct path_head, and then a struct run for each branch that ran. */
#pragma once

#include "tests/guest/pt-truth/path.h"
#include "tests/pt/recording.h"

#define MAX_MAPPINGS 64

struct path_head {
	uint64_t mapping_count;
	struct made_mapping mappings[MAX_MAPPINGS];
};

/* Instructions that ran in a row. The next run's `first` shows where the last of them went. */
struct run {
	uint64_t first;
	uint32_t bytes;
	uint16_t instructions;
	uint8_t last_size;
	uint8_t flow; /* of the last one; FLOW_NONE if something other than an instruction ended the run */
};
