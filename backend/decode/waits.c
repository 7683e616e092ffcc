/*
 * A wait runs from a sample to the next record that switches its thread in. If any CPU was not being watched for a part
 * of that time, the thread may have run there unseen, and the wait gets no length. A CPU is watched from its first
 * record on, except where it lost records or was stopped. The daemon writes an UNTHROTTLE record at each start and a
 * THROTTLE at each stop, so a quiet CPU can be told from one whose older records are gone, in copies too.
 */
#include "backend/decode/waits.h"

#include "backend/base/map.h"
#include "backend/capture/stats.h"
#include "backend/decode/blind_times.h"

#define RECORDS_PER_STEP 4096
#define FOREVER UINT64_MAX

struct wait {
	uint64_t start_ns, end_ns; /* the end is 0 until the thread runs again */
	uint32_t tid;
};

struct watched_cpu {
	uint64_t last_ns, previous_ns; /* of its two latest records */
	uint64_t stopped_ns;           /* 0 while it runs */
};

struct waits {
	struct timeline *timeline; /* NULL once the pass is complete */
	struct selection selection;
	VEC(struct wait) all;
	blind_times blind;
	struct map open; /* from a tid to the index of its unfinished wait */
	struct map cpus;
	uint64_t known_until_ns; /* some CPU's later records may still be in its ring */
	uint64_t recorded_cpus;  /* how many there should be */
	bool failed;
};

struct waits *waits_new(struct cursor *cursor, const struct declared_event *event, uint64_t drained_ns)
{
	struct timeline *timeline = timeline_new(cursor, &(struct selection){ .cpu = ALL_CPUS }, TIMELINE_SAMPLES);
	struct waits *waits = timeline ? calloc(1, sizeof(*waits)) : NULL;

	if (!waits) {
		timeline_free(timeline);
		return NULL;
	}
	waits->timeline = timeline;
	waits->selection.event = event;
	waits->known_until_ns = drained_ns;
	return waits;
}

static void end_pass(struct waits *waits)
{
	map_each(slot, &waits->cpus)
		free(slot->pointer);
	map_fini(&waits->cpus);
	map_fini(&waits->open);
	timeline_free(waits->timeline);
	waits->timeline = NULL;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	if (waits->timeline)
		end_pass(waits);
	vec_fini(&waits->all);
	vec_fini(&waits->blind);
	free(waits);
}

static void add_blind_spot(struct waits *waits, uint64_t from_ns, uint64_t to_ns)
{
	waits->failed |= !vec_push(&waits->blind, (struct blind_time){ from_ns, to_ns });
}

/* NULL without memory. */
static struct watched_cpu *cpu_of(struct waits *waits, int number)
{
	struct watched_cpu *cpu = map_pointer(&waits->cpus, (uint32_t)number);

	cpu = cpu ?: map_add_zeroed(&waits->cpus, (uint32_t)number, sizeof(*cpu));
	waits->failed |= !cpu;
	return cpu;
}

static void see_cpu(struct waits *waits, const struct stamp *stamp, bool restarts)
{
	struct watched_cpu *cpu = cpu_of(waits, stamp->cpu);

	if (!cpu)
		return;
	if (restarts || !cpu->last_ns)
		add_blind_spot(waits, cpu->stopped_ns ?: cpu->last_ns, stamp->time_ns);
	cpu->stopped_ns = restarts ? 0 : cpu->stopped_ns;
	cpu->previous_ns = cpu->last_ns;
	cpu->last_ns = stamp->time_ns;
}

/*
 * The kernel stamps a LOST record just after the record that follows the hole, so that one may have been sorted first.
 */
static void see_loss(struct waits *waits, const struct stamp *stamp)
{
	const struct watched_cpu *cpu = map_pointer(&waits->cpus, (uint32_t)stamp->cpu);

	add_blind_spot(waits, cpu ? cpu->previous_ns : 0, stamp->time_ns == NO_TIME ? FOREVER : stamp->time_ns);
}

static void see_start_or_stop(struct waits *waits, const struct item *item)
{
	struct watched_cpu *cpu = cpu_of(waits, item->stamp.cpu);

	if (item->header.type == PERF_RECORD_UNTHROTTLE)
		see_cpu(waits, &item->stamp, true);
	else if (cpu && !cpu->stopped_ns)
		cpu->stopped_ns = item->stamp.time_ns;
	if (item->stamp.tid == NO_PID && item->header.size >= sizeof(struct throttle_record))
		waits->recorded_cpus = load_u64(item->record + offsetof(struct throttle_record, stream_id));
}

