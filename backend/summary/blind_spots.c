#include "backend/summary/blind_spots.h"

#define RECORDS_PER_STEP 4096

struct watched_cpu {
	uint64_t recorded, seen;    /* its samples: all that there have been, and those that are still held */
	uint64_t first_ns, last_ns; /* of those that were seen so far */
};

static struct watched_cpu *watch_cpu(struct blind_spots *spots, int cpu)
{
	uint64_t key = (uint32_t)cpu;
	struct watched_cpu *watched =
		map_pointer(&spots->cpus, key) ?: map_add_zeroed(&spots->cpus, key, sizeof(*watched));

	spots->failed |= !watched;
	return watched;
}

int blind_spots_init(struct blind_spots *spots, const struct scope *scope)
{
	const struct selection all = { .cpu = ALL_CPUS };
	lane_list lanes = { 0 };
	struct stats stats;

	*spots = (struct blind_spots){ 0 };
	spots->failed = select_lanes(scope->scene, &all, &lanes) < 0;
	for (size_t i = 0; i < lanes.count && !capture_recording(scope->capture); i++) {
		struct watched_cpu *watched = watch_cpu(spots, lanes.items[i]);

		if (watched && !capture_stats(scope->capture, lanes.items[i], &stats))
			watched->recorded = stats.values[STAT_SAMPLES];
	}
	vec_fini(&lanes);
	if (spots->failed ||
	    select_timeline(&spots->timeline, scope->scene, &all, TIMELINE_SAMPLES, CURSOR_RETAINED, NULL))
		return -ENOMEM;
	return capture_gaps(scope->capture, ALL_CPUS, &spots->gaps) < 0 ? -ENOMEM : 0;
}

static void add(struct blind_spots *spots, uint64_t from_ns, uint64_t to_ns)
{
	spots->failed |= !vec_push(&spots->list, (struct blind_time){ from_ns, to_ns });
}

/* Anything since that CPU's last sample may be missing. */
static void add_loss(struct blind_spots *spots, int cpu, uint64_t time_ns)
{
	const struct watched_cpu *watched = watch_cpu(spots, cpu);

	if (watched)
		add(spots, min_u64(watched->last_ns, time_ns), time_ns);
}

/* Gaps tell of what has no record in the stream, such as a stop. An overrun among them was another reader's. */
static void pass_gaps(struct blind_spots *spots, uint64_t until_ns)
{
	for (; spots->next_gap < spots->gaps.count; spots->next_gap++) {
		const struct gap *gap = &spots->gaps.items[spots->next_gap];

		if (gap->time_ns > until_ns)
			return;
		if (gap->aux || gap->of_tracer)
			continue;
		if (gap->cause == GAP_STOPPED || gap->cause == GAP_REOPENED)
			add(spots, gap->time_ns, gap->time_ns);
		else if (gap->cause == GAP_LOST_RECORDS || gap->cause == GAP_UNDRAINED ||
			 (gap->cause == GAP_OVERRUN && capture_recording(timeline_capture(spots->timeline))))
			add_loss(spots, gap->cpu, gap->time_ns);
	}
}

static void follow(struct blind_spots *spots, const struct item *item)
{
	uint32_t type = item->kind == ITEM_RECORD ? item->header.type : 0;
	struct watched_cpu *watched;

	pass_gaps(spots, item->stamp.time_ns);
	if (item->kind == ITEM_OVERRUN || type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		add_loss(spots, item->stamp.cpu, item->stamp.time_ns);
	if (type != PERF_RECORD_SAMPLE || !(watched = watch_cpu(spots, item->stamp.cpu)))
		return;
	watched->last_ns = item->stamp.time_ns;
	if (!watched->seen++)
		watched->first_ns = item->stamp.time_ns;
}

static void finish(struct blind_spots *spots)
{
	pass_gaps(spots, UINT64_MAX);
	/* A busy CPU's backlog does not reach as far back as a quiet one's. */
	map_each(slot, &spots->cpus) {
		const struct watched_cpu *watched = slot->pointer;

		if (watched->seen < watched->recorded)
			add(spots, 0, watched->first_ns);
	}
	blind_times_settle(&spots->list);
	timeline_free(spots->timeline);
	spots->timeline = NULL;
}

int blind_spots_step(struct blind_spots *spots)
{
	struct item item;
	int result = 1;

	for (int i = 0; i < RECORDS_PER_STEP && (result = timeline_next(spots->timeline, &item)) > 0; i++)
		follow(spots, &item);
	if (!result)
		finish(spots);
	return spots->failed ? -ENOMEM : result;
}

void blind_spots_fini(struct blind_spots *spots)
{
	map_each(slot, &spots->cpus)
		free(slot->pointer);
	map_fini(&spots->cpus);
	vec_fini(&spots->list);
	vec_fini(&spots->gaps);
	timeline_free(spots->timeline);
}
