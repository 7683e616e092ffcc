/* One CPU's Arm SPE records, and the names of what they hold. */
#pragma once

#include "backend/decode/decoders.h"
#include "backend/decode/spe_packet.h"

/* All zeros is a new one. */
struct spe_reader {
	struct spe_record record; /* the last one given */
	bool given;
	bool damaged; /* the record under way is, and that has been told */
};

/* Gives an enum step, or -errno; the input has the record's time and thread. */
int spe_next(struct spe_reader *reader, struct input *input);
int spe_next_operation(struct input *input, struct operation *operation);
/* The model of the input's CPU, or 0. */
uint64_t spe_midr(const struct input *input);

/* Each adds words joined by commas, or "-". */
void spe_describe_operation(const struct spe_record *record, struct buf *out);
void spe_describe_events(const struct spe_record *record, struct buf *out);
void spe_describe_source(const struct spe_record *record, uint64_t midr, struct buf *out);