static void see_switch(struct waits *waits, const struct item *item)
{
	const struct stamp *stamp = &item->stamp;
	const struct map_slot *open = map_find(&waits->open, stamp->tid);

	see_cpu(waits, stamp, false);
	if (!stamp->tid || stamp->tid == NO_PID)
		return;
	if (item->header.type == PERF_RECORD_SAMPLE) {
		waits->failed |= !vec_push(&waits->all, (struct wait){ stamp->time_ns, 0, stamp->tid }) ||
				 !map_set_number(&waits->open, stamp->tid, waits->all.count - 1);
	} else if (open && !(item->header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		waits->all.items[open->number].end_ns =
			max_u64(stamp->time_ns, waits->all.items[open->number].start_ns);
		map_remove(&waits->open, stamp->tid);
	}
}

static void see_item(struct waits *waits, const struct item *item)
{
	if (item->kind == ITEM_MALFORMED) {
		waits->known_until_ns = 0;
		return;
	}
	switch (item->kind == ITEM_OVERRUN ? PERF_RECORD_LOST : item->header.type) {
	case PERF_RECORD_LOST:
		see_loss(waits, &item->stamp);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		/* The daemon's own name no task. The kernel's are about events that interrupt too often. */
		if (item->stamp.tid == NO_PID && selection_has_event(&waits->selection, item->event))
			see_start_or_stop(waits, item);
		break;
	case PERF_RECORD_FORK:
		/* A thread's last switch away never ends. A new thread with the same id must not end it. */
		if (item->header.size >= sizeof(struct task_record))
			map_remove(&waits->open, load_u32(item->record + offsetof(struct task_record, tid)));
		break;
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (item->event && selection_has_event(&waits->selection, item->event))
			see_switch(waits, item);
		break;
	default:
		break;
	}
}

/* A loss at the end of a lane has no record after it to tell of it, but it has a row in `gaps`. */
static void add_lost_ends(struct waits *waits)
{
	gap_list gaps = { 0 };

	waits->failed |= capture_gaps(timeline_capture(waits->timeline), ALL_CPUS, &gaps) < 0;
	vec_each(gap, &gaps) {
		if (gap->aux || gap->of_tracer || gap->cause >= GAP_FLUSH || gap->cause == GAP_LOST_SIDEBAND ||
		    gap->cause == GAP_SIDEBAND_EXPIRED || gap->cause == GAP_OVERRUN)
			continue;
		map_each(slot, &waits->cpus) {
			const struct watched_cpu *cpu = slot->pointer;

			if ((gap->cpu == ALL_CPUS || slot->key == (uint32_t)gap->cpu) && gap->time_ns > cpu->last_ns)
				waits->known_until_ns = min_u64(waits->known_until_ns, cpu->last_ns);
		}
	}
	vec_fini(&gaps);
}

static int compare_waits(const void *a, const void *b)
{
	return compare_u64(((const struct wait *)a)->start_ns, ((const struct wait *)b)->start_ns);
}

static void settle(struct waits *waits)
{
	map_each(slot, &waits->cpus)
		if (((struct watched_cpu *)slot->pointer)->stopped_ns)
			add_blind_spot(waits, ((struct watched_cpu *)slot->pointer)->stopped_ns, FOREVER);
	add_lost_ends(waits);
	/* A copy of one cpuN/perf.data does not show what its threads did on the other CPUs. */
	if (waits->cpus.count == 1 && waits->recorded_cpus > 1)
		waits->known_until_ns = 0;
	add_blind_spot(waits, waits->known_until_ns, FOREVER);
	vec_sort(&waits->all, compare_waits);
	blind_times_settle(&waits->blind);
	end_pass(waits);
}

int waits_step(struct waits *waits)
{
	struct item item;
	int result = 1;

	if (!waits->timeline)
		return waits->failed ? -ENOMEM : 0;
	for (int i = 0; i < RECORDS_PER_STEP && (result = timeline_next(waits->timeline, &item)) > 0; i++)
		see_item(waits, &item);
	if (!result)
		settle(waits);
	return waits->failed ? -ENOMEM : result;
}

enum wait_outcome waits_find(const struct waits *waits, const struct stamp *stamp, uint64_t *length_ns)
{
	if (!stamp->tid || stamp->tid == NO_PID)
		return WAIT_UNFINISHED;
	/* Only as many waits begin in one nanosecond as there are CPUs. The bound is for damaged files. */
	for (size_t first = vec_bisect(&waits->all, start_ns, <, stamp->time_ns), i = first;
	     i < min_u64(waits->all.count, first + MAX_CPUS) && waits->all.items[i].start_ns == stamp->time_ns; i++) {
		const struct wait *wait = &waits->all.items[i];

		if (wait->tid != stamp->tid)
			continue;
		if (!wait->end_ns)
			return WAIT_UNFINISHED;
		if (blind_times_overlap(&waits->blind, wait->start_ns, wait->end_ns))
			return WAIT_UNSURE;
		*length_ns = wait->end_ns - wait->start_ns;
		return WAIT_TIMED;
	}
	return WAIT_UNSURE;
}
