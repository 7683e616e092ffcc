/* A lane: taking segments in, and finding where readers can start. */
#include "backend/capture/room.h"
#include "budget.h"

#define SMALLEST_CHUNK (4 * KIB)
#define SYNC_SEARCH_BYTES MIB
#define NOTES_BYTES (64 * KIB)

struct lane *lane_new(struct capture *capture, int cpu)
{
	struct lane *lane;

	GUARD(&capture->lock);
	lane = vec_reserve(&capture->lanes, (size_t)(cpu + 1)) ? malloc(sizeof(*lane)) : NULL;
	if (lane)
		*lane = (struct lane){ .refs = 1, .capture = capture, .cpu = cpu, .stall_ns = NOT_STALLED };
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
	for (uint64_t position = lane->first; position < lane_end(lane); position++)
		chunk_put(lane_segment(lane, position)->chunk);
	vec_each(spare, &lane->spares)
		chunk_put(*spare);
	chunk_put(lane->current);
	budget_give(lane->held);
	vec_fini(&lane->segments);
	vec_fini(&lane->spares);
	vec_fini(&lane->gaps);
	free(lane);
}

const struct segment *lane_segment(const struct lane *lane, uint64_t position)
{
	return &lane->segments.items[position - lane->base];
}

uint64_t lane_start(const struct lane *lane)
{
	return max_u64(lane->first, lane->floor);
}

uint64_t lane_chunk_bytes(uint64_t limit)
{
	return min_u64(round_up(limit / 16 + !(limit / 16), SMALLEST_CHUNK), LARGEST_CHUNK);
}

