/* What a decoder of Intel PT must know beside the packets: the CPU's errata, its clocks, and the address filters. */
#pragma once

#include "backend/decode/input_state.h"
#include "backend/decode/pt_filter.h"

#include <intel-pt.h>

/* The ranges that hold from that many instructions after a PSB. */
struct range_change {
	uint64_t instructions;
	struct pt_ranges ranges;
};

/* All zeros is one that has not been read yet. */
struct pt_settings {
	struct pt_config config; /* for libipt, but for the buffer and the flags. `config.errata` serves any decoder */
	struct pt_filters filters;
	struct pt_ranges ranges; /* in the process that was running when they were last placed */
	uint64_t space_key;
	/* A live stretch is decoded again as it grows, and must then meet the same ranges at the same points. */
	VEC(struct range_change) changes;
	size_t repeated;
};

/* Fills in the configuration and the filters. The input must have had its first bytes. */
void pt_settings_read(struct pt_settings *settings, const struct input *input);
void pt_settings_fini(struct pt_settings *settings);

/* These two keep the ranges of one of libipt's decoders right. They return 0 or -ENOMEM. */

/* Call this when decoding starts at a PSB. `again` says that it is the same PSB as last time. */
int pt_settings_start(struct pt_settings *settings, bool again);
/*
 * Call this before each step, with the decoder's own configuration and the instructions since the PSB. `repeating` says
 * that an earlier pass has been here.
 */
int pt_settings_step(struct pt_settings *settings, const struct input *input, const struct pt_config *decoders,
		     uint64_t instructions, bool repeating);
