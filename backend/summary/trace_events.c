/* timeline.json, in the Trace Event format. The format needs no order, so each part of the chart comes in its turn. */
#include "backend/summary/chart.h"
#include "summary.h"

/* The records come first, since the others name processes by them. */
enum { RECORDS, TIMED_CALLS, TRACE, PART_COUNT };

struct events_stream {
	struct stream stream;
	struct chart chart;
	struct chart_part *parts[PART_COUNT];
	size_t next_part;
};

static void add_end(struct chart *chart)
{
	SCOPED_BUF(description);

	chart_label_tracks(chart);
	chart_logs(chart);
	if (chart->comms.count || chart->scope.last_ns)
		scope_describe(&chart->scope, &description);
	else
		buf_str(&description, scope_advice(&chart->scope));
	buf_str(&description, chart->untimed_ns ? "; the trace has no times, so each step is drawn as 1 us" : "");
	buf_str(chart->out, "\n],\n\"otherData\":{\"description\":");
	json_name(chart->out, buf_text(&description));
	buf_str(chart->out, "}}\n");
}

static int events_fill(struct stream *stream, size_t wanted)
{
	struct events_stream *events = CONTAINER_OF(stream, struct events_stream, stream);
	struct chart_part *part;
	int result;

	(void)wanted;
	if (events->next_part == PART_COUNT) {
		add_end(&events->chart);
		return 0;
	}
	part = events->parts[events->next_part];
	result = part ? part->step(part) : 0;
	events->next_part += !result;
	return result < 0 ? result : 1;
}

static void events_close(struct stream *stream)
{
	struct events_stream *events = CONTAINER_OF(stream, struct events_stream, stream);

	for (size_t i = 0; i < PART_COUNT; i++)
		if (events->parts[i])
			events->parts[i]->free(events->parts[i]);
	chart_fini(&events->chart);
	free(events);
}

struct stream *trace_events_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct events_stream *events = calloc(1, sizeof(*events));
	struct chart *chart;
	bool traces_calls;

	(void)wake;
	if (!events)
		return NULL;
	events->stream = (struct stream){ .fill = events_fill, .close = events_close, .heavy = true };
	chart = &events->chart;
	chart->out = &events->stream.text;
	scope_init(&chart->scope, scene, selection);
	chart->scope.shows_trace = true;
	chart->asked = chart->scope.selection;
	chart->asked.event = selection->event;
	/* Each later event begins with its comma. */
	buf_str(chart->out,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_name\",\"cat\":\"__metadata\","
		"\"args\":{\"name\":\"CPUs\"}}");
	traces_calls = chart->scope.decoder && chart->scope.decoder->knows_calls;
	events->parts[TRACE] = chart_trace(chart);
	events->parts[TIMED_CALLS] = chart_timed_calls(chart, traces_calls);
	events->parts[RECORDS] = chart_records(chart, traces_calls || events->parts[TIMED_CALLS]);
	if (!chart->out->failed)
		return &events->stream;
	stream_free(&events->stream);
	return NULL;
}