void lane_set_limits(struct lane *lane, uint64_t limit, uint64_t overflow)
{
	GUARD(&lane->capture->lock);
	lane->limit = limit;
	lane->overflow = max_u64(lane->overflow, overflow);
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

uint8_t *lane_claim(struct lane *lane, size_t least, bool force, size_t *room)
{
	GUARD(&lane->capture->lock);
	if (!vec_reserve(&lane->segments, 2))
		return NULL;
	if (room_in_current(lane) < least) {
		room_leave_current(lane);
		while (!lane->spares.count || (*vec_last(&lane->spares))->capacity < least)
			if (!room_make(lane, max_u64(least, lane_chunk_bytes(lane->limit)), force))
				return NULL;
		room_use_spare(lane);
	}
	room_ask_to_grow(lane);
	*room = room_in_current(lane);
	return lane->current->bytes + lane->filled;
}

/* There is room in `segments`. */
static struct segment *push(struct lane *lane, enum segment_kind kind, size_t size, uint64_t time_ns)
{
	uint64_t *offset = kind == SEGMENT_AUX ? &lane->aux_bytes : &lane->record_bytes;
	struct chunk *chunk = lane->current;

	/* An empty segment rides with the one before, so that each chunk's segments stay together. */
	if (!size)
		chunk = lane->first < lane_end(lane) ? vec_last(&lane->segments)->chunk : NULL;
	lane->segments.items[lane->segments.count++] = (struct segment){
		.chunk = chunk_get(chunk),
		.data = size ? chunk->bytes + lane->filled : NULL,
		.size = (uint32_t)size,
		.cpu = lane->cpu,
		.kind = kind,
		.offset = *offset,
		.ring_offset = *offset,
		.time_ns = time_ns,
		.stall_ns = lane->stall_ns,
	};
	lane->filled += size;
	*offset += size;
	return vec_last(&lane->segments);
}

static void publish_quietly(struct lane *lane)
{
	for (; lane->published < lane_end(lane); lane->published++)
		lane->segments.items[lane->published - lane->base].seq = ++lane->capture->seq;
}

static void publish(struct lane *lane)
{
	publish_quietly(lane);
	if (!lane->capture->overwrite)
		waiters_wake(&lane->capture->waiters);
}

void lane_commit(struct lane *lane, size_t size, uint64_t time_ns, const struct stats *counts)
{
	GUARD(&lane->capture->lock);
	push(lane, SEGMENT_RECORDS, size, time_ns)->count = counts->values[STAT_RECORDS];
	for (int key = STAT_RECORDS; key < STAT_COUNT; key++)
		lane->stats.values[key] += counts->values[key];
	publish_quietly(lane);
}

void lane_announce(struct lane *lane)
{
	GUARD(&lane->capture->lock);
	publish(lane);
}

static bool reserve_aux(struct lane *lane, size_t size, bool force)
{
	size_t chunk_bytes = lane_chunk_bytes(lane->limit);

	for (;;) {
		size_t room = room_in_current(lane);

		vec_each(spare, &lane->spares)
			room += (*spare)->capacity;
		if (room >= size)
			return vec_reserve(&lane->segments, lane->spares.count + SPARES_AHEAD + 3);
		if (!room_make(lane, chunk_bytes, force))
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

static void push_aux(struct lane *lane, const struct aux_piece *piece, size_t done, size_t size, uint64_t time_ns)
{
	struct segment *segment = push(lane, SEGMENT_AUX, size, time_ns);

	segment->reference = piece->reference;
	segment->opens_piece = !done;
	segment->closes_piece = done + size == piece->size[0] + piece->size[1];
}

static void publish_piece(struct lane *lane, const struct aux_piece *piece)
{
	size_t total = piece->size[0] + piece->size[1];

	if (piece->replaces) {
		lane->aux_floor = lane->aux_bytes - total;
		lane->aux_clean = piece->starts_clean ? lane->aux_floor : UNKNOWN;
		lane->stats.values[STAT_AUX_BYTES] = 0;
		/* Its first bytes are still there, and may be older than all that the journal knows. */
		if (lane->names_expired && total && piece->never_wrapped)
			lane_add_gap(lane, &(struct gap){ now_ns(), lane->aux_floor, UNKNOWN, lane->cpu, true,
							  GAP_SIDEBAND_EXPIRED });
	}
	lane->stats.values[STAT_AUX_BYTES] += total;
	publish(lane);
}

bool lane_append_aux(struct lane *lane, const struct aux_piece *piece, bool force)
{
	size_t total = piece->size[0] + piece->size[1];
	uint64_t now = now_ns();

	GUARD(&lane->capture->lock);
	if (!reserve_aux(lane, total, force))
		return false;
	for (size_t done = 0, size; done < total; done += size) {
		uint8_t *to;

		if (!room_in_current(lane))
			room_use_spare(lane);
		size = min_u64(total - done, room_in_current(lane));
		to = lane->current->bytes + lane->filled;
		pthread_mutex_unlock(&lane->capture->lock);
		aux_piece_copy(to, piece, done, size);
		pthread_mutex_lock(&lane->capture->lock);
		push_aux(lane, piece, done, size, now);
	}
	publish_piece(lane, piece);
	room_ask_to_grow(lane);
	return true;
}

static void adopt(struct lane *lane, struct chunk *chunk)
{
	room_leave_current(lane);
	lane->current = chunk;
	lane->held += chunk->capacity;
	budget_force(chunk->capacity);
}

bool lane_append_note(struct lane *lane, const struct buf *record)
{
	struct chunk *chunk;

	GUARD(&lane->capture->lock);
	if (record->failed || !vec_reserve(&lane->segments, 1))
		return false;
	if (room_in_current(lane) < record->size) {
		chunk = lane->held < lane->limit + lane->overflow + NOTES_BYTES ? chunk_on_heap(record->size) : NULL;
		if (!chunk)
			return false;
		adopt(lane, chunk);
	}
	memcpy(lane->current->bytes + lane->filled, record->data, record->size);
	push(lane, SEGMENT_RECORDS, record->size, record_trailer(record->data).time);
	publish(lane);
	return true;
}

bool lane_adopt_aux(struct lane *lane, const struct aux_piece *piece, struct chunk *chunk, uint64_t time_ns)
{
	GUARD(&lane->capture->lock);
	if (!vec_reserve(&lane->segments, 1))
		return false;
	adopt(lane, chunk_get(chunk));
	push_aux(lane, piece, 0, piece->size[0] + piece->size[1], time_ns);
	publish_piece(lane, piece);
	return true;
}

void lane_set_stall(struct lane *lane, uint64_t stall_ns)
{
	GUARD(&lane->capture->lock);
	if (stall_ns == lane->stall_ns || !vec_reserve(&lane->segments, 1))
		return;
	lane->stall_ns = stall_ns;
	push(lane, SEGMENT_RECORDS, 0, 0);
	publish(lane);
}

uint64_t lane_aux_start(const struct lane *lane, uint64_t position)
{
	const struct tracer *tracer = lane->capture->tracer;
	uint64_t oldest = UNKNOWN, oldest_piece = UNKNOWN;

	for (; lane->aux_bytes && position < lane->published; position++) {
		const struct segment *segment = lane_segment(lane, position);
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
