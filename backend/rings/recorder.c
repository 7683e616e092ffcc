/* When the rings are drained: at the watermark, on a timer, and when a reader makes room. */
#include "backend/rings/internal.h"

#include <unistd.h>

#define TICK_NS (25 * NS_PER_MS)
#define SLOW_TICK_NS NS_PER_S
/* The kernel stamps a record before it publishes it, and a virtual CPU can be taken away in between. */
#define IN_FLIGHT_NS (10 * NS_PER_MS)

struct timed_record {
	uint64_t time_ns;
	size_t offset;
};

typedef VEC(struct timed_record) timed_records;

static int compare_timed(const void *a, const void *b)
{
	const struct timed_record *left = a, *right = b;

	return left->time_ns != right->time_ns ? compare_u64(left->time_ns, right->time_ns)
					       : compare_u64(left->offset, right->offset);
}

static struct lane *books_of(const struct drain *drain)
{
	return drain->lane ? drain->lane : drain->recorder->capture->common;
}

/* Without memory the records stay in the ring, and the kernel counts what it then drops. */
static void gather_sideband(struct drain *drain, struct buf *bytes, timed_records *order)
{
	struct mapped_ring *ring = drain->sideband;
	uint64_t tail = ring_tail(&ring->data), size = ring_head(&ring->data) - tail;
	uint8_t *to = size ? (uint8_t *)buf_room(bytes, size) : NULL;

	if (!to || !vec_reserve(order, size / sizeof(struct live_trailer)))
		return;
	ring_copy(&ring->data, tail, to, size);
	ring_release(&ring->data, tail + size);
	for (size_t at = 0; at < size; at += record_header(to + at).size) {
		uint64_t time_ns = record_adopt(drain->recorder, ring, to + at);

		order->items[order->count++] = (struct timed_record){ time_ns, bytes->size + at };
		if (record_header(to + at).type == PERF_RECORD_LOST)
			mapped_ring_settle_lost(ring, books_of(drain), 0, time_ns);
	}
	bytes->size += size;
}

void recorder_drain_sideband(struct recorder *recorder)
{
	timed_records order = { 0 };
	SCOPED_BUF(bytes);
	SCOPED_BUF(sorted);

	GUARD(&recorder->sideband_lock);
	vec_each(drain, &recorder->drains)
		if ((*drain)->sideband)
			gather_sideband(*drain, &bytes, &order);
	vec_sort(&order, compare_timed);
	vec_each(record, &order)
		buf_add(&sorted, bytes.data + record->offset, record_header(bytes.data + record->offset).size);
	if (order.count && capture_add_sideband(recorder->capture, &sorted))
		lane_note_gap(recorder->capture->common, GAP_LOST_SIDEBAND, false, 0, order.count, now_ns());
	vec_fini(&order);
}

/*
 * On a grid, so that all CPUs and instances share one wake-up. With nobody watching, the watermarks are enough, and
 * it is 0; but trace hardware can stop without a word.
 */
static uint64_t next_tick(struct recorder *recorder, uint64_t now)
{
	if (capture_is_watched(recorder->capture, &recorder->sleeper))
		return round_up(now + 1, TICK_NS);
	return capture_tracer(recorder->capture) ? round_up(now + 1, SLOW_TICK_NS) : 0;
}

void recorder_expect_data(struct recorder *recorder)
{
	if (__atomic_exchange_n(&recorder->asleep, false, __ATOMIC_RELAXED))
		job_post(&recorder->rouse);
}

static bool on_ring(struct watch *watch, unsigned events)
{
	struct drain *drain = CONTAINER_OF(watch, struct ring_watch, watch)->drain;

	(void)events;
	if (drain->muted && watch == &drain->on_samples.watch)
		return true;
	lane_count(drain->lane, STAT_WAKEUPS, 1);
	recorder_expect_data(drain->recorder);
	drain_run(drain, DRAIN_AS_ROOM_ALLOWS);
	/* If draining is what fills the ring, answering each wake-up would never end. Leave it to the timer. */
	GUARD(&drain->lock);
	drain->muted = drain->own_samples > drain->other_samples;
	drain->own_samples = drain->other_samples = 0;
	if (drain->muted)
		loop_hasten_locked(&drain->timer.watch, round_up(now_ns() + 1, TICK_NS));
	return true;
}

static bool on_sideband(struct watch *watch, unsigned events)
{
	(void)events;
	recorder_drain_sideband(CONTAINER_OF(watch, struct ring_watch, watch)->drain->recorder);
	return true;
}

static bool on_timer(struct watch *watch, unsigned events)
{
	struct drain *drain = CONTAINER_OF(watch, struct ring_watch, watch)->drain;
	uint64_t now = now_ns();

	(void)events;
	drain_run(drain, DRAIN_AS_ROOM_ALLOWS);
	__atomic_store_n(&drain->horizon_ns, now, __ATOMIC_RELEASE);
	watch->deadline_ns = next_tick(drain->recorder, now);
	GUARD(&drain->lock);
	drain->muted = false;
	drain->own_samples = drain->other_samples = 0;
	return true;
}

static bool has_rings(const struct drain *drain)
{
	return drain->samples || drain->trace;
}

static bool on_tick(struct watch *watch, unsigned events)
{
	struct recorder *recorder = CONTAINER_OF(watch, struct recorder, ticker);
	uint64_t now = now_ns(), horizon = now;

	(void)events;
	vec_each(drain, &recorder->drains)
		if (has_rings(*drain))
			horizon = min_u64(horizon, __atomic_load_n(&(*drain)->horizon_ns, __ATOMIC_ACQUIRE));
	recorder_drain_sideband(recorder);
	capture_tick(recorder->capture, horizon - min_u64(horizon, IN_FLIGHT_NS));
	watch->deadline_ns = next_tick(recorder, now);
	__atomic_store_n(&recorder->asleep, !watch->deadline_ns, __ATOMIC_RELAXED);
	return true;
}

