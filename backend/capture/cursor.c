#include "backend/capture/internal.h"

static bool holds_trace(const struct backlog *backlog)
{
	return backlog == &backlog->lane->backlogs[BACKLOG_TRACE];
}

static void track_place(struct track *track)
{
	track->position = backlog_start(track->backlog);
	track->aux_from = holds_trace(track->backlog) ? lane_aux_start(track->backlog->lane, track->position) : 0;
	track->placed = true;
	track->knows_running = false;
}

static void add_track(struct cursor *cursor, struct backlog *backlog)
{
	struct track *track = vec_reserve(&cursor->tracks, 1) ? malloc(sizeof(*track)) : NULL;

	if (!track) {
		cursor->failed = true;
		return;
	}
	*track = (struct track){
		.backlog = backlog, .cursor = cursor, .next = backlog->tracks, .stall_ns = NOT_STALLED
	};
	lane_get(backlog->lane);
	backlog->tracks = track;
	cursor->tracks.items[cursor->tracks.count++] = track;
	/* A reader that joins in mid-stream is owed no particular start, so it takes its place at its first read. */
	if (!cursor->capture->overwrite && (cursor->kind == CURSOR_RAW || backlog->first <= backlog->floor))
		track_place(track);
}

void cursor_follow(struct cursor *cursor, struct lane *lane)
{
	if ((cursor->end_seq != UNKNOWN && cursor->kind != CURSOR_LASTING) ||
	    (cursor->cpu != ALL_CPUS && (cursor->cpu != lane->cpu || cursor->tracks.count)))
		return;
	if (cursor->kind != CURSOR_RAW)
		add_track(cursor, &lane->backlogs[BACKLOG_SAMPLES]);
	if (cursor->kind != CURSOR_SAMPLES)
		add_track(cursor, &lane->backlogs[BACKLOG_TRACE]);
	if (cursor->ledger.accounts.count && !cursor->failed)
		cursor->failed = ledger_follow(&cursor->ledger, lane) < 0;
}

void cursor_tell_losses(struct cursor *cursor)
{
	GUARD(&cursor->capture->lock);
	cursor->failed |= ledger_follow(&cursor->ledger, cursor->capture->common) < 0;
	vec_each(track, &cursor->tracks)
		if (!holds_trace((*track)->backlog))
			cursor->failed |= ledger_follow(&cursor->ledger, (*track)->backlog->lane) < 0;
}

void cursor_end_if_stopped(struct cursor *cursor)
{
	const struct capture *capture = cursor->capture;
	bool running = !capture->lanes.count;

	vec_each(track, &cursor->tracks)
		running |= (*track)->backlog->lane->running;
	/* One that follows no lane yet waits as long as any is running. */
	for (size_t i = 0; !cursor->tracks.count && i < capture->lanes.count; i++)
		running |= capture->lanes.items[i]->running;
	if (cursor->end_seq == UNKNOWN && (!running || capture->sealed))
		cursor->end_seq = capture->seq;
}

struct cursor *cursor_open(struct capture *capture, int cpu, enum cursor_kind kind, struct job *wake)
{
	struct cursor *cursor = malloc(sizeof(*cursor));

	if (!cursor)
		return NULL;
	GUARD(&capture->lock);
	*cursor = (struct cursor){ .capture = capture_get(capture),
				   .cpu = cpu,
				   .kind = kind,
				   .end_seq = UNKNOWN,
				   .waiter.job = wake,
				   .next = capture->cursors };
	cursor->in_file = (struct playback_reader){ .capture = capture, .cpu = cpu };
	capture->cursors = cursor;
	capture->readers++;
	capture_rouse(capture);
	/* A recording's lanes hold only its AUX bytes. */
	for (size_t i = 0; i < capture->lanes.count && (!capture->recording || kind == CURSOR_RAW); i++)
		cursor_follow(cursor, capture->lanes.items[i]);
	cursor_end_if_stopped(cursor);
	if (kind == CURSOR_RETAINED)
		cursor->end_seq = capture->seq;
	return cursor;
}

