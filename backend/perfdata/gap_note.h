/*
 * How a perf.data file tells of the gaps for which perf has no record. A note is a record of the obsolete type
 * EVENT_TYPE, which perf skips without a word, and is known by its first field.
 */
#pragma once

#include "backend/perfdata/record.h"

#define GAP_NOTE_MAGIC 0x0150414753465254 /* "TRFSGAP" and a version */
/*
 * In the reserved field of its trailer, this marks a LOST or AUX record that only repeats a note so that perf counts
 * it. We must not count it a second time.
 */
#define ECHO_MARK 0x4f484345

/* The fields are those of a row in `gaps`. They are all 64-bit words, so that the other byte order is easy to read. */
struct gap_note {
	struct perf_event_header header;
	uint64_t magic, cause, aux, cpu, time_ns, offset, size;
};

/* Whether the record is a note. If so, gives its fields in our byte order. */
static inline bool gap_note_read(const uint8_t *record, struct gap_note *note)
{
	if (record_header(record).type != RECORD_EVENT_TYPE || record_header(record).size < sizeof(*note))
		return false;
	memcpy(note, record, sizeof(*note));
	if (note->magic == __builtin_bswap64(GAP_NOTE_MAGIC))
		for (size_t at = HEADER_BYTES; at < sizeof(*note); at += 8)
			store_u64((uint8_t *)note + at, __builtin_bswap64(load_u64(record + at)));
	return note->magic == GAP_NOTE_MAGIC;
}

static inline bool record_is_echo(const uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	size_t fixed = header.type == PERF_RECORD_LOST ? sizeof(struct lost_record) : sizeof(struct aux_record);

	return (header.type == PERF_RECORD_LOST || header.type == PERF_RECORD_AUX) &&
	       header.size == fixed + sizeof(struct live_trailer) && record_trailer(record).reserved == ECHO_MARK;
}

/* How many records this one says were dropped. The record must be one that we recorded or made. */
static inline uint64_t record_lost_count(const uint8_t *record)
{
	if (record_header(record).type == PERF_RECORD_LOST)
		return load_u64(record + offsetof(struct lost_record, lost));
	return record_header(record).type == PERF_RECORD_LOST_SAMPLES ? load_u64(record + HEADER_BYTES) : 0;
}

/* Whether the record is about other data, which it may say was lost, and holds none of its own. */
static inline bool record_may_tell_loss(const uint8_t *record)
{
	uint32_t type = record_header(record).type;

	return type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES || type == PERF_RECORD_AUX;
}