static void on_roused(struct job *job)
{
	struct recorder *recorder = CONTAINER_OF(job, struct recorder, rouse);
	uint64_t due = now_ns();

	if (!capture_is_watched(recorder->capture, &recorder->sleeper))
		due = round_up(due + 1, SLOW_TICK_NS);
	GUARD(&recorder->starting);
	vec_each(drain, &recorder->drains)
		loop_hasten(&(*drain)->timer.watch, due);
	loop_hasten(&recorder->ticker, due);
}

static void on_room(struct job *job)
{
	drain_run(CONTAINER_OF(job, struct drain, resume), DRAIN_AS_ROOM_ALLOWS);
}

static void on_growth(struct job *job)
{
	lane_grow(CONTAINER_OF(job, struct drain, grow)->lane);
}

struct recorder *recorder_new(struct capture *capture, int64_t clock_offset_ns)
{
	struct recorder *recorder = malloc(sizeof(*recorder));

	if (recorder)
		*recorder = (struct recorder){ .capture = capture_get(capture),
					       .clock_offset_ns = clock_offset_ns,
					       .own_pid = (uint32_t)getpid(),
					       .sideband_lock = PTHREAD_MUTEX_INITIALIZER,
					       .starting = PTHREAD_MUTEX_INITIALIZER,
					       .sleeper.job = &recorder->rouse };
	return recorder;
}

struct drain *recorder_add(struct recorder *recorder, int cpu, struct lane *lane, struct mapped_ring *samples,
			   struct mapped_ring *trace, struct mapped_ring *sideband)
{
	struct drain *drain = vec_reserve(&recorder->drains, 1) ? malloc(sizeof(*drain)) : NULL;

	if (!drain)
		return NULL;
	*drain = (struct drain){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .recorder = recorder,
				 .cpu = cpu,
				 .lane = lane_get(lane),
				 .samples = mapped_ring_get(samples),
				 .trace = mapped_ring_get(trace),
				 .sideband = mapped_ring_get(sideband) };
	recorder->drains.items[recorder->drains.count++] = drain;
	return drain;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	recorder_stop(recorder);
	vec_each(item, &recorder->drains) {
		mapped_ring_put((*item)->samples);
		mapped_ring_put((*item)->trace);
		mapped_ring_put((*item)->sideband);
		lane_put((*item)->lane);
		free(*item);
	}
	vec_fini(&recorder->drains);
	capture_put(recorder->capture);
	free(recorder);
}

static void watch_ring(struct drain *drain, struct ring_watch *watch, const struct mapped_ring *ring,
		       bool (*fire)(struct watch *, unsigned))
{
	*watch = (struct ring_watch){ { .fd = ring ? ring->fd : -1, .fire = fire }, drain };
	if (watch->watch.fd >= 0)
		loop_add(&watch->watch, drain->cpu);
}

void recorder_start(struct recorder *recorder)
{
	uint64_t first = round_up(now_ns() + 1, TICK_NS);
	int first_cpu = -1;

	if (recorder->started)
		return;
	recorder->started = true;
	recorder->rouse = (struct job){ .run = on_roused };
	GUARD(&recorder->starting);
	vec_each(item, &recorder->drains) {
		struct drain *drain = *item;

		watch_ring(drain, &drain->on_sideband, drain->sideband, on_sideband);
		if (!has_rings(drain))
			continue;
		first_cpu = first_cpu < 0 ? drain->cpu : first_cpu;
		drain->resume = (struct job){ .run = on_room, .patient = true };
		/* At a low priority, so that the drain and its readers get the CPU back after each chunk. */
		drain->grow = (struct job){ .run = on_growth, .pool = POOL_HEAVY };
		lane_set_jobs(drain->lane, &drain->resume, &drain->grow);
		drain->timer = (struct ring_watch){ { .fd = -1, .deadline_ns = first, .fire = on_timer }, drain };
		loop_add(&drain->timer.watch, drain->cpu);
		watch_ring(drain, &drain->on_samples, drain->samples, on_ring);
		watch_ring(drain, &drain->on_trace, drain->trace, on_ring);
	}
	/* Added last, so that it fires after the timers that it shares a loop with. */
	recorder->ticker = (struct watch){ .fd = -1, .deadline_ns = first, .fire = on_tick };
	if (first_cpu >= 0)
		loop_add(&recorder->ticker, first_cpu);
}

void recorder_stop(struct recorder *recorder)
{
	if (!recorder->started)
		return;
	recorder->started = false;
	job_cancel(&recorder->rouse);
	loop_remove(&recorder->ticker);
	vec_each(item, &recorder->drains) {
		struct drain *drain = *item;

		loop_remove(&drain->on_sideband.watch);
		loop_remove(&drain->on_samples.watch);
		loop_remove(&drain->on_trace.watch);
		loop_remove(&drain->timer.watch);
		if (has_rings(drain)) {
			lane_set_jobs(drain->lane, NULL, NULL);
			job_cancel(&drain->grow);
			job_cancel(&drain->resume);
		}
	}
	recorder->asleep = false;
	capture_forget_sleeper(recorder->capture, &recorder->sleeper);
}

bool recorder_is_started(const struct recorder *recorder)
{
	return recorder->started;
}

struct recorder *drain_recorder(const struct drain *drain)
{
	return drain->recorder;
}