bool cursor_go_on(struct cursor *cursor)
{
	struct capture *capture = cursor->capture;
	bool behind;

	GUARD(&capture->lock);
	if (cursor->kind != CURSOR_LASTING || (capture->sealed && cursor->end_seq == capture->seq))
		return false;
	behind = cursor->end_seq != capture->seq;
	cursor->end_seq = UNKNOWN;
	cursor->ledger_closed = false;
	if (capture->overwrite)
		ledger_restart(&cursor->ledger);
	/* It may have been started and stopped again in the meantime. */
	if (behind)
		cursor_end_if_stopped(cursor);
	/* A flight recorder's history is read afresh at each stop. */
	vec_each(track, &cursor->tracks)
		(*track)->placed &= !capture->overwrite;
	return true;
}

void cursor_end_here(struct cursor *cursor)
{
	struct capture *capture = cursor->capture;

	GUARD(&capture->lock);
	cursor->kind = CURSOR_ALL;
	if (!capture->overwrite || cursor->end_seq == UNKNOWN)
		cursor->end_seq = capture->overwrite ? 0 : capture->seq;
}

static void offer_room(struct backlog *backlog)
{
	if (backlog->wants_room && backlog->lane->on_room)
		job_post(backlog->lane->on_room);
	backlog->wants_room = false;
}

static void track_free(struct track *track)
{
	struct track **link = &track->backlog->tracks;

	while (*link != track)
		link = &(*link)->next;
	*link = track->next;
	offer_room(track->backlog);
	lane_put(track->backlog->lane);
	free(track);
}

void cursor_close(struct cursor *cursor)
{
	struct capture *capture = cursor ? cursor->capture : NULL;
	struct cursor **link;

	if (!cursor)
		return;
	pthread_mutex_lock(&capture->lock);
	for (link = &capture->cursors; *link != cursor;)
		link = &(*link)->next;
	*link = cursor->next;
	capture->readers--;
	waiter_remove(&capture->waiters, &cursor->waiter);
	vec_each(track, &cursor->tracks)
		track_free(*track);
	pthread_mutex_unlock(&capture->lock);
	if (cursor->in_file.playback)
		capture->operations->end_playback(cursor->in_file.playback);
	vec_fini(&cursor->tracks);
	ledger_fini(&cursor->ledger);
	free(cursor);
	capture_put(capture);
}

/* A summary says itself what it missed, and looking at one must not make the capture incomplete. */
static bool is_on_the_books(const struct track *track)
{
	return track->cursor->kind != CURSOR_RETAINED;
}

void track_overrun(struct track *track, const struct segment *segment)
{
	struct segment *missed = &track->missed;
	struct lane *lane = track->backlog->lane;
	bool aux = segment->kind == SEGMENT_AUX;

	track->position++;
	if (!segment->size || (segment->seq > track->cursor->end_seq && track->cursor->kind != CURSOR_LASTING))
		return;
	if (missed->kind != SEGMENT_OVERRUN) {
		*missed = (struct segment){ .kind = SEGMENT_OVERRUN, .cpu = lane->cpu };
		lane->stats.values[STAT_OVERRUNS] += is_on_the_books(track);
	}
	if (aux && !missed->reference)
		missed->offset = segment->offset;
	missed->reference += aux ? segment->size : 0;
	missed->count += segment->count;
	missed->time_ns = segment->time_ns;
	if (is_on_the_books(track))
		lane_add_gap(lane, &(struct gap){ segment->time_ns, segment->offset, segment->size, lane->cpu, aux,
						  .cause = GAP_OVERRUN });
}

static void track_advance(struct track *track)
{
	struct backlog *backlog = track->backlog;

	track->stall_ns = backlog_segment(backlog, track->position++)->stall_ns;
	if (track->cursor->kind == CURSOR_RETAINED)
		return;
	backlog->frontier = max_u64(backlog->frontier, track->position);
	offer_room(backlog);
}

static bool track_wants(const struct track *track, const struct segment *segment)
{
	if (segment->kind == SEGMENT_AUX)
		return segment->offset + segment->size > track->aux_from;
	return track->cursor->kind != CURSOR_RAW;
}

/* The next segment that the reader wants from this backlog, or NULL. */
static const struct segment *track_peek(struct track *track)
{
	if (!track->placed)
		track_place(track);
	for (; track->position < track->backlog->published; track_advance(track)) {
		const struct segment *segment = backlog_segment(track->backlog, track->position);

		if (segment->seq > track->cursor->end_seq)
			break;
		if (track_wants(track, segment))
			return segment;
	}
	return NULL;
}

