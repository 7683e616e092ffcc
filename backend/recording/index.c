/* The one pass over a recording at mount. It keeps a few words for each stretch, and none for a record. */
#include "backend/recording/internal.h"

#include "backend/perfdata/gap_note.h"

#define MAX_LANES 65536
#define MAX_PIECES ((size_t)1 << 22)
#define AUX_SEGMENT_BYTES MIB
#define MAX_THREAD_ID ((1 << 24) - 2)
#define LOST_SAMPLES_FILTERED (1 << 15)

struct indexer {
	struct recording *recording;
	struct map lanes;
	struct lane *last;
	size_t pieces;
	uint64_t lost, lost_totals;
	struct tail tail;
};

static bool is_kept_as_it_is(uint32_t type)
{
	return type == RECORD_FINISHED_ROUND || type == RECORD_AUXTRACE_INFO || type == RECORD_TIME_CONV;
}

static int lane_number(const struct recording *recording, uint32_t id)
{
	return id < (recording->capture->per_thread ? MAX_THREAD_ID : MAX_CPUS) ? (int)id : ALL_CPUS;
}

int record_owner(const struct recording *recording, const uint8_t *record, struct stamp *stamp)
{
	struct perf_event_header header = record_header(record);
	const struct recorded_event *event = header.type < RECORD_ATTR ? recorded_event_of(recording, record) : NULL;
	struct auxtrace_record aux;
	struct gap_note note;
	int lane;

	*stamp = (struct stamp){ NO_TIME, NO_PID, NO_PID, NO_CPU };
	if (header.type == RECORD_AUXTRACE && header.size >= sizeof(aux)) {
		memcpy(&aux, record, sizeof(aux));
		aux.cpu = recording->capture->per_thread ? aux.tid : aux.cpu;
		return lane_number(recording,
				   lane_number(recording, aux.cpu) == ALL_CPUS ? aux.index % MAX_CPUS : aux.cpu);
	}
	/* Lost sideband harms every lane. */
	if (gap_note_read(record, &note))
		return note.cause == GAP_LOST_SIDEBAND ? ALL_CPUS : lane_number(recording, (uint32_t)note.cpu);
	/* perf stops at a type or an id that it does not know. */
	if (!event || !record_stamp(&event->attr.pe, record, stamp) || header.type > PERF_RECORD_AUX_OUTPUT_HW_ID)
		return is_kept_as_it_is(header.type) ? ALL_CPUS : NO_OWNER;
	lane = lane_number(recording, (uint32_t)capture_lane_of(recording->capture, stamp));
	if (lane == ALL_CPUS && header.type == PERF_RECORD_SAMPLE)
		return NO_LANE;
	return record_is_sideband(header.type) ? ALL_CPUS : lane;
}

/* Samples that do not say their CPU can only be told apart by thread. */
static void decide_lanes(struct recording *recording, const uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	bool by_cpu = false;

	if (header.type == RECORD_AUXTRACE && header.size >= sizeof(struct auxtrace_record))
		by_cpu = load_u32(record + offsetof(struct auxtrace_record, cpu)) != UINT32_MAX;
	else if (header.type < RECORD_ATTR && !record_is_sideband(header.type))
		vec_each(event, &recording->events)
			by_cpu |= (event->attr.pe.sample_type & PERF_SAMPLE_CPU) != 0;
	else
		return;
	recording->capture->per_thread = !by_cpu;
	recording->lanes_decided = true;
}

/* The common lane for what belongs to none, or to a thread too many. NULL without memory. */
static struct lane *lane_for(struct indexer *indexer, int owner)
{
	struct capture *capture = indexer->recording->capture;
	struct lane *lane = indexer->last && indexer->last->cpu == owner
				    ? indexer->last
				    : map_pointer(&indexer->lanes, (uint64_t)owner);

	if (owner < 0 || (!lane && capture->lanes.count == MAX_LANES))
		return capture->common;
	if (lane)
		return indexer->last = lane;
	lane = lane_new(capture, 0);
	if (!lane || !vec_push(&capture->lanes, lane)) {
		lane_put(lane);
		return NULL;
	}
	lane->cpu = owner;
	return map_set_pointer(&indexer->lanes, (uint64_t)owner, lane) ? lane : NULL;
}

