/* One CPU's Arm SPE records, and the names of what they hold. */
#pragma once

#include "backend/decode/decoders.h"
#include "backend/decode/spe_packet.h"

/* The state of one reader. Zero it to begin. */
struct spe_reader {
	struct spe_record record; /* the record being read, or just returned */
	bool given;               /* `record` is complete, so the next step starts a new one */
	bool damaged;             /* the current record has a bad packet, which has already been reported */
};

/*
 * Reads the next record into `reader->record`; input_stamp then gives its time and thread. Returns an enum step, or
 * -errno.
 */
int spe_next(struct spe_reader *reader, struct input *input);
int spe_next_operation(struct input *input, struct operation *operation);
/* The MIDR_EL1 value of the input's CPU, or 0 if unknown. What a data source code means depends on that model. */
uint64_t spe_midr(const struct input *input);

/* Each appends the names that apply to the record, joined by commas, or "-" if there are none. */
void spe_describe_operation(const struct spe_record *record, struct buf *out);
void spe_describe_events(const struct spe_record *record, struct buf *out);
void spe_describe_source(const struct spe_record *record, uint64_t midr, struct buf *out);
/* "load" or "store", or NULL for any other operation. */
const char *spe_access(const struct spe_record *record);
/* Like spe_describe_source, but a source without a name gives way to what the record's cache events tell. */
void spe_describe_level(const struct spe_record *record, uint64_t midr, struct buf *out);
