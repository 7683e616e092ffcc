/* The statistics and the gaps: the account of everything kept and lost. */
#include "backend/capture/cursor.h"

#define MAX_GAPS 16384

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
};

const char *gap_cause_name(enum gap_cause cause)
{
	return cause_names[cause];
}

/* Whether `gap` is more of the hole that `last` began. */
static bool continues(const struct gap *last, const struct gap *gap)
{
	if (last->cause != gap->cause || last->aux != gap->aux)
		return false;
	if (gap->cause == GAP_OVERRUN)
		return last->offset + last->size == gap->offset;
	return last->offset == gap->offset && gap->cause != GAP_TRUNCATED && gap->cause != GAP_PARTIAL &&
	       gap->cause < GAP_FLUSH;
}

static void count_gap(struct stats *stats, const struct gap *gap)
{
	stats->incomplete |= gap->cause < GAP_FLUSH;
	if ((gap->cause == GAP_LOST_RECORDS || gap->cause == GAP_LOST_SIDEBAND) && gap->size != UNKNOWN)
		stats->values[STAT_LOST_RECORDS] += gap->size;
	stats->values[STAT_AUX_TRUNCATED] += gap->cause == GAP_TRUNCATED;
	stats->values[STAT_AUX_PARTIAL] += gap->cause == GAP_PARTIAL;
	stats->values[STAT_OVERRUN_BYTES] += gap->cause == GAP_OVERRUN ? gap->size : 0;
}

void lane_add_gap(struct lane *lane, const struct gap *gap)
{
	count_gap(&lane->stats, gap);
	/* Names may now be wrong on every CPU. */
	if (gap->cause == GAP_LOST_SIDEBAND)
		lane->capture->common->stats.incomplete = true;
	/* An overrun alternates between the two streams, so look two rows back. */
	for (size_t i = lane->gaps.count; i > 0 && i + 2 > lane->gaps.count; i--) {
		struct gap *last = &lane->gaps.items[i - 1];

		if (continues(last, gap)) {
			last->size = last->size == UNKNOWN || gap->size == UNKNOWN ? UNKNOWN : last->size + gap->size;
			return;
		}
	}
	if ((lane->gaps.count == MAX_GAPS || !vec_push(&lane->gaps, *gap)) && lane->gaps.count) {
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

void capture_note_unwritten(struct capture *capture, const struct segment *segment)
{
	struct gap gap = { now_ns(),   segment->offset, segment->size, segment->cpu, segment->kind == SEGMENT_AUX,
			   GAP_OVERRUN };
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
	lane->stats = (struct stats){ 0 };
	vec_fini(&lane->gaps);
	lane->names_expired = false;
	lane_raise_floor(lane, lane->published);
}

static void lane_stats(const struct lane *lane, struct stats *stats)
{
	*stats = lane->stats;
	stats->values[STAT_AUX_FIRST_OFFSET] = lane_aux_start(lane, lane_start(lane));
	for (uint64_t position = lane_start(lane); position < lane->published; position++) {
		const struct segment *segment = lane_segment(lane, position);

		if (segment->kind != SEGMENT_AUX || segment->offset >= lane->aux_floor)
			stats->values[STAT_BACKLOG_BYTES] += segment->size;
	}
}

bool capture_stats(struct capture *capture, int cpu, struct stats *stats)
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
	return found;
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

bool capture_gaps(struct capture *capture, int cpu, gap_list *gaps)
{
	bool whole;

	pthread_mutex_lock(&capture->lock);
	whole = add_gaps(gaps, capture->common);
	vec_each(lane, &capture->lanes)
		if (cpu == ALL_CPUS || (*lane)->cpu == cpu)
			whole &= add_gaps(gaps, *lane);
	pthread_mutex_unlock(&capture->lock);
	vec_sort(gaps, compare_gaps);
	return whole;
}
