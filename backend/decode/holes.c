#include "backend/decode/holes.h"

#define MAX_HOLES_AHEAD 65536

static bool add_hole(struct holes *holes, uint64_t ring_offset, bool partial)
{
	if (ring_offset < holes->known || holes->ahead.count >= MAX_HOLES_AHEAD)
		return true;
	holes->known = ring_offset + 1;
	return vec_push(&holes->ahead, (struct hole){ ring_offset, partial });
}

/* A live lane notes a gap before it publishes the bytes that follow it. */
static int find_in_gaps(struct holes *holes, struct capture *capture, const struct segment *segment)
{
	gap_list gaps = { 0 };
	bool whole = !capture_gaps(capture, holes->cpu, &gaps);

	vec_each(gap, &gaps)
		if (gap->aux && gap->offset >= segment->offset &&
		    (gap->cause == GAP_TRUNCATED || gap->cause == GAP_PARTIAL || gap->cause == GAP_UNDRAINED))
			whole &= add_hole(holes, segment->ring_offset + (gap->offset - segment->offset),
					  gap->cause == GAP_PARTIAL);
	vec_fini(&gaps);
	return whole ? 0 : -ENOMEM;
}

static bool is_of_lane(struct capture *capture, const uint8_t *record, int cpu)
{
	const struct declared_event *event = capture_event(capture, 0);
	struct stamp stamp;
	uint64_t id;

	if (event && capture_event_count(capture) > 1 && record_event_id(&event->attr.pe, record, &id))
		event = capture_event(capture, capture_event_index(capture, id));
	return event && record_stamp(&event->attr.pe, record, &stamp) && capture_lane_of(capture, &stamp) == cpu;
}

static bool scout_segment(struct holes *holes, struct capture *capture, const struct segment *segment)
{
	record_each(record, segment->data, segment->size) {
		struct aux_record aux;

		if (record_header(record).type != PERF_RECORD_AUX || record_header(record).size < sizeof(aux) ||
		    !is_of_lane(capture, record, holes->cpu))
			continue;
		memcpy(&aux, record, sizeof(aux));
		if (aux.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL) &&
		    !add_hole(holes, aux.offset + aux.size, !(aux.flags & PERF_AUX_FLAG_TRUNCATED)))
			return false;
		holes->known = max_u64(holes->known, aux.offset + aux.size);
	}
	return true;
}

static int find_in_records(struct holes *holes, struct capture *capture, uint64_t ring_offset)
{
	struct stats stats;
	int result = 1;

	if (!holes->scout && !holes->scouted) {
		holes->scouted = !capture_stats(capture, ALL_CPUS, &stats) && !stats.values[STAT_AUX_TRUNCATED] &&
				 !stats.values[STAT_AUX_PARTIAL];
		if (!holes->scouted && !(holes->scout = cursor_open(capture, holes->cpu, CURSOR_ALL, NULL)))
			return -ENOMEM;
	}
	while (!holes->scouted && holes->known <= ring_offset && result > 0) {
		struct segment segment;

		cursor_skip_samples(holes->scout, true);
		result = cursor_next(holes->scout, &segment);
		holes->scouted = !result;
		if (result <= 0)
			break;
		if (segment.kind == SEGMENT_RECORDS && !scout_segment(holes, capture, &segment))
			result = -ENOMEM;
		segment_fini(&segment);
	}
	return result < 0 ? result : 0;
}

int holes_find(struct holes *holes, struct capture *capture, const struct segment *segment)
{
	return capture_recording(capture) ? find_in_records(holes, capture, segment->ring_offset + segment->size)
					  : find_in_gaps(holes, capture, segment);
}

void holes_fini(struct holes *holes)
{
	cursor_close(holes->scout);
	vec_fini(&holes->ahead);
}
