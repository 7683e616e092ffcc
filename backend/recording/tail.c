/*
 * With --tail-synthesize, which --overwrite implies, perf describes the threads and mappings when it stops and not when
 * it starts. Those records have no time and follow the last sample. Playback gives them first as well, except for what
 * is known to have come about during the recording, which would put later names on earlier samples.
 */
#include "backend/recording/internal.h"

enum change { NEW_PROCESS, NEW_NAME, NEW_MAPPING };

static uint64_t change_key(enum change change, uint32_t id, uint64_t address)
{
	const uint64_t facts[] = { change, id, address };

	return hash_bytes(facts, sizeof(facts), 0);
}

static bool is_mapping(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

static uint32_t pid_of(const uint8_t *record)
{
	return load_u32(record + HEADER_BYTES);
}

/* What a COMM, FORK or MMAP record sets. A FORK has the parent's pid between the pid and the tid. */
static uint64_t subject_of(const uint8_t *record)
{
	uint32_t type = record_header(record).type;

	if (is_mapping(type))
		return change_key(NEW_MAPPING, pid_of(record), load_u64(record + offsetof(struct mmap_record, start)));
	return change_key(NEW_NAME, load_u32(record + HEADER_BYTES + (type == PERF_RECORD_FORK ? 8 : 4)), 0);
}

static bool note_change(struct tail *tail, const uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	bool begins = header.type == PERF_RECORD_FORK
			      ? pid_of(record) != load_u32(record + HEADER_BYTES + 4)
			      : header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;

	return map_insert(&tail->changes, subject_of(record)) &&
	       (!begins || map_insert(&tail->changes, change_key(NEW_PROCESS, pid_of(record), 0)));
}

void tail_fini(struct tail *tail)
{
	buf_fini(&tail->records);
	map_fini(&tail->changes);
}

bool tail_note(struct tail *tail, const uint8_t *record, uint64_t time_ns)
{
	struct perf_event_header header = record_header(record);

	if (tail->absent)
		return true;
	if (header.type == PERF_RECORD_SAMPLE || header.type == RECORD_AUXTRACE) {
		tail->follows_data = true;
		tail->records.size = 0;
		/* Mappings without a time that come before data were described at the start, as usual. */
		tail->absent = tail->has_mappings;
		return true;
	}
	if ((!is_mapping(header.type) && header.type != PERF_RECORD_COMM && header.type != PERF_RECORD_FORK) ||
	    header.size < HEADER_BYTES + 16)
		return true;
	if (time_ns != NO_TIME) {
		tail->has_times = true;
		return note_change(tail, record);
	}
	tail->has_mappings |= is_mapping(header.type);
	if (tail->follows_data && tail->records.size < MAX_FEATURE_BYTES)
		buf_add(&tail->records, record, header.size);
	return !tail->records.failed;
}

int tail_finish(struct tail *tail, struct recording *recording)
{
	const struct perf_event_attr *attr = recording->events.count ? &recording->events.items[0].attr.pe : NULL;
	SCOPED_BUF(early);

	/* Where the kernel's own records have no time either, perf's cannot be told from them. */
	if (tail->absent || !tail->records.size || !attr || !attr->sample_id_all ||
	    !(tail->has_times || attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	record_each(record, (const uint8_t *)tail->records.data, tail->records.size)
		if (!map_find(&tail->changes, subject_of(record)) &&
		    !map_find(&tail->changes, change_key(NEW_PROCESS, pid_of(record), 0)))
			buf_add(&early, record, record_header(record).size);
	if (early.size && !early.failed)
		recording->early = chunk_copy(early.data, early.size);
	recording->early_bytes = (uint32_t)early.size;
	return early.failed || (early.size && !recording->early) ? -ENOMEM : 0;
}
