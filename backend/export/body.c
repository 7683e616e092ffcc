/*
 * Turns segments into the records of a perf.data file's data section.
 *
 * There is no FINISHED_ROUND record when there is a tracer. The hardware may hold trace that is older than any round,
 * and perf would decode it against later mappings. Forcing it out for each round would put holes in the trace. The cost
 * is that perf waits for the end of the stream.
 */
#include "backend/export/writer.h"

#define WORTH_ALIGNING (128 * KIB)

static void emit(struct body *body, const struct buf *records, struct stream *out)
{
	buf_append(&out->text, records);
	body->written += records->size;
}

static void share(struct body *body, const struct segment *segment, struct stream *out)
{
	stream_share(out, segment->chunk, segment->data, segment->size);
	body->written += segment->size;
}

/*
 * Adds a filler record, so that the segment, written `lead` bytes later, has the same alignment in the file as in
 * memory. O_DIRECT needs that, and the disk then reads the backlog's chunks with no further copy. perf skips this
 * obsolete type of record.
 */
static void align(struct body *body, const struct segment *segment, size_t lead, struct stream *out)
{
	struct perf_event_header filler = { .type = RECORD_EVENT_TYPE };

	if (!body->block_bytes || segment->size < WORTH_ALIGNING || (uintptr_t)segment->data % 8)
		return;
	filler.size = (uint16_t)(((uintptr_t)segment->data - body->written - lead) % body->block_bytes);
	if (!filler.size)
		return;
	buf_add(&out->text, &filler, sizeof(filler));
	buf_fill(&out->text, 0, filler.size - sizeof(filler));
	body->written += filler.size;
}

/* One record for a whole piece, since perf cannot join a packet that two records split. */
void body_flush(struct body *body, struct stream *out)
{
	const struct segment *first = body->piece.items;
	struct auxtrace_record record = { .header = { RECORD_AUXTRACE, 0, sizeof(record) } };
	uint64_t size = 0;

	if (!body->piece.count)
		return;
	vec_each(segment, &body->piece)
		size += segment->size;
	record.size = round_up(size, 8);
	record.offset = first->ring_offset;
	record.reference = first->reference;
	record.index = record.cpu = (uint32_t)first->cpu;
	record.tid = capture_traced_tid(body->capture);
	align(body, first, sizeof(record), out);
	out->text.failed |= body->indexes && !vec_push(&body->aux_offsets, body->written);
	buf_add(&out->text, &record, sizeof(record));
	vec_each(segment, &body->piece) {
		share(body, segment, out);
		segment_fini(segment);
	}
	buf_fill(&out->text, 0, record.size - size);
	body->written += sizeof(record) + record.size - size;
	body->piece.count = 0;
}

static void add_overrun(struct body *body, const struct segment *missed, struct stream *out)
{
	struct live_trailer trailer = { NO_PID, NO_PID, max_u64(missed->time_ns, body->newest_ns),
					(uint32_t)missed->cpu, .id = capture_sideband_id(body->capture) };
	SCOPED_BUF(records);

	if (missed->count || !missed->reference)
		record_add_lost(&records, missed->count, &trailer);
	if (missed->reference)
		record_add_truncation(&records, missed->offset, &trailer);
	emit(body, &records, out);
	body->newest_ns = trailer.time;
}

/*
 * At a round's end perf releases all that is no newer than what it had seen by the end of the round before. With a
 * tracer there are no rounds: the hardware may still hold trace older than any tick, and perf would decode it
 * against later mappings.
 */
static void add_round(struct body *body, uint64_t horizon_ns, struct stream *out)
{
	const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };

	if (horizon_ns < body->round_ns || body->newest_ns <= body->released_ns || capture_tracer(body->capture))
		return;
	buf_add(&out->text, &round, sizeof(round));
	body->written += sizeof(round);
	body->released_ns = body->round_ns;
	body->round_ns = body->newest_ns;
}

/* It reads a segment only as far as its first sample, so that the cost does not grow with the samples. */
static void note_sample_times(struct body *body, const struct segment *segment)
{
	record_each(record, segment->data, segment->size) {
		if (record_header(record).type != PERF_RECORD_SAMPLE)
			continue;
		body->first_sample_ns = min_u64(body->first_sample_ns ? body->first_sample_ns : UINT64_MAX,
						load_u64(record + offsetof(struct live_sample, time)));
		body->last_sample_ns = max_u64(body->last_sample_ns, segment->time_ns);
		return;
	}
}

void body_add(struct body *body, struct segment *segment, struct stream *out)
{
	if (segment->kind != SEGMENT_AUX || segment->opens_piece)
		body_flush(body, out);
	if (segment->kind == SEGMENT_AUX && vec_push(&body->piece, *segment)) {
		if (segment->closes_piece)
			body_flush(body, out);
		return;
	}
	if (segment->kind == SEGMENT_RECORDS && body->indexes)
		note_sample_times(body, segment);
	if (segment->kind == SEGMENT_RECORDS || segment->kind == SEGMENT_SIDEBAND || segment->kind == SEGMENT_LOSSES) {
		align(body, segment, 0, out);
		share(body, segment, out);
		body->newest_ns = max_u64(body->newest_ns, segment->time_ns);
	} else if (segment->kind == SEGMENT_OVERRUN) {
		add_overrun(body, segment, out);
	} else if (segment->kind == SEGMENT_TICK) {
		add_round(body, segment->time_ns, out);
	}
	out->text.failed |= segment->kind == SEGMENT_AUX;
	segment_fini(segment);
}

void body_fini(struct body *body)
{
	vec_each(segment, &body->piece)
		segment_fini(segment);
	vec_fini(&body->piece);
	vec_fini(&body->aux_offsets);
}
