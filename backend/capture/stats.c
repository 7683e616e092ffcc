/* The statistics and the gaps: the account of everything kept and lost. */
#include "backend/capture/internal.h"
#include "backend/output/text_log.h"

#include <inttypes.h>

#define MAX_GAPS 16384
/* Rows about other streams may be added while a tracer stands still. */
#define MAX_ROWS_IN_JUMP 64

static const char *const cause_names[] = {
	[GAP_LOST_RECORDS] = "lost_records",
	[GAP_LOST_SIDEBAND] = "lost_sideband",
	[GAP_TRUNCATED] = "aux_truncated",
	[GAP_PARTIAL] = "aux_partial",
	[GAP_OVERRUN] = "overrun",
	[GAP_SIDEBAND_EXPIRED] = "sideband_expired",
	[GAP_UNDRAINED] = "undrained",
	[GAP_CUT_SHORT] = "cut_short",
	[GAP_MORE] = "more",
	[GAP_FLUSH] = "flush",
	[GAP_SNAPSHOT] = "snapshot",
	[GAP_OFFLINE] = "offline",
	[GAP_REOPENED] = "reopened",
	[GAP_STOPPED] = "stopped",
};

const char *gap_cause_name(enum gap_cause cause)
{
	return cause_names[cause];
}

/* Whether `gap` is more of the hole that `last` began. */
static bool continues(const struct gap *last, const struct gap *gap)
{
	if (last->cause != gap->cause || last->aux != gap->aux || last->of_tracer != gap->of_tracer)
		return false;
	if (gap->cause == GAP_OVERRUN)
		return last->offset + last->size == gap->offset;
	return last->offset == gap->offset && gap->cause != GAP_TRUNCATED && gap->cause != GAP_PARTIAL &&
	       gap->cause < GAP_FLUSH;
}

void capture_set_notices(struct capture *capture, struct text_log *notices)
{
	GUARD(&capture->lock);
	if (!capture->notices)
		capture->notices = text_log_get(notices);
}

static void announce_loss(struct capture *capture, const struct gap *gap)
{
	SCOPED_BUF(line);

	if (!capture->notices || capture->loss_announced)
		return;
	buf_printf(&line, "%" PRIu64 "\tloss\t%s", now_ns(), gap_cause_name(gap->cause));
	if (gap->cpu >= 0)
		buf_printf(&line, " cpu=%d", gap->cpu);
	buf_char(&line, '\n');
	text_log_add(capture->notices, &line);
	capture->loss_announced = !line.failed;
}

static void count_gap(struct lane *lane, const struct gap *gap)
{
	struct gap_total *total = &lane->gap_totals[gap->cause][gap->aux];
	struct stats *stats = &lane->stats;

	lane->gap_serial++;
	total->times++;
	total->size += gap->size == UNKNOWN ? 0 : gap->size;
	if (gap->cause < GAP_FLUSH)
		announce_loss(lane->capture, gap);
	stats->incomplete |= gap->cause < GAP_FLUSH;
	if ((gap->cause == GAP_LOST_RECORDS || gap->cause == GAP_LOST_SIDEBAND) && gap->size != UNKNOWN)
		stats->values[STAT_LOST_RECORDS] += gap->size;
	stats->values[STAT_AUX_TRUNCATED] += gap->cause == GAP_TRUNCATED;
	stats->values[STAT_AUX_PARTIAL] += gap->cause == GAP_PARTIAL;
	stats->values[STAT_OVERRUN_BYTES] += gap->cause == GAP_OVERRUN ? gap->size : 0;
}

/* Whether the tracer recorded nothing for a while, as against a reader missing bytes that were recorded. */
static bool is_jump(const struct gap *gap)
{
	return gap->aux && (gap->cause == GAP_TRUNCATED || gap->cause == GAP_UNDRAINED || gap->cause >= GAP_FLUSH);
}

/* The row of the jump that `gap` is at, if it has one yet. An overwriting ring's rows have no offsets to go by. */
static struct gap *row_of_jump(struct lane *lane, const struct gap *gap)
{
	if (!is_jump(gap) || lane->capture->overwrite)
		return NULL;
	for (size_t i = lane->gaps.count; i > 0 && i + MAX_ROWS_IN_JUMP > lane->gaps.count; i--) {
		struct gap *row = &lane->gaps.items[i - 1];

		if (is_jump(row) && row->offset <= gap->offset)
			return row->offset == gap->offset ? row : NULL;
	}
	return NULL;
}