static bool add_to(struct map *totals, int key, uint64_t amount)
{
	struct map_slot *slot = map_insert(totals, (uint64_t)key);

	if (slot)
		slot->number += amount;
	return slot;
}

static int add_aux(struct indexer *indexer, struct lane *lane, const uint8_t *record, const struct stretch *stretch,
		   struct error *err)
{
	struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];
	struct auxtrace_record aux;

	memcpy(&aux, record, sizeof(aux));
	for (uint64_t done = 0, size; done < aux.size; done += size) {
		size = min_u64(aux.size - done, AUX_SEGMENT_BYTES);
		if (++indexer->pieces > MAX_PIECES)
			return error_in_file(err, stretch->offset, "there are more than %zu pieces of trace",
					     MAX_PIECES);
		if (!vec_push(&trace->segments, (struct segment){ .size = (uint32_t)size,
								  .cpu = lane->cpu,
								  .kind = SEGMENT_AUX,
								  .opens_piece = !done,
								  .closes_piece = done + size == aux.size,
								  .offset = lane->aux_bytes + done,
								  .ring_offset = aux.offset + done,
								  .file_offset = stretch->payload.offset + done,
								  .reference = aux.reference,
								  .stall_ns = NOT_STALLED }))
			return error_oom(err);
	}
	trace->published = trace->segments.count;
	lane->stats.values[STAT_AUX_BYTES] = lane->aux_bytes += aux.size;
	if (aux.tid != NO_PID && indexer->recording->capture->traced_tid == NO_PID)
		indexer->recording->capture->traced_tid = aux.tid;
	return add_to(&indexer->recording->aux_records, lane->cpu, 1) ? 0 : error_oom(err);
}

static void note_losses(struct indexer *indexer, struct lane *lane, const uint8_t *record, const struct stamp *stamp,
			uint64_t offset)
{
	struct perf_event_header header = record_header(record);
	uint64_t time_ns = stamp->time_ns;
	struct gap gap = { time_ns == NO_TIME ? UNKNOWN : time_ns, offset, UNKNOWN, lane->cpu,
			   .cause = GAP_LOST_RECORDS };
	struct aux_record aux;

	if (record_is_echo(record))
		return;
	if (header.type == PERF_RECORD_LOST && header.size >= sizeof(struct lost_record)) {
		indexer->lost += gap.size = load_u64(record + offsetof(struct lost_record, lost));
	} else if (header.type == PERF_RECORD_LOST_SAMPLES && header.size >= HEADER_BYTES + 8 &&
		   !(header.misc & LOST_SAMPLES_FILTERED)) {
		/* At its end perf repeats the drops of the LOST records in this form, with no time. */
		if (time_ns == NO_TIME)
			indexer->lost_totals += load_u64(record + HEADER_BYTES);
		else
			gap.size = load_u64(record + HEADER_BYTES);
	} else if (header.type == PERF_RECORD_AUX && header.size >= sizeof(aux)) {
		memcpy(&aux, record, sizeof(aux));
		lane->stats.values[STAT_AUX_COLLISIONS] += (aux.flags & PERF_AUX_FLAG_COLLISION) != 0;
		/* The offset is the ring's for now. */
		gap = (struct gap){
			gap.time_ns, aux.offset + aux.size, UNKNOWN, lane->cpu, true, .cause = GAP_PARTIAL
		};
		if (aux.flags & PERF_AUX_FLAG_PARTIAL)
			lane_add_gap(lane, &gap);
		gap.cause = GAP_TRUNCATED;
		if (aux.flags & PERF_AUX_FLAG_TRUNCATED)
			lane_add_gap(lane, &gap);
	}
	/* One that names no task only says where off-cpu stopped. */
	lane->stats.values[STAT_THROTTLES] +=
		header.type == PERF_RECORD_THROTTLE && (stamp->tid != NO_PID || stamp->cpu == NO_CPU);
	if (gap.size && gap.size != UNKNOWN)
		lane_add_gap(lane, &gap);
}

