/* A lane: its life, the tracer's bytes in it, and where a reader of those can start. */
#include "backend/capture/lane_memory.h"

#define SYNC_SEARCH_BYTES MIB

struct lane *lane_new(struct capture *capture, int cpu)
{
	struct lane *lane;

	GUARD(&capture->lock);
	lane = vec_reserve(&capture->lanes, (size_t)(cpu + 1)) ? malloc(sizeof(*lane)) : NULL;
	if (!lane)
		return NULL;
	*lane = (struct lane){ .refs = 1, .capture = capture, .cpu = cpu };
	backlog_each(backlog, lane)
		*backlog = (struct backlog){ .lane = lane, .stall_ns = NOT_STALLED };
	return lane;
}

struct lane *lane_get(struct lane *lane)
{
	if (lane)
		ref_take(&lane->refs);
	return lane;
}

void lane_put(struct lane *lane)
{
	if (!lane || !ref_drop(&lane->refs))
		return;
	backlog_each(backlog, lane)
		backlog_fini(backlog);
	vec_fini(&lane->gaps);
	free(lane);
}

void lane_set_running(struct lane *lane, bool running)
{
	GUARD(&lane->capture->lock);
	if (lane->running && !running)
		lane->capture->stopped_ns = now_ns();
	lane->running = running;
}

void lane_set_jobs(struct lane *lane, struct job *on_room, struct job *on_growth)
{
	GUARD(&lane->capture->lock);
	lane->on_room = on_room;
	lane->on_growth = on_growth;
}

void lane_announce(struct lane *lane)
{
	GUARD(&lane->capture->lock);
	capture_wake_readers(lane->capture);
}

static bool reserve_aux(struct backlog *trace, size_t size, bool force)
{
	for (;;) {
		size_t room = backlog_room(trace);

		vec_each(spare, &trace->spares)
			room += (*spare)->capacity;
		if (room >= size)
			return vec_reserve(&trace->segments, trace->spares.count + SPARES_AHEAD + 3);
		if (!backlog_make_room(trace, backlog_chunk_bytes(trace->limit), force))
			return false;
	}
}

void aux_piece_copy(uint8_t *to, const struct aux_piece *piece, size_t done, size_t size)
{
	size_t from_first = done < piece->size[0] ? min_u64(size, piece->size[0] - done) : 0;

	if (from_first)
		copy_cold(to, piece->bytes[0] + done, from_first);
	if (size > from_first)
		copy_cold(to + from_first, piece->bytes[1] + (done + from_first - piece->size[0]), size - from_first);
}

static void push_aux(struct backlog *trace, const struct aux_piece *piece, size_t done, size_t size, uint64_t time_ns)
{
	struct segment *segment = backlog_push(trace, SEGMENT_AUX, size, time_ns);

	segment->reference = piece->reference;
	segment->opens_piece = !done;
	segment->closes_piece = done + size == aux_piece_bytes(piece);
	if (piece->replaces)
		segment->ring_offset = piece->ring_offset + done;
}

static void publish_piece(struct lane *lane, const struct aux_piece *piece)
{
	size_t total = aux_piece_bytes(piece);

	if (piece->replaces) {
		lane->aux_floor = lane->aux_bytes - total;
		lane->aux_clean = piece->starts_clean ? lane->aux_floor : UNKNOWN;
		lane->stats.values[STAT_AUX_BYTES] = 0;
		/* Its first bytes are still there, and may be older than all that the journal knows. */
		if (lane->names_expired && total && piece->never_wrapped)
			lane_add_gap(lane, &(struct gap){ now_ns(), lane->aux_floor, UNKNOWN, lane->cpu, true,
							  .cause = GAP_SIDEBAND_EXPIRED });
	}
	lane->stats.values[STAT_AUX_BYTES] += total;
	backlog_publish(&lane->backlogs[BACKLOG_TRACE]);
}

int lane_append_aux(struct lane *lane, const struct aux_piece *piece, bool force)
{
	struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];
	size_t total = aux_piece_bytes(piece);
	uint64_t now = now_ns();

	GUARD(&lane->capture->lock);
	if (!reserve_aux(trace, total, force))
		return -ENOBUFS;
	for (size_t done = 0, size; done < total; done += size) {
		uint8_t *to;

		if (!backlog_room(trace))
			backlog_use_spare(trace);
		size = min_u64(total - done, backlog_room(trace));
		to = trace->current->bytes + trace->filled;
		pthread_mutex_unlock(&lane->capture->lock);
		aux_piece_copy(to, piece, done, size);
		pthread_mutex_lock(&lane->capture->lock);
		push_aux(trace, piece, done, size, now);
	}
	publish_piece(lane, piece);
	backlog_ask_to_grow(trace);
	return 0;
}

int lane_adopt_aux(struct lane *lane, const struct aux_piece *piece, struct chunk *chunk, uint64_t time_ns)
{
	struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];

	GUARD(&lane->capture->lock);
	if (!vec_reserve(&trace->segments, 1))
		return -ENOMEM;
	backlog_adopt(trace, chunk_get(chunk));
	push_aux(trace, piece, 0, aux_piece_bytes(piece), time_ns);
	publish_piece(lane, piece);
	return 0;
}

uint64_t lane_aux_start(const struct lane *lane, uint64_t position)
{
	const struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];
	const struct tracer *tracer = lane->capture->tracer;
	uint64_t oldest = UNKNOWN, oldest_piece = UNKNOWN;

	for (; lane->aux_bytes && position < trace->published; position++) {
		const struct segment *segment = backlog_segment(trace, position);
		const uint8_t *sync;

		if (segment->kind != SEGMENT_AUX || segment->offset < lane->aux_floor)
			continue;
		oldest = min_u64(oldest, segment->offset);
		if (segment->opens_piece)
			oldest_piece = min_u64(oldest_piece, segment->offset);
		if (oldest == lane->aux_clean)
			return oldest;
		if (!tracer || !tracer->find_sync) {
			if (oldest_piece != UNKNOWN)
				return oldest_piece;
			continue;
		}
		if (segment->offset - oldest > SYNC_SEARCH_BYTES)
			break;
		sync = tracer->find_sync(segment->data, min_u64(segment->size, SYNC_SEARCH_BYTES));
		if (sync)
			return segment->offset + (uint64_t)(sync - segment->data);
	}
	/* Finding no marker is no reason to hide the bytes: a decoder can search on. */
	return oldest != UNKNOWN && tracer && tracer->find_sync ? oldest : lane->aux_bytes;
}
