#include "backend/rings/internal.h"

void history_note_hole(struct mapped_ring *ring, enum gap_cause cause, uint64_t position, uint64_t time_ns)
{
	struct history_hole *hole = &ring->holes.items[ring->holes.count++ % MAX_HISTORY_HOLES];

	*hole = (struct history_hole){ .position = position, .time_ns = time_ns, .cause = cause };
	ring_copy(&ring->aux, position - sizeof(hole->before), hole->before, sizeof(hole->before));
}

/* The hole's offset in the history, or 0 if it does not lie between two of its bytes. */
static uint64_t offset_of(const struct history_hole *hole, const struct ring *ring, const struct unwrapped *layout)
{
	size_t at = hole->position & (ring->size - 1);
	uint8_t before[sizeof(hole->before)];

	ring_copy(ring, hole->position - sizeof(before), before, sizeof(before));
	if (memcmp(before, hole->before, sizeof(before)) != 0)
		return 0;
	if (at < layout->head)
		return layout->usable - layout->older + at;
	return at > layout->older && at < layout->usable ? at - layout->older : 0;
}

bool history_read(struct drain *drain, struct history *history)
{
	const struct mapped_ring *ring = drain->trace;
	struct aux_piece *piece = &history->piece;
	struct unwrapped layout;
	uint64_t head;

	GUARD(&drain->lock);
	if (!ring || !ring->aux.size || !ring->shape.overwrite)
		return false;
	head = ring_head(&ring->aux);
	layout = ring->tracer->unwrap(ring->aux.bytes, ring->aux.size, head);
	*piece = (struct aux_piece){ .bytes = { ring->aux.bytes + layout.older, ring->aux.bytes },
				     .size = { layout.usable - layout.older, layout.head },
				     .reference = hardware_clock(),
				     .replaces = true,
				     .starts_clean = layout.starts_clean };
	piece->never_wrapped = !piece->size[0] && !ring_has_wrapped(ring->aux.bytes, layout.usable, layout.head);
	/* perf cuts CoreSight's trace where the AUX records say, and their offsets run on through every lap. */
	piece->ring_offset = head - min_u64(head, aux_piece_bytes(piece));
	history->hole_count = 0;
	for (size_t i = 0; i < min_u64(ring->holes.count, MAX_HISTORY_HOLES); i++) {
		const struct history_hole *hole = &ring->holes.items[i];
		uint64_t offset = offset_of(hole, &ring->aux, &layout);

		if (offset)
			history->holes[history->hole_count++] =
				(struct gap){ hole->time_ns, offset, UNKNOWN, drain->cpu, true, .cause = hole->cause };
	}
	return true;
}

void history_list_holes(const struct history *history, struct lane *lane)
{
	for (size_t i = 0; i < history->hole_count; i++)
		lane_place_gap(lane, &history->holes[i]);
}

void history_save(struct drain *drain)
{
	struct history history;

	if (!history_read(drain, &history))
		return;
	if (!lane_append_aux(drain->lane, &history.piece, true))
		history_list_holes(&history, drain->lane);
	else
		lane_note_gap(drain->lane, GAP_UNDRAINED, true, 0, aux_piece_bytes(&history.piece), now_ns());
}