static int take_gap_note(struct indexer *indexer, const struct gap_note *note, struct error *err)
{
	struct lane *lane = lane_for(indexer, lane_number(indexer->recording, (uint32_t)note->cpu));
	/* A cause that a later release added is still a loss. */
	enum gap_cause cause = note->cause < GAP_CAUSES ? (enum gap_cause)note->cause : GAP_MORE;
	struct gap gap = { note->time_ns, note->offset, note->size, .aux = note->aux != 0, .cause = cause };
	size_t rows;

	if (!lane)
		return error_oom(err);
	gap.cpu = lane->cpu;
	rows = lane->gaps.count;
	lane_add_gap(lane, &gap);
	lane->stats.values[STAT_OVERRUNS] += cause == GAP_OVERRUN && lane->gaps.count > rows;
	return 0;
}

static int note_user_record(struct indexer *indexer, struct lane *lane, const uint8_t *record,
			    const struct stretch *stretch, uint64_t offset, struct error *err)
{
	struct recording *recording = indexer->recording;
	struct perf_event_header header = record_header(record);
	struct gap_note note;

	if (gap_note_read(record, &note))
		return take_gap_note(indexer, &note, err);
	if (header.type == RECORD_AUXTRACE && header.size >= sizeof(struct auxtrace_record))
		return add_aux(indexer, lane, record, stretch, err);
	if (header.type == RECORD_AUXTRACE_INFO && header.size >= HEADER_BYTES + 8)
		recording->capture->tracer = tracer_of_auxtrace_type(load_u32(record + HEADER_BYTES));
	if ((header.type == RECORD_AUXTRACE_INFO || header.type == RECORD_TIME_CONV) &&
	    recording->trace_info.size < MIB)
		buf_add(&recording->trace_info, record, header.size);
	return header_take_record(recording, record, offset, stretch->payload, err);
}

static int note_record(struct indexer *indexer, const uint8_t *record, const struct stretch *stretch, struct error *err)
{
	struct recording *recording = indexer->recording;
	struct block *block = vec_last(&recording->blocks);
	struct perf_event_header header = record_header(record);
	uint64_t offset = stretch->offset + (recording->compressed ? 0 : (uint64_t)(record - stretch->chunk->bytes));
	struct stamp stamp;
	struct lane *lane;
	int owner;

	if (!recording->lanes_decided)
		decide_lanes(recording, record);
	owner = record_owner(recording, record, &stamp);
	lane = lane_for(indexer, owner);
	if (!lane || !tail_note(&indexer->tail, record, stamp.time_ns) ||
	    !add_to(&recording->data_bytes, owner,
		    header.size + (header.type == RECORD_AUXTRACE ? stretch->payload.size : 0)))
		return error_oom(err);
	if (header.type >= RECORD_ATTR)
		return note_user_record(indexer, lane, record, stretch, offset, err);
	if (stamp.time_ns != NO_TIME)
		block->horizon_ns = min_u64(block->horizon_ns, stamp.time_ns);
	lane->stats.values[STAT_RECORDS] += !record_is_sideband(header.type);
	if (header.type == PERF_RECORD_SAMPLE) {
		const struct recorded_event *event = recorded_event_of(recording, record);

		if (event)
			recording->events.items[event - recording->events.items].has_samples = true;
		lane->stats.values[STAT_SAMPLES]++;
		recording->newest_sample_ns = max_u64(recording->newest_sample_ns, stamp.time_ns);
		block->sampled |= lane_bits(owner);
	} else {
		block->informed |= lane_bits(owner);
		recording->newest_other_ns = max_u64(recording->newest_other_ns, stamp.time_ns);
		note_losses(indexer, lane, record, &stamp, offset);
	}
	return 0;
}

static int scan(struct indexer *indexer, struct error *err)
{
	struct recording *recording = indexer->recording;
	struct scanner scanner = { .recording = recording, .at = recording->data.offset };
	struct stretch stretch = { 0 };
	int result;

	/* Between pieces of trace there is little, and reading far ahead would read the trace. */
	while ((result = scanner_next(&scanner, 4 * stretch.size + 4 * KIB, &stretch, err)) > 0) {
		const struct block block = { stretch.offset, scanner.at - stretch.payload.size, UINT64_MAX,
					     .part = scanner.part };

		recording->compressed |= scanner.inflater != NULL;
		result = vec_push(&recording->blocks, block) ? 0 : error_oom(err);
		record_each(record, stretch.chunk->bytes, stretch.size)
			result = result ? result : note_record(indexer, record, &stretch, err);
		chunk_put(stretch.chunk);
		if (!result && recording->blocks.count > 2 * MAX_PIECES)
			result = error_in_file(err, stretch.offset, "the data is in more than %zu pieces",
					       2 * MAX_PIECES);
		if (result)
			break;
	}
	recording->cut |= scanner.cut;
	if (scanner.cut && !recording->joined)
		recording->data.size = stretch.offset - recording->data.offset;
	scanner_fini(&scanner);
	return result;
}

