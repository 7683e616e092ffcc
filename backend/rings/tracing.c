#include "backend/rings/internal.h"

static struct tracing *tracing_of(const struct drain *drain)
{
	return drain->trace && drain->trace->aux.size ? &drain->trace->tracing : NULL;
}

static bool is_enabled(const struct tracing *tracing)
{
	return tracing->state == TRACING_ON || tracing->state == TRACING_RESTARTING;
}

void tracing_see_bytes(struct drain *drain, uint64_t position)
{
	const struct mapped_ring *ring = drain->trace;
	struct open_hole *hole = &drain->trace->tracing.hole;

	/* An overwriting ring's positions need not grow, and its old bytes are not padding. */
	if (ring->shape.overwrite)
		hole->is_open &= position == hole->end;
	/* Every tracer pads with zeros. */
	while (hole->is_open && (int64_t)(position - hole->end) > 0)
		hole->is_open = !*ring_at(&ring->aux, hole->end++);
}

static void note_hole(struct drain *drain, enum gap_cause cause, uint64_t position, uint64_t time_ns)
{
	struct mapped_ring *ring = drain->trace;
	struct open_hole *hole = &ring->tracing.hole;
	bool is_loss = cause == GAP_TRUNCATED;

	tracing_see_bytes(drain, position);
	if (!hole->is_open)
		*hole = (struct open_hole){ .is_open = true, .start = position, .end = position };
	else if (hole->is_loss || !is_loss)
		return;
	hole->is_loss = is_loss;
	if (ring->shape.overwrite)
		history_note_hole(ring, cause, position, time_ns);
	/* A stop is a hole only once a start follows it, and so is any pause of a flight recorder. */
	if (is_loss || (cause != GAP_STOPPED && !ring->shape.overwrite))
		lane_note_gap(drain->lane, cause, true, aux_bytes_ahead(ring, hole->start), UNKNOWN, time_ns);
}

void tracing_note_stop(struct drain *drain, uint64_t position, uint64_t time_ns)
{
	note_hole(drain, GAP_TRUNCATED, position, time_ns);
	drain->trace->tracing.stop_reported = true;
}

/* Disabling is needed even after the hardware has stopped: the event may look active, and would ignore an enable. */
static void leave(struct drain *drain, enum tracing_state state, enum gap_cause cause)
{
	struct mapped_ring *ring = drain->trace;
	struct tracing *tracing = &ring->tracing;

	if (is_enabled(tracing)) {
		uint64_t head;

		mapped_ring_switch_tracer(ring, false);
		head = ring_head(&ring->aux);
		drain_note_waiting(drain, ring);
		tracing_see_bytes(drain, head);
		if (aux_is_full(ring, head))
			cause = GAP_TRUNCATED;
		/* No record of the kernel's tells of this hole, so perf needs one of ours. */
		ring->owes_truncation |= cause == GAP_TRUNCATED && !(tracing->hole.is_open && tracing->hole.is_loss);
		note_hole(drain, cause, head, now_ns());
	}
	tracing->state = state;
}

/* After a loss it waits for half the ring. With less, it would soon stop again, and PT's driver may refuse to start. */
static bool has_room(const struct mapped_ring *ring)
{
	return ring->shape.overwrite || !ring->tracing.hole.is_loss ||
	       ring_head(&ring->aux) - ring_tail(&ring->aux) <= ring->aux.size / 2;
}

void tracing_use_room(struct drain *drain)
{
	struct mapped_ring *ring = drain->trace;
	struct tracing *tracing = &ring->tracing;
	bool after_loss = tracing->hole.is_open && tracing->hole.is_loss;
	uint64_t refused_ns;

	if (tracing->state == TRACING_ON && tracing->may_relapse)
		mapped_ring_switch_tracer(ring, true);
	if (tracing->state != TRACING_FULL || !has_room(ring))
		return;
	refused_ns = mapped_ring_refused_ns(ring);
	if (after_loss && refused_ns > tracing->refused_ns) {
		tracing->state = TRACING_RESTARTING;
		tracing->may_relapse = true;
	} else {
		tracing->state = TRACING_ON;
		tracing->refused_ns = refused_ns;
	}
	tracing->stop_reported = false;
	lane_count(drain->lane, STAT_AUX_RESTARTS, after_loss && !tracing->hole.restarted);
	tracing->hole.restarted |= after_loss;
	mapped_ring_switch_tracer(ring, true);
}

bool tracing_check(struct drain *drain, bool ring_was_full)
{
	struct mapped_ring *ring = drain->trace;
	struct tracing *tracing = &ring->tracing;
	bool has_stopped = tracing->stop_reported || ring_was_full;

	if (!is_enabled(tracing))
		return false;
	tracing_see_bytes(drain, ring_head(&ring->aux));
	if (!has_stopped && (tracing->state == TRACING_ON || tracing->hole.is_open))
		return false;
	leave(drain, TRACING_FULL, GAP_TRUNCATED);
	/* It has run, and been disabled since: the kernel's request is spent. */
	if (!has_stopped)
		tracing->refused_ns = mapped_ring_refused_ns(ring);
	return true;
}

void tracing_start(struct drain *drain)
{
	struct tracing *tracing = tracing_of(drain);
	const struct mapped_ring *ring = drain->trace;

	GUARD(&drain->lock);
	if (!tracing || tracing->state != TRACING_OFF)
		return;
	restart_expect(drain->trace);
	if (!ring->shape.overwrite)
		lane_note_start(drain->lane, tracing->hole.is_open ? aux_bytes_ahead(ring, tracing->hole.start) : 0);
	tracing->state = TRACING_FULL;
	tracing_use_room(drain);
}

void tracing_expect_start(struct drain *drain)
{
	struct tracing *tracing = tracing_of(drain);

	GUARD(&drain->lock);
	if (tracing && tracing->state == TRACING_OFF)
		tracing->state = TRACING_ON;
}

void tracing_stop(struct drain *drain)
{
	GUARD(&drain->lock);
	if (tracing_of(drain))
		leave(drain, TRACING_OFF, GAP_STOPPED);
}

void tracing_pause(struct drain *drain, enum gap_cause cause)
{
	const struct tracing *tracing = tracing_of(drain);

	GUARD(&drain->lock);
	if (tracing && tracing->state != TRACING_OFF)
		leave(drain, TRACING_PAUSED, cause);
}

void tracing_resume(struct drain *drain)
{
	struct tracing *tracing = tracing_of(drain);

	GUARD(&drain->lock);
	if (!tracing || tracing->state != TRACING_PAUSED)
		return;
	tracing->state = TRACING_FULL;
	tracing_use_room(drain);
}

void tracing_switch_again(struct drain *drain)
{
	const struct tracing *tracing = tracing_of(drain);

	GUARD(&drain->lock);
	if (tracing)
		mapped_ring_switch_tracer(drain->trace, is_enabled(tracing));
}
