/* Arm SPE's packets, and the records that they make up. Pure functions, safe on any bytes. */
#pragma once

#include "base.h"

enum spe_field {
	SPE_PC,
	SPE_TARGET,
	SPE_DATA_VA,
	SPE_DATA_PA,
	SPE_PREVIOUS_TARGET,
	SPE_LATENCY,
	SPE_ISSUE_LATENCY,
	SPE_TRANSLATION_LATENCY,
	SPE_OPERATION, /* its class, shifted left by 8, and its payload */
	SPE_EVENTS,
	SPE_SOURCE,
	SPE_CONTEXT_EL1,
	SPE_CONTEXT_EL2,
	SPE_TIMESTAMP,
	SPE_FIELDS,
	/* Packets that give no field. */
	SPE_IGNORED = SPE_FIELDS,
	SPE_END,
	SPE_BAD,
};

struct spe_packet {
	enum spe_field field;
	uint64_t value; /* an address is extended to 64 bits, without its tag and state bits */
};

struct spe_record {
	uint32_t present; /* a bit for each field */
	uint64_t values[SPE_FIELDS];
};

static inline bool spe_has(const struct spe_record *record, enum spe_field field)
{
	return record->present >> field & 1;
}

/*
 * Parses one packet. Returns its size, or 0 if `bytes` holds only part of it. `offset` is the position of `bytes` in
 * the trace, which alignment packets depend on.
 */
size_t spe_parse_packet(const uint8_t *bytes, size_t size, uint64_t offset, struct spe_packet *packet);
