#include "backend/perfdata/sample.h"

#define TRAILER_FIELDS                                                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |               \
	 PERF_SAMPLE_IDENTIFIER)
#define BRANCH_COUNTERS (1u << 19)

/* A bounds-checked reader. Reading past the end gives zeros or NULL and sets a flag, so the caller checks once. */
struct reader {
	const uint8_t *at, *end;
	bool overrun;
};

static inline const uint8_t *take(struct reader *reader, uint64_t count, size_t size)
{
	const uint8_t *start = reader->at;

	if (count > UINT16_MAX || count * size > (size_t)(reader->end - start)) {
		reader->overrun = true;
		return NULL;
	}
	reader->at += count * size;
	return start;
}

static inline uint64_t take_u64(struct reader *reader, uint64_t present)
{
	const uint8_t *word = present ? take(reader, 1, 8) : NULL;

	return word ? load_u64(word) : 0;
}

size_t record_trailer_bytes(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? field_bytes(attr->sample_type & TRAILER_FIELDS) : 0;
}

bool record_event_id(const struct perf_event_attr *any, const uint8_t *record, uint64_t *id)
{
	struct perf_event_header header = record_header(record);
	uint64_t type = any->sample_type;
	bool sample = header.type == PERF_RECORD_SAMPLE;
	size_t skipped = 0;

	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!sample && !any->sample_id_all))
		return false;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		skipped = field_bytes(type &
				      (sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
					      : PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID));
	if (header.size < HEADER_BYTES + skipped + 8)
		return false;
	*id = load_u64(sample ? record + HEADER_BYTES + skipped : record + header.size - skipped - 8);
	return true;
}

/* A sample and a trailer have these in the same order, but for the data address, which is returned. */
static inline uint64_t take_stamp(struct reader *reader, uint64_t type, struct stamp *stamp)
{
	const uint8_t *task = type & PERF_SAMPLE_TID ? take(reader, 1, 8) : NULL, *cpu;
	uint64_t address;

	stamp->pid = task ? load_u32(task) : NO_PID;
	stamp->tid = task ? load_u32(task + 4) : NO_PID;
	stamp->time_ns = take_u64(reader, type & PERF_SAMPLE_TIME);
	address = take_u64(reader, type & PERF_SAMPLE_ADDR);
	take_u64(reader, type & PERF_SAMPLE_ID);
	take_u64(reader, type & PERF_SAMPLE_STREAM_ID);
	cpu = type & PERF_SAMPLE_CPU ? take(reader, 1, 8) : NULL;
	stamp->cpu = cpu && load_u32(cpu) <= INT32_MAX ? (int32_t)load_u32(cpu) : NO_CPU;
	if (stamp->time_ns == UINT64_MAX)
		stamp->time_ns = NO_TIME;
	return address;
}

static struct reader body_of(const uint8_t *record)
{
	return (struct reader){ record + HEADER_BYTES, record + record_header(record).size, false };
}

bool record_stamp(const struct perf_event_attr *attr, const uint8_t *record, struct stamp *stamp)
{
	struct reader reader = body_of(record);
	uint64_t type = attr->sample_type;

	if (record_header(record).type == PERF_RECORD_SAMPLE) {
		take_u64(&reader, type & PERF_SAMPLE_IDENTIFIER);
		take_u64(&reader, type & PERF_SAMPLE_IP);
	} else {
		size_t trailer = record_trailer_bytes(attr);

		type = trailer ? type & TRAILER_FIELDS : 0;
		if (take(&reader, trailer, 1))
			reader.at = reader.end - trailer;
		else
			type = 0;
	}
	take_stamp(&reader, type, stamp);
	return !reader.overrun;
}

static void skip_counts(struct reader *reader, uint64_t format)
{
	uint64_t members = format & PERF_FORMAT_GROUP ? take_u64(reader, true) : 1;

	take(reader, 1, field_bytes(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
	take(reader, members, 8 + field_bytes(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

static void take_branches(struct reader *reader, const struct perf_event_attr *attr, struct sample *sample)
{
	sample->branch_count = take_u64(reader, true);
	/* With no branch data at all the kernel leaves the index out, and only the record's size tells. */
	take_u64(reader, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX &&
				 (sample->branch_count ||
				  (size_t)(reader->end - reader->at) > field_bytes(attr->sample_type & MEMORY_FIELDS)));
	sample->branches = take(reader, sample->branch_count, BRANCH_ENTRY_BYTES);
	if (attr->branch_sample_type & BRANCH_COUNTERS)
		take(reader, sample->branch_count, 8);
}

static void take_user_state(struct reader *reader, const struct perf_event_attr *attr, struct sample *sample)
{
	uint64_t reserved;

	sample->register_abi = take_u64(reader, attr->sample_type & PERF_SAMPLE_REGS_USER);
	sample->register_mask = sample->register_abi ? attr->sample_regs_user : 0;
	sample->registers = take(reader, 1, field_bytes(sample->register_mask));
	reserved = take_u64(reader, attr->sample_type & PERF_SAMPLE_STACK_USER);
	sample->stack = take(reader, reserved, 1);
	sample->stack_size = min_u64(take_u64(reader, reserved), reserved);
}

static void take_memory(struct reader *reader, uint64_t type, struct sample *sample)
{
	uint64_t weight = take_u64(reader, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));

	/* In either byte order, the struct has the access's latency in the word's low half. */
	sample->latency = type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight : weight;
	sample->data_source = take_u64(reader, type & PERF_SAMPLE_DATA_SRC);
}

bool sample_parse(const struct perf_event_attr *attr, const uint8_t *record, struct sample *sample)
{
	struct reader reader = body_of(record);
	uint64_t type = attr->sample_type;

	*sample = (struct sample){ .misc = record_header(record).misc, .has_ip = type & PERF_SAMPLE_IP };
	take_u64(&reader, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_u64(&reader, type & PERF_SAMPLE_IP);
	sample->data_address = take_stamp(&reader, type, &sample->stamp);
	sample->period = type & PERF_SAMPLE_PERIOD ? take_u64(&reader, true) : attr->freq ? 1 : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		skip_counts(&reader, attr->read_format);
	sample->callchain_count = take_u64(&reader, type & PERF_SAMPLE_CALLCHAIN);
	sample->callchain = take(&reader, sample->callchain_count, 8);
	if (type & PERF_SAMPLE_RAW) {
		const uint8_t *size = take(&reader, 1, 4);

		sample->raw_size = size ? load_u32(size) : 0;
		sample->raw = take(&reader, sample->raw_size, 1);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(&reader, attr, sample);
	if (type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
		take_user_state(&reader, attr, sample);
	if (samples_memory(attr))
		take_memory(&reader, type, sample);
	return !reader.overrun;
}
