/* The calls that `time` pairs, as slices of timeline.json. They are those that `durations` counts. */
#include "backend/summary/call_pairs.h"
#include "backend/summary/chart.h"

struct drawn_call {
	uint64_t from_ns, to_ns;
};

struct timed_thread {
	struct track *track;
	VEC(struct drawn_call) outermost; /* in the order of time */
};

struct timed_part {
	struct chart_part part;
	struct chart *chart;
	struct scope scope; /* the chart's own has already counted these records' losses */
	struct pair_sink sink;
	struct call_pairs *pairs;
	struct map threads;
	bool aside;
};

static struct timed_thread *thread_of(struct timed_part *timed, const struct stamp *stamp)
{
	struct timed_thread *thread = map_pointer(&timed->threads, thread_key(stamp));

	if (!thread && (thread = map_add_zeroed(&timed->threads, thread_key(stamp), sizeof(*thread))))
		thread->track = chart_track(timed->chart, stamp, timed->aside ? "timed calls" : NULL);
	timed->chart->out->failed |= !thread;
	return thread && thread->track ? thread : NULL;
}

/*
 * Calls come in the order of their returns. One that began inside an earlier one, as a coroutine's may, cannot be on
 * the same track. It gets one to itself, which bears its name.
 */
static void add_call(struct pair_sink *sink, const struct paired_call *call)
{
	struct timed_part *timed = CONTAINER_OF(sink, struct timed_part, sink);
	struct timed_thread *thread = thread_of(timed, call->end);
	struct drawn_call drawn = { call->entered_ns, max_u64(call->end->time_ns, call->entered_ns + 1) };
	struct chart *chart = timed->chart;
	struct track *track, alone;
	size_t before;

	if (!thread)
		return;
	chart_name_thread(chart, call->tasks, call->end, NULL);
	track = thread->track;
	before = vec_bisect(&thread->outermost, from_ns, <=, drawn.from_ns);
	if (before && thread->outermost.items[before - 1].to_ns > drawn.from_ns) {
		alone = (struct track){ .pid = track->pid, .tid = track->tid, .side_id = ++chart->side_ids };
		track = &alone;
	} else {
		thread->outermost.count = before;
		chart->out->failed |= !vec_push(&thread->outermost, drawn);
	}
	track_slice(chart->out, track, "timed", call->name, drawn.from_ns, drawn.to_ns, NULL);
}

static int step(struct chart_part *part)
{
	struct timed_part *timed = CONTAINER_OF(part, struct timed_part, part);
	int result = call_pairs_step(timed->pairs);

	timed->chart->scope.unsure_calls = timed->scope.unsure_calls;
	return result;
}

static void part_free(struct chart_part *part)
{
	struct timed_part *timed = CONTAINER_OF(part, struct timed_part, part);

	map_each(slot, &timed->threads) {
		vec_fini(&((struct timed_thread *)slot->pointer)->outermost);
		free(slot->pointer);
	}
	map_fini(&timed->threads);
	call_pairs_free(timed->pairs);
	free(timed);
}

struct chart_part *chart_timed_calls(struct chart *chart, bool aside)
{
	struct timed_part *timed = malloc(sizeof(*timed));

	chart->out->failed |= !timed;
	if (!timed)
		return NULL;
	*timed = (struct timed_part){ { step, part_free }, chart, chart->scope, .aside = aside };
	timed->scope.selection = chart->asked;
	timed->sink = (struct pair_sink){ &timed->scope, add_call };
	chart->out->failed |= call_pairs_new(&timed->pairs, &timed->sink) < 0;
	if (timed->pairs)
		return &timed->part;
	free(timed);
	return NULL;
}