/* A jump has one row, whatever else happens before the trace goes on. A loss outranks a pause that was asked for. */
static void add_to_jump(struct lane *lane, struct gap *row, const struct gap *gap)
{
	if (row->cause == GAP_UNDRAINED && gap->cause == GAP_UNDRAINED) {
		count_gap(lane, gap);
		row->size += gap->size;
	} else if (gap->cause == GAP_UNDRAINED || (row->cause >= GAP_FLUSH && gap->cause < GAP_FLUSH)) {
		count_gap(lane, gap);
		row->cause = gap->cause;
		row->size = gap->size;
	}
}

void lane_add_gap(struct lane *lane, const struct gap *gap)
{
	struct gap *row = row_of_jump(lane, gap), listed = *gap;

	if (row) {
		add_to_jump(lane, row, gap);
		return;
	}
	count_gap(lane, gap);
	/* Names may now be wrong on every CPU. */
	if (gap->cause == GAP_LOST_SIDEBAND)
		lane->capture->common->stats.incomplete = lane->capture->lost_sideband = true;
	/* An overrun alternates between the two streams, so look two rows back. */
	for (size_t i = lane->gaps.count; i > 0 && i + 2 > lane->gaps.count; i--) {
		struct gap *last = &lane->gaps.items[i - 1];

		if (continues(last, gap)) {
			last->size = last->size == UNKNOWN || gap->size == UNKNOWN ? UNKNOWN : last->size + gap->size;
			return;
		}
	}
	listed.serial = lane->gap_serial;
	listed.seq = lane->capture->seq;
	if ((lane->gaps.count == MAX_GAPS || !vec_push(&lane->gaps, listed)) && lane->gaps.count) {
		lane->gap_totals[GAP_MORE][vec_last(&lane->gaps)->aux].times +=
			vec_last(&lane->gaps)->cause != GAP_MORE;
		vec_last(&lane->gaps)->cause = GAP_MORE;
		vec_last(&lane->gaps)->size = UNKNOWN;
	}
}

void lane_note_gap(struct lane *lane, enum gap_cause cause, bool aux, int64_t ahead, uint64_t size, uint64_t time_ns)
{
	struct gap gap = { .time_ns = time_ns, .size = size, .cpu = lane->cpu, .aux = aux, .cause = cause };

	GUARD(&lane->capture->lock);
	gap.offset = (aux ? lane->aux_bytes : lane->record_bytes) + (uint64_t)ahead;
	lane_add_gap(lane, &gap);
}

void backlog_note_lost(struct backlog *backlog, int64_t ahead, uint64_t count, uint64_t time_ns)
{
	struct lane *lane = backlog->lane;

	GUARD(&lane->capture->lock);
	lane_add_gap(lane, &(struct gap){ time_ns, lane->record_bytes + (uint64_t)ahead, count, lane->cpu,
					  .cause = GAP_LOST_RECORDS,
					  .of_tracer = backlog == &lane->backlogs[BACKLOG_TRACE] });
}

void lane_note_undrained(struct lane *lane, uint64_t size)
{
	size_t kept = 0;

	GUARD(&lane->capture->lock);
	vec_each(row, &lane->gaps) {
		bool beyond = row->aux && row->offset > lane->aux_bytes;

		if (beyond && row->offset <= lane->aux_bytes + size)
			continue;
		row->offset -= beyond ? size : 0;
		lane->gaps.items[kept++] = *row;
	}
	lane->gaps.count = kept;
	lane_add_gap(lane, &(struct gap){ now_ns(), lane->aux_bytes, size, lane->cpu, true, .cause = GAP_UNDRAINED });
}

void lane_place_gap(struct lane *lane, const struct gap *gap)
{
	struct gap placed = *gap;

	GUARD(&lane->capture->lock);
	placed.offset += lane->aux_floor;
	vec_each(row, &lane->gaps) {
		if (is_jump(row) && row->time_ns == gap->time_ns) {
			row->offset = placed.offset;
			return;
		}
	}
	lane_add_gap(lane, &placed);
}

void lane_note_start(struct lane *lane, int64_t ahead)
{
	GUARD(&lane->capture->lock);
	if (lane->stats.values[STAT_AUX_BYTES])
		lane_add_gap(lane, &(struct gap){ now_ns(), lane->aux_bytes + (uint64_t)ahead, UNKNOWN, lane->cpu, true,
						  .cause = GAP_STOPPED });
}

