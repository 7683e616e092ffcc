/* What timeline.json takes from `intervals`, `notices` and `gaps`. It belongs to no thread. */
#include "backend/summary/chart.h"
#include "text.h"

#include <inttypes.h>

/* A counter's track, and the end of the last interval on it. */
struct counter {
	uint64_t until_ns;
	char name[];
};

static void add_event(struct buf *out, char phase, const char *name, uint64_t time_ns)
{
	json_event(out, phase, name, &(struct stamp){ .time_ns = time_ns });
}

/* One fill gives all that a log now holds, after its header. NULL without memory. */
static char *read_log(struct buf *out, struct stream *log)
{
	out->failed |= !log || stream_fill(log, SIZE_MAX) == -ENOMEM || !*buf_text(&log->text);
	return out->failed ? NULL : log->text.data;
}

static void add_value(struct buf *out, const struct counter *counter, uint64_t time_ns, const char *delta)
{
	add_event(out, 'C', counter->name, time_ns);
	buf_printf(out, ",\"cat\":\"counter\",\"args\":{\"delta\":%s}}", delta);
}

/* A viewer holds each value until the next. So it is put at its interval's start, and a 0 ends it if none follows. */
static void add_interval(struct buf *out, struct map *counters, struct buf *name, uint64_t from_ns, uint64_t to_ns,
			 const char *delta)
{
	uint64_t key = hash_bytes(name->data, name->size, 0);
	struct counter *counter = map_pointer(counters, key);

	counter = counter ?: map_add_zeroed(counters, key, sizeof(*counter) + name->size + 1);
	out->failed |= !counter || name->failed;
	if (out->failed || !counter)
		return;
	memcpy(counter->name, name->data, name->size);
	if (counter->until_ns && counter->until_ns < from_ns)
		add_value(out, counter, counter->until_ns, "0");
	add_value(out, counter, from_ns, delta);
	counter->until_ns = to_ns;
}

static void add_counters(struct chart *chart)
{
	struct stream *intervals = scene_open_intervals(chart->scope.scene, NULL);
	const struct selection *selection = &chart->scope.selection;
	uint64_t last_ns = selection->to_ns ?: UINT64_MAX;
	struct map counters = { 0 };
	SCOPED_BUF(name);

	for (char *rest = read_log(chart->out, intervals), *line; (line = strsep(&rest, "\n"));) {
		const char *end = take_word(&line), *cpu = take_word(&line), *event = take_word(&line),
			   *delta = take_word(&line);
		uint64_t from_ns, to_ns, number;

		take_word(&line);
		if (!parse_u64(end, &to_ns) || !parse_u64(take_word(&line), &from_ns) || !strcmp(delta, "-") ||
		    (parse_u64(cpu, &number) && !selection_has_cpu(selection, (int)number)))
			continue;
		from_ns = max_u64(from_ns, selection->from_ns);
		to_ns = min_u64(to_ns, last_ns);
		if (from_ns >= to_ns)
			continue;
		scope_covers(&chart->scope, from_ns);
		scope_covers(&chart->scope, to_ns);
		name.size = 0;
		buf_printf(&name, "%s cpu%s", event, cpu);
		add_interval(chart->out, &counters, &name, from_ns, to_ns, delta);
	}
	map_each(slot, &counters) {
		const struct counter *counter = slot->pointer;

		add_value(chart->out, counter, counter->until_ns, "0");
		free(slot->pointer);
	}
	map_fini(&counters);
	stream_free(intervals);
}

static void add_marks(struct chart *chart)
{
	struct stream *notices = scene_open_notices(chart->scope.scene, NULL);
	struct buf *out = chart->out;

	for (char *rest = read_log(out, notices), *line; (line = strsep(&rest, "\n"));) {
		const char *time = strsep(&line, "\t"), *kind = strsep(&line, "\t");
		uint64_t time_ns;

		if (!line || strcmp(kind, "mark") != 0 || !parse_u64(time, &time_ns) ||
		    !selection_has_time(&chart->scope.selection, time_ns))
			continue;
		add_event(out, 'i', NULL, time_ns);
		buf_str(out, ",\"name\":");
		json_text(out, line, strlen(line));
		buf_str(out, ",\"cat\":\"mark\",\"s\":\"g\"}");
	}
	stream_free(notices);
}

static void add_gaps(struct chart *chart)
{
	const struct scope *scope = &chart->scope;
	struct buf *out = chart->out;
	gap_list gaps = { 0 };

	out->failed |= capture_gaps(scope->capture, ALL_CPUS, &gaps) < 0;
	vec_each(gap, &gaps) {
		uint64_t time_ns = gap->time_ns == UNKNOWN || gap->time_ns == NO_TIME ? scope->last_ns : gap->time_ns;

		if (gap->time_ns < scope->selection.from_ns || gap->cause == GAP_OVERRUN)
			continue;
		/*
		 * A loss is reported after it, so a later one may concern the selected time, but must not stretch it.
		 */
		add_event(out, 'i', "gap", min_u64(time_ns, scope->selection.to_ns ?: UINT64_MAX));
		buf_printf(out, ",\"cat\":\"gap\",\"s\":\"g\",\"args\":{\"cause\":\"%s\",\"cpu\":%d",
			   gap_cause_name(gap->cause), gap->cpu);
		if (gap->size != UNKNOWN)
			buf_printf(out, ",\"size\":%" PRIu64, gap->size);
		buf_str(out, "}}");
	}
	vec_fini(&gaps);
}

void chart_logs(struct chart *chart)
{
	add_counters(chart);
	add_marks(chart);
	add_gaps(chart);
}