/* From the offset in the kernel's ring to that in the raw file, which has perf's padding and lacks what it skipped. */
static uint64_t raw_offset(const struct lane *lane, uint64_t ring_offset)
{
	const struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];
	size_t before = vec_bisect(&trace->segments, ring_offset, <, ring_offset);
	const struct segment *segment = before ? &trace->segments.items[before - 1] : NULL;

	return segment ? segment->offset + min_u64(ring_offset - segment->ring_offset, segment->size) : 0;
}

static int compare_lanes(const void *a, const void *b)
{
	return (*(struct lane *const *)a)->cpu - (*(struct lane *const *)b)->cpu;
}

/* A CPU that recorded nothing gets its folder too. Only a machine with all its CPUs online says which they are. */
static bool add_quiet_cpus(struct indexer *indexer)
{
	const struct recording *recording = indexer->recording;
	const struct buf *counts = &recording->features[FEATURE_CPU_COUNTS];
	uint32_t cpus = counts->size >= 8 && load_u32(counts->data) == load_u32(counts->data + 4)
				? recorded_u32(recording, counts->data)
				: 0;

	for (uint32_t cpu = 0; cpu < min_u64(cpus, MAX_CPUS) && !recording->capture->per_thread; cpu++)
		if (!lane_for(indexer, (int)cpu))
			return false;
	return true;
}

static int compare_turns(const void *a, const void *b)
{
	return compare_u64(((const struct block *)a)->turn_ns, ((const struct block *)b)->turn_ns);
}

/*
 * A folder's files all cover the same time, so played one after another they would have to be held whole to be sorted.
 * Their blocks take turns by time instead. Each file's own stay in order, since compressed data can be read no other
 * way.
 */
static void interleave(struct recording *recording)
{
	const struct block *before = NULL;

	vec_each(block, &recording->blocks) {
		uint64_t earliest = before && before->part == block->part ? before->turn_ns + 1 : 0;
		bool has_time = block->horizon_ns < INT64_MAX;

		/* The head describes what ran before the start. */
		block->turn_ns = block->part && has_time ? max_u64(block->horizon_ns, earliest) : earliest;
		before = block;
	}
	vec_sort(&recording->blocks, compare_turns);
}

static void finish(struct indexer *indexer)
{
	struct recording *recording = indexer->recording;
	struct capture *capture = recording->capture;
	struct gap end = { UNKNOWN, recording->data.offset + recording->data.size,
			   UNKNOWN, ALL_CPUS,
			   false,   .cause = GAP_CUT_SHORT };
	uint64_t oldest_later = UINT64_MAX;

	if (recording->joined)
		interleave(recording);
	for (size_t i = recording->blocks.count; i > 0; i--) {
		uint64_t own = recording->blocks.items[i - 1].horizon_ns;

		recording->blocks.items[i - 1].horizon_ns = oldest_later;
		oldest_later = min_u64(oldest_later, own);
	}
	vec_sort(&capture->lanes, compare_lanes);
	vec_each(lane, &capture->lanes)
		vec_each(gap, &(*lane)->gaps)
			gap->offset = gap->aux && gap->offset != UNKNOWN ? raw_offset(*lane, gap->offset) : gap->offset;
	if (recording->cut)
		lane_add_gap(capture->common, &end);
	end.cause = GAP_LOST_RECORDS;
	end.size = indexer->lost_totals - min_u64(indexer->lost_totals, indexer->lost);
	if (end.size)
		lane_add_gap(capture->common, &end);
}

int index_build(struct recording *recording, struct error *err)
{
	struct indexer indexer = { .recording = recording };
	int result = scan(&indexer, err);

	if (!result &&
	    (!add_quiet_cpus(&indexer) || recording->trace_info.failed || tail_finish(&indexer.tail, recording)))
		result = error_oom(err);
	if (!result)
		finish(&indexer);
	tail_fini(&indexer.tail);
	map_fini(&indexer.lanes);
	return result;
}
