/* The lengths of waits, from seeded schedules in which records go missing. */
#include "tests/unit/captures.h"

#include "backend/decode/waits.h"

#define CPUS 3
#define THREADS 6
#define STEPS 400

enum harm { NO_HARM, LOSS, STOP, OLD_RECORDS_GONE, HARMS };

struct schedule {
	struct buf lanes[CPUS];
	uint64_t id;
	bool owes_loss;
};

static void add_record(struct schedule *schedule, uint32_t type, const struct stamp *stamp)
{
	const struct live_trailer trailer = { stamp->pid, stamp->tid, stamp->time_ns, stamp->cpu, 0, schedule->id };
	const struct throttle_record fixed = { .header.type = type, .stream_id = CPUS };
	struct buf *out = &schedule->lanes[stamp->cpu];

	if (type == PERF_RECORD_SAMPLE) {
		const struct live_sample sample = {
			{ type, 0, sizeof(sample) + 8 }, schedule->id, 0, stamp->pid, stamp->tid, stamp->time_ns
		};

		buf_add(out, &sample, sizeof(sample));
		buf_u64(out, (uint64_t)stamp->cpu);
	} else {
		record_add(out, &fixed, type == PERF_RECORD_SWITCH ? HEADER_BYTES : sizeof(fixed), NULL, &trailer);
	}
}

/* CPU 0 records nothing from `from` to `to`. Returns how many waits got a length. */
static size_t check_schedule(enum harm harm, uint64_t from, uint64_t to)
{
	const union attr attr = { .pe = { .sample_type = LIVE_SAMPLE_TYPE, .sample_id_all = 1 } };
	struct capture *capture = capture_with_lanes(CPUS, MIB, MIB);
	struct schedule schedule = { .id = capture_declare(capture, "off-cpu", &attr, NULL, NULL) };
	struct stamp away[STEPS];
	uint64_t lengths[STEPS] = { 0 }, length;
	size_t count = 0, open[THREADS + 1] = { 0 }, timed = 0;
	uint32_t running[CPUS] = { 0 };
	bool is_running[THREADS + 1] = { 0 };
	struct waits *waits;

	capture_publish_events(capture);
	for (int cpu = harm == OLD_RECORDS_GONE; cpu < CPUS; cpu++)
		add_record(&schedule, PERF_RECORD_UNTHROTTLE, &(struct stamp){ 1, NO_PID, NO_PID, cpu });
	for (uint64_t step = 1; step < STEPS; step++) {
		int cpu = (int)random_below(CPUS);
		uint32_t tid = running[cpu] ?: 1 + (uint32_t)random_below(THREADS);
		struct stamp stamp = { 10 * step, tid, tid, cpu };
		bool hidden = harm != NO_HARM && !cpu && step >= from && step < to;

		if (harm == STOP && (step == from || step == to))
			add_record(&schedule, step == from ? PERF_RECORD_THROTTLE : PERF_RECORD_UNTHROTTLE,
				   &(struct stamp){ 10 * step - 1, NO_PID, NO_PID, 0 });
		if (!running[cpu] && is_running[tid])
			continue;
		if (!hidden && !cpu && schedule.owes_loss)
			add_record(&schedule, PERF_RECORD_LOST, &(struct stamp){ 10 * step + 1, tid, tid, 0 });
		schedule.owes_loss = cpu ? schedule.owes_loss : hidden && harm == LOSS;
		if (!hidden)
			add_record(&schedule, running[cpu] ? PERF_RECORD_SAMPLE : PERF_RECORD_SWITCH, &stamp);
		if (running[cpu])
			away[count++] = stamp;
		else if (open[tid])
			lengths[open[tid] - 1] = stamp.time_ns - away[open[tid] - 1].time_ns;
		open[tid] = count;
		is_running[tid] = !running[cpu];
		running[cpu] = is_running[tid] ? tid : 0;
	}
	for (int cpu = 0; cpu < CPUS; cpu++) {
		check(publish_records(capture_lane(capture, cpu)->backlogs, schedule.lanes[cpu].data,
				      schedule.lanes[cpu].size, 1),
		      "no room");
		buf_fini(&schedule.lanes[cpu]);
	}
	waits = waits_new(cursor_open(capture, ALL_CPUS, CURSOR_RETAINED, NULL),
			  capture_event(capture, schedule.id - 1), UINT64_MAX);
	while (waits_step(waits) > 0)
		continue;
	for (size_t i = 0; i < count; i++) {
		if (waits_find(waits, &away[i], &length) != WAIT_TIMED) {
			check(harm != NO_HARM || !lengths[i], "a wait has no length");
			continue;
		}
		assert_number(length, ==, lengths[i]);
		timed++;
	}
	waits_free(waits);
	capture_put(capture);
	return timed;
}

UnitTest(waits, missing_records_never_give_a_wrong_length)
{
	for (int round = 0; round < 200; round++) {
		enum harm harm = (enum harm)(round % HARMS);
		uint64_t from = harm == OLD_RECORDS_GONE ? 0 : 1 + random_below(STEPS / 2);

		assert_number(check_schedule(harm, from, from + 1 + random_below(STEPS / 4)), >, STEPS / 10);
	}
}