void capture_note_unwritten(struct capture *capture, const struct segment *segment)
{
	struct gap gap = { now_ns(),
			   segment->offset,
			   segment->size,
			   segment->cpu,
			   segment->kind == SEGMENT_AUX,
			   .cause = GAP_OVERRUN };
	struct lane *lane;
	size_t rows;

	GUARD(&capture->lock);
	lane = capture_lane(capture, segment->cpu);
	lane = lane ? lane : capture->common;
	rows = lane->gaps.count;
	lane_add_gap(lane, &gap);
	lane->stats.values[STAT_OVERRUNS] += lane->gaps.count > rows;
}

void lane_count(struct lane *lane, enum stat_key key, uint64_t amount)
{
	GUARD(&lane->capture->lock);
	lane->stats.values[key] += amount;
}

void lane_set_ring_stats(struct lane *lane, const uint64_t values[STAT_RECORDS])
{
	GUARD(&lane->capture->lock);
	memcpy(lane->stats.values, values, STAT_RECORDS * sizeof(*values));
}

void lane_reset(struct lane *lane)
{
	GUARD(&lane->capture->lock);
	for (struct cursor *cursor = lane->capture->cursors; cursor; cursor = cursor->next)
		ledger_rebase(&cursor->ledger, lane);
	memset(lane->gap_totals, 0, sizeof(lane->gap_totals));
	if (lane == lane->capture->common)
		lane->capture->loss_announced = lane->capture->lost_sideband = false;
	lane->records = 0;
	lane->stats = (struct stats){ 0 };
	vec_fini(&lane->gaps);
	lane->names_expired = false;
	backlog_each(backlog, lane)
		backlog_raise_floor(backlog, backlog->published);
}

static void lane_stats(const struct lane *lane, struct stats *stats)
{
	*stats = lane->stats;
	stats->values[STAT_AUX_FIRST_OFFSET] = lane_aux_start(lane, backlog_start(&lane->backlogs[BACKLOG_TRACE]));
	backlog_each(backlog, lane) {
		for (uint64_t position = backlog_start(backlog); position < backlog->published; position++) {
			const struct segment *segment = backlog_segment(backlog, position);

			if (segment->kind != SEGMENT_AUX || segment->offset >= lane->aux_floor)
				stats->values[STAT_BACKLOG_BYTES] += segment->size;
		}
	}
}

int capture_stats(struct capture *capture, int cpu, struct stats *stats)
{
	bool found = cpu == ALL_CPUS;

	GUARD(&capture->lock);
	*stats = cpu == ALL_CPUS ? capture->common->stats : (struct stats){ 0 };
	stats->incomplete = capture->common->stats.incomplete;
	vec_each(lane, &capture->lanes) {
		struct stats own;

		if (cpu != ALL_CPUS && (*lane)->cpu != cpu)
			continue;
		lane_stats(*lane, &own);
		for (int key = 0; key < STAT_COUNT; key++)
			stats->values[key] += own.values[key];
		stats->incomplete |= own.incomplete;
		found = true;
	}
	for (const struct cursor *cursor = capture->cursors; cursor; cursor = cursor->next)
		stats->values[STAT_READERS] += cpu == ALL_CPUS || cursor->cpu == cpu || cursor->cpu == ALL_CPUS;
	return found ? 0 : -ENOENT;
}

static int compare_gaps(const void *a, const void *b)
{
	const struct gap *left = a, *right = b;

	return left->time_ns != right->time_ns ? compare_u64(left->time_ns, right->time_ns)
					       : compare_u64(left->offset, right->offset);
}

static bool add_gaps(gap_list *gaps, const struct lane *lane)
{
	vec_each(gap, &lane->gaps)
		if (!vec_push(gaps, *gap))
			return false;
	return true;
}

int capture_gaps(struct capture *capture, int cpu, gap_list *gaps)
{
	bool whole;

	pthread_mutex_lock(&capture->lock);
	whole = add_gaps(gaps, capture->common);
	vec_each(lane, &capture->lanes)
		if (cpu == ALL_CPUS || (*lane)->cpu == cpu)
			whole &= add_gaps(gaps, *lane);
	pthread_mutex_unlock(&capture->lock);
	vec_sort(gaps, compare_gaps);
	return whole ? 0 : -ENOMEM;
}
