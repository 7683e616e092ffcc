/* AUX rings to a lane, and bringing a tracer back after its ring filled. */
#include "backend/rings/recorder.h"

/* What a PT decoder needs to complete the 56-bit times in the trace. perf crashes on 0. */
static uint64_t hardware_clock(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return now_ns();
#endif
}

static void count_truncation(struct drain *drain, int64_t ahead, uint64_t time_ns)
{
	lane_note_gap(drain->lane, GAP_TRUNCATED, true, ahead, UNKNOWN, time_ns);
	drain->trace->truncation_counted = drain->trace->must_restart = true;
}

void aux_note_record(struct drain *drain, const struct aux_record *record, uint64_t time_ns)
{
	struct tap *tap = drain->trace;
	int64_t end = tap->shape.overwrite ? 0 : (int64_t)(record->offset + record->size - ring_tail(&tap->aux));

	if (record->flags & PERF_AUX_FLAG_COLLISION)
		lane_count(drain->lane, STAT_AUX_COLLISIONS, 1);
	if (record->flags & PERF_AUX_FLAG_PARTIAL)
		lane_note_gap(drain->lane, GAP_PARTIAL, true, end, UNKNOWN, time_ns);
	if (record->flags & PERF_AUX_FLAG_TRUNCATED)
		count_truncation(drain, end, time_ns);
}

/* The hardware can stop with no record: the ring was full when it began, or the record was dropped. */
static void infer_truncation(struct drain *drain)
{
	struct tap *tap = drain->trace;

	drain_note_waiting(drain, tap);
	if (tap->truncation_counted)
		return;
	count_truncation(drain, (int64_t)(ring_head(&tap->aux) - ring_tail(&tap->aux)), now_ns());
	tap->owes_truncation = true;
}

static void add_cut(struct tap *tap, uint64_t head)
{
	if (head == (tap->cut_count ? tap->cuts[tap->cut_count - 1] : ring_tail(&tap->aux)))
		return;
	tap->cut_count += tap->cut_count < MAX_CUTS;
	tap->cuts[tap->cut_count - 1] = head;
}

static struct aux_piece piece_up_to(const struct tap *tap, uint64_t cut)
{
	uint64_t tail = ring_tail(&tap->aux), size = cut - tail, first = ring_before_end(&tap->aux, tail, size);
	struct aux_piece piece = { { ring_at(&tap->aux, tail), tap->aux.bytes },
				   { first, size - first },
				   .reference = hardware_clock() };
	size_t unused = tap->tracer->entry_bytes ? tap->aux.size % tap->tracer->entry_bytes : 0;
	static const uint8_t zeros[32];

	/* Entries that do not divide the ring leave padding at its end, which would misalign all that follow. */
	if (unused && first >= unused && ring_at(&tap->aux, tail + first) == tap->aux.bytes &&
	    !memcmp(piece.bytes[0] + first - unused, zeros, unused))
		piece.size[0] -= unused;
	return piece;
}

static void move_pieces(struct drain *drain, enum drain_mode mode)
{
	struct tap *tap = drain->trace;
	size_t done = 0;

	for (; done < tap->cut_count; done++) {
		struct aux_piece piece = piece_up_to(tap, tap->cuts[done]);

		if (!lane_append_aux(drain->lane, &piece, mode == DRAIN_TO_EMPTY)) {
			if (mode != DRAIN_TO_EMPTY)
				break;
			lane_note_gap(drain->lane, GAP_UNDRAINED, true, 0, piece.size[0] + piece.size[1], now_ns());
			tap->owes_truncation = true;
		}
		ring_release(&tap->aux, tap->cuts[done]);
	}
	tap->cut_count -= done;
	memmove(tap->cuts, tap->cuts + done, tap->cut_count * sizeof(tap->cuts[0]));
}

static void tell_truncation(struct drain *drain)
{
	struct live_trailer trailer = drain_trailer(drain);
	SCOPED_BUF(record);

	record_add_truncation(&record, drain->lane->aux_bytes, &trailer);
	drain->trace->owes_truncation = !lane_append_note(drain->lane, &record);
}

/* Off first: many kernels leave the event looking active with its hardware stopped, and then ignore an enable. */
static void restart(struct drain *drain)
{
	struct tap *tap = drain->trace;

	tap_switch_tracer(tap, false);
	infer_truncation(drain);
	tap->must_restart = tap->truncation_counted = false;
	tap_switch_tracer(tap, true);
	lane_count(drain->lane, STAT_AUX_RESTARTS, 1);
}

void aux_drain(struct drain *drain, uint64_t head, bool records_blocked, enum drain_mode mode)
{
	struct tap *tap = drain->trace;
	uint64_t room = tap->aux.size - 1 - (head - ring_tail(&tap->aux));

	if (!room)
		infer_truncation(drain);
	tap->must_restart |= room < min_u64(tap->aux.size / 16, 4 * KIB);
	add_cut(tap, head);
	if (!records_blocked)
		move_pieces(drain, mode);
	if (tap->owes_truncation && !tap->cut_count)
		tell_truncation(drain);
	/* With little room it would only stop again. */
	if (tap->must_restart && tap->tracing && ring_head(&tap->aux) - ring_tail(&tap->aux) <= tap->aux.size / 2)
		restart(drain);
}

void drain_set_tracing(struct drain *drain, bool on)
{
	struct tap *tap = drain->trace;

	GUARD(&drain->lock);
	if (!tap || !tap->page || tap->tracing == on)
		return;
	/* It may have stopped on a full ring; if there is room again, this start is the restart. */
	if (on && !tap->cut_count) {
		lane_count(drain->lane, STAT_AUX_RESTARTS, tap->truncation_counted);
		tap->must_restart = tap->truncation_counted = false;
	}
	tap->tracing = on;
	tap_switch_tracer(tap, on);
}

void drain_switch_again(struct drain *drain)
{
	GUARD(&drain->lock);
	if (drain->trace->page && !(drain->trace->tracing && drain->trace->must_restart))
		tap_switch_tracer(drain->trace, drain->trace->tracing);
}

void drain_note_pause(struct drain *drain, enum gap_cause cause)
{
	const struct tap *tap = drain->trace;

	GUARD(&drain->lock);
	if (tap->aux.size && !tap->shape.overwrite)
		lane_note_gap(drain->lane, cause, true, (int64_t)(ring_head(&tap->aux) - ring_tail(&tap->aux)), UNKNOWN,
			      now_ns());
}

void drain_expect_tracing(struct drain *drain)
{
	GUARD(&drain->lock);
	drain->trace->tracing = true;
}

bool drain_history(const struct drain *drain, struct aux_piece *piece)
{
	const struct tap *tap = drain->trace;
	struct unwrapped history;

	if (!tap || !tap->aux.size || !tap->shape.overwrite)
		return false;
	history = tap->tracer->unwrap(tap->aux.bytes, tap->aux.size, ring_head(&tap->aux));
	*piece = (struct aux_piece){ .bytes = { tap->aux.bytes + history.older, tap->aux.bytes },
				     .size = { history.usable - history.older, history.head },
				     .reference = hardware_clock(),
				     .replaces = true,
				     .starts_clean = history.starts_clean };
	piece->never_wrapped = !piece->size[0] && !ring_has_wrapped(tap->aux.bytes, history.usable, history.head);
	return true;
}
