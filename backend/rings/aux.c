/* Moving the bytes of an AUX ring to its lane. */
#include "backend/rings/internal.h"

uint64_t hardware_clock(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return now_ns();
#endif
}

static void add_cut(struct mapped_ring *ring, uint64_t head)
{
	if (head == (ring->cut_count ? ring->cuts[ring->cut_count - 1] : ring_tail(&ring->aux)))
		return;
	ring->cut_count += ring->cut_count < MAX_CUTS;
	ring->cuts[ring->cut_count - 1] = head;
}

static struct aux_piece piece_up_to(const struct mapped_ring *ring, uint64_t cut)
{
	uint64_t tail = ring_tail(&ring->aux), size = cut - tail, first = ring_before_end(&ring->aux, tail, size);
	struct aux_piece piece = { { ring_at(&ring->aux, tail), ring->aux.bytes },
				   { first, size - first },
				   .reference = hardware_clock() };
	size_t unused = ring->tracer->entry_bytes ? ring->aux.size % ring->tracer->entry_bytes : 0;
	static const uint8_t zeros[32];

	/* Entries that do not divide the ring leave padding at its end, which would misalign all that follow. */
	if (unused && first >= unused && ring_at(&ring->aux, tail + first) == ring->aux.bytes &&
	    !memcmp(piece.bytes[0] + first - unused, zeros, unused))
		piece.size[0] -= unused;
	return piece;
}

int64_t aux_bytes_ahead(const struct mapped_ring *ring, uint64_t position)
{
	int64_t ahead = (int64_t)(position - ring_tail(&ring->aux));
	struct aux_piece piece;

	if (ring->shape.overwrite || ahead <= 0)
		return ring->shape.overwrite ? 0 : ahead;
	piece = piece_up_to(ring, position);
	return (int64_t)aux_piece_bytes(&piece);
}

/* Drivers can stop on the last few bytes without a record, and single-entry ToPA fills the ring to its very end. */
bool aux_is_full(const struct mapped_ring *ring, uint64_t head)
{
	return !ring->shape.overwrite &&
	       head - ring_kernel_tail(&ring->aux) >= ring->aux.size - min_u64(ring->aux.size / 16, 4 * KIB);
}

void aux_note_record(struct drain *drain, const struct aux_record *record, uint64_t time_ns)
{
	const struct mapped_ring *ring = drain->trace;
	/* A record of an overwriting ring gives the end of its bytes, not their start. */
	uint64_t end = record->offset + (ring->shape.overwrite ? 0 : record->size);

	if (record->flags & PERF_AUX_FLAG_COLLISION)
		lane_count(drain->lane, STAT_AUX_COLLISIONS, 1);
	if (record->flags & PERF_AUX_FLAG_PARTIAL)
		lane_note_gap(drain->lane, GAP_PARTIAL, true, aux_bytes_ahead(ring, end), UNKNOWN, time_ns);
	if (record->flags & PERF_AUX_FLAG_TRUNCATED)
		tracing_note_stop(drain, end, time_ns);
}

/* Counts the ring's bytes up to `cut` as lost. */
static void give_up(struct drain *drain, uint64_t bytes, uint64_t cut)
{
	struct mapped_ring *ring = drain->trace;
	struct open_hole *hole = &ring->tracing.hole;

	lane_note_undrained(drain->lane, bytes);
	if ((int64_t)(hole->start - cut) < 0)
		hole->start = cut;
	ring->owes_truncation = true;
}

static void move_pieces(struct drain *drain, enum drain_mode mode)
{
	struct mapped_ring *ring = drain->trace;
	size_t done = 0;

	for (; done < ring->cut_count; done++) {
		struct aux_piece piece = piece_up_to(ring, ring->cuts[done]);

		tracing_see_bytes(drain, ring->cuts[done]);
		if (lane_append_aux(drain->lane, &piece, mode == DRAIN_TO_EMPTY)) {
			if (mode != DRAIN_TO_EMPTY)
				break;
			/* Repeated stops with nobody reading have used up even the overflow. */
			give_up(drain, aux_piece_bytes(&piece), ring->cuts[done]);
		}
		ring_release(&ring->aux, ring->cuts[done]);
	}
	ring->cut_count -= done;
	memmove(ring->cuts, ring->cuts + done, ring->cut_count * sizeof(ring->cuts[0]));
}

static void tell_truncation(struct drain *drain)
{
	struct live_trailer trailer = drain_trailer(drain);
	SCOPED_BUF(record);

	record_add_truncation(&record, drain->lane->aux_bytes, &trailer);
	drain->trace->owes_truncation = backlog_append_note(&drain->lane->backlogs[BACKLOG_TRACE], &record) < 0;
}

void aux_drain(struct drain *drain, uint64_t head, bool records_blocked, enum drain_mode mode)
{
	struct mapped_ring *ring = drain->trace;

	/*
	 * A driver that misplaces its stop mark has let the hardware run over unread trace. None of that can be
	 * trusted.
	 */
	if (head - ring_tail(&ring->aux) > ring->aux.size) {
		tracing_see_bytes(drain, head);
		give_up(drain, head - ring_tail(&ring->aux), head);
		ring_release(&ring->aux, head);
		ring->cut_count = 0;
	}
	add_cut(ring, head);
	if (!records_blocked)
		move_pieces(drain, mode);
	if (ring->owes_truncation && !ring->cut_count)
		tell_truncation(drain);
}