static void take_segment(struct track *track, struct segment *segment)
{
	*segment = *backlog_segment(track->backlog, track->position);
	chunk_get(segment->chunk);
	if (segment->kind == SEGMENT_AUX && segment->offset <= track->aux_from) {
		uint64_t skipped = track->aux_from - segment->offset;

		segment->data = skipped ? segment->data + skipped : segment->data;
		segment->size -= (uint32_t)skipped;
		segment->offset += skipped;
		segment->ring_offset += skipped;
		segment->opens_piece = true;
	}
	if (track->cursor->ledger.accounts.count)
		ledger_see(&track->cursor->ledger, track->backlog->lane, segment);
	track_advance(track);
}

/* All that are known by now, since perf copes best with events declared at the start. */
static void take_events(struct cursor *cursor, struct segment *segment)
{
	const struct capture *capture = cursor->capture;

	*segment = (struct segment){ .kind = SEGMENT_EVENTS, .cpu = ALL_CPUS, .offset = cursor->events };
	segment->seq = capture->events.items[cursor->events]->seq;
	cursor->events = capture->published_events;
	segment->count = cursor->events - segment->offset;
}

static int take_batch(struct cursor *cursor, const struct batch *batch, struct segment *segment)
{
	*segment =
		(struct segment){ .kind = SEGMENT_TICK, .cpu = ALL_CPUS, .seq = batch->seq, .time_ns = batch->time_ns };
	if (batch->size) {
		segment->kind = SEGMENT_SIDEBAND;
		segment->chunk = chunk_copy(cursor->capture->journal.bytes.data + batch->offset, batch->size);
		if (!segment->chunk)
			return -ENOMEM;
		segment->data = segment->chunk->bytes;
		segment->size = batch->size;
		if (cursor->ledger.accounts.count)
			ledger_see(&cursor->ledger, NULL, segment);
	} else {
		vec_each(track, &cursor->tracks)
			segment->time_ns = min_u64(segment->time_ns, (*track)->stall_ns);
	}
	cursor->journal_seq = batch->seq + 1;
	return 1;
}

/* The track with the earliest segment, and that segment's number. An overrun comes before all else. */
static struct track *earliest_track(struct cursor *cursor, uint64_t *seq)
{
	struct track *earliest = NULL;

	*seq = UNKNOWN;
	vec_each(track, &cursor->tracks) {
		const struct segment *next =
			(*track)->missed.kind == SEGMENT_OVERRUN ? &(*track)->missed : track_peek(*track);

		if (next && next->seq < *seq) {
			*seq = next->seq;
			earliest = *track;
		}
	}
	return earliest;
}

static void take_overrun(struct track *track, struct segment *segment)
{
	struct gap skipped = { track->missed.time_ns, 0, 0, track->backlog->lane->cpu, true, .cause = GAP_OVERRUN };

	*segment = track->missed;
	track->missed = (struct segment){ 0 };
	track->knows_running = false;
	if (!segment->reference)
		return;
	/* The bytes up to where decoding can start again are missed too. */
	skipped.offset = segment->offset + segment->reference;
	track->aux_from = lane_aux_start(track->backlog->lane, track->position);
	skipped.size = track->aux_from - min_u64(track->aux_from, skipped.offset);
	segment->reference += skipped.size;
	if (skipped.size && is_on_the_books(track))
		lane_add_gap(track->backlog->lane, &skipped);
}

/* For a reader that has not seen the records before its position, says who was running there. 0 if nobody knows. */
static int take_running(struct track *track, struct segment *segment)
{
	struct running running = backlog_running(track->backlog, track->position);
	SCOPED_BUF(record);

	track->knows_running = true;
	if (!running_is_known(&running))
		return 0;
	running_describe(&running, &record);
	*segment = (struct segment){ .kind = SEGMENT_SIDEBAND,
				     .cpu = track->backlog->lane->cpu,
				     .size = (uint32_t)record.size,
				     .seq = backlog_segment(track->backlog, track->position)->seq,
				     .time_ns = running.since.time };
	segment->chunk = record.failed ? NULL : chunk_copy(record.data, record.size);
	if (!segment->chunk)
		return -ENOMEM;
	segment->data = segment->chunk->bytes;
	return 1;
}

static int take_from_track(struct track *track, struct segment *segment)
{
	int result = 0;

	if (track->missed.kind == SEGMENT_OVERRUN) {
		take_overrun(track, segment);
		return 1;
	}
	if (!track->knows_running && track->cursor->kind != CURSOR_RAW)
		result = take_running(track, segment);
	if (!result)
		take_segment(track, segment);
	return result ?: 1;
}

/* Gives what the ledger has to say before the segment numbered `seq`, or at the end if there is none. 0 if nothing. */
static int take_losses(struct cursor *cursor, uint64_t seq, struct segment *segment)
{
	bool ends = seq == UNKNOWN && cursor->end_seq != UNKNOWN;
	SCOPED_BUF(records);

	/* A flight recorder's spool that is turned off while it runs has written nothing to add to. */
	if (!cursor->ledger.accounts.count || !cursor->events || cursor->ledger_closed ||
	    (cursor->capture->overwrite && !cursor->end_seq))
		return 0;
	if (ends)
		ledger_close(&cursor->ledger, cursor->end_seq,
			     cursor->capture->overwrite && cursor->kind == CURSOR_LASTING, &records);
	else
		ledger_tell(&cursor->ledger, seq, &records);
	cursor->ledger_closed = ends;
	if (!records.size && !records.failed)
		return 0;
	*segment = (struct segment){ .kind = SEGMENT_LOSSES, .cpu = ALL_CPUS, .size = (uint32_t)records.size };
	segment->chunk = records.failed ? NULL : chunk_copy(records.data, records.size);
	if (!segment->chunk)
		return -ENOMEM;
	segment->data = segment->chunk->bytes;
	return 1;
}

static int take_next(struct cursor *cursor, struct segment *segment)
{
	const struct capture *capture = cursor->capture;
	bool described = cursor->kind != CURSOR_RAW;
	const struct batch *batch = described ? journal_find(&capture->journal, cursor->journal_seq) : NULL;
	uint64_t track_seq, batch_seq = batch && batch->seq <= cursor->end_seq ? batch->seq : UNKNOWN;
	struct track *track = earliest_track(cursor, &track_seq);
	int losses;

	/* The state that the journal starts from goes before all data, however late it was folded together. */
	if (batch && batch->is_base && !cursor->journal_seq)
		batch_seq = 0;
	losses = take_losses(cursor, min_u64(track_seq, batch_seq), segment);
	if (losses)
		return losses;
	if (described && cursor->events < capture->published_events &&
	    (!cursor->events ||
	     capture->events.items[cursor->events]->seq <= min_u64(min_u64(track_seq, batch_seq), cursor->end_seq)))
		take_events(cursor, segment);
	else if (batch_seq < track_seq)
		return take_batch(cursor, batch, segment);
	else
		return track ? take_from_track(track, segment) : 0;
	return 1;
}

static int next_published(struct cursor *cursor, struct segment *segment)
{
	struct capture *capture = cursor->capture;
	int result = 0;

	GUARD(&capture->lock);
	if (cursor->failed)
		return -ENOMEM;
	if (!capture->overwrite || cursor->end_seq != UNKNOWN)
		result = take_next(cursor, segment);
	if (result || cursor->end_seq != UNKNOWN)
		return result;
	waiter_add(&capture->waiters, &cursor->waiter);
	return -EAGAIN;
}

static int load_from_file(const struct capture *capture, struct segment *segment)
{
	segment->chunk = chunk_on_heap(segment->size);
	if (!segment->chunk)
		return -ENOMEM;
	segment->data = segment->chunk->bytes;
	if (!capture->operations->read(capture->recording, segment->file_offset, segment->chunk->bytes, segment->size))
		return 1;
	segment_fini(segment);
	return -EIO;
}

int cursor_next(struct cursor *cursor, struct segment *segment)
{
	const struct capture *capture = cursor->capture;
	int result;

	if (capture->recording && cursor->kind != CURSOR_RAW)
		return capture->operations->play(&cursor->in_file, segment);
	result = next_published(cursor, segment);
	return result > 0 && capture->recording ? load_from_file(capture, segment) : result;
}

struct capture *cursor_capture(const struct cursor *cursor)
{
	return cursor->capture;
}

void cursor_skip_samples(struct cursor *cursor, bool skip)
{
	cursor->in_file.skips_samples = skip;
}
