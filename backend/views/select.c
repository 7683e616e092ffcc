#include "backend/views/select.h"

/* A live table whose time is already over has nothing to wait for. */
static struct cursor *open_cursor(struct scene *scene, const struct selection *selection, enum cursor_kind kind,
				  struct job *wake)
{
	if (selection->to_ns && selection->to_ns <= now_ns() && scene_kind(scene) == SCENE_LIVE)
		kind = CURSOR_RETAINED;
	return scene_cursor(scene, selection->cpu, kind, wake);
}

int select_timeline(struct timeline **timeline, struct scene *scene, const struct selection *selection,
		    enum timeline_use use, enum cursor_kind kind, struct job *wake)
{
	if (kind == CURSOR_ALL && use == TIMELINE_SAMPLES)
		kind = CURSOR_SAMPLES;
	*timeline = timeline_new(open_cursor(scene, selection, kind, wake), selection, use);
	return *timeline ? 0 : -ENOMEM;
}

struct waits *select_waits(struct scene *scene, const struct declared_event *event)
{
	uint64_t drained_ns = scene_kind(scene) == SCENE_LIVE ? now_ns() : UINT64_MAX;
	struct capture *capture = scene_capture(scene, ALL_CPUS);

	drained_ns = min_u64(drained_ns, capture_stall_time(capture));
	capture_put(capture);
	return waits_new(scene_cursor(scene, ALL_CPUS, CURSOR_RETAINED, NULL), event, drained_ns);
}

int select_trace(struct input **input, struct scene *scene, const struct selection *selection, int lane,
		 enum cursor_kind kind, struct job *wake)
{
	struct selection of_lane = *selection;

	of_lane.cpu = lane;
	*input = input_new(open_cursor(scene, &of_lane, kind, wake), &of_lane);
	return *input ? 0 : -ENOMEM;
}

static bool has_trace(struct scene *scene, const struct selection *selection)
{
	struct capture *capture = selection_names_events(selection) ? scene_capture(scene, selection->cpu) : NULL;
	bool selected = !capture || selection_has_trace(selection, capture);

	if (capture)
		capture_put(capture);
	return selected;
}

int select_lanes(struct scene *scene, const struct selection *selection, lane_list *lanes)
{
	size_t kept = 0;
	int error;

	if (!has_trace(scene, selection))
		return 0;
	error = selection->cpu == ALL_CPUS ? scene_lanes(scene, lanes) : vec_push(lanes, selection->cpu) ? 0 : -ENOMEM;
	vec_each(lane, lanes)
		if (selection_has_cpu(selection, scene_is_per_thread(scene) ? NO_CPU : *lane))
			lanes->items[kept++] = *lane;
	lanes->count = kept;
	return error;
}

struct calls *select_calls(struct call_sink *sink, struct scene *scene, const struct selection *selection,
			   enum cursor_kind kind, struct job *wake)
{
	struct calls *calls = calls_new(sink, selection, kind == CURSOR_ALL);
	lane_list lanes = { 0 };
	int error = calls ? select_lanes(scene, selection, &lanes) : -ENOMEM;
	struct input *input;

	for (size_t i = 0; i < lanes.count && !error; i++)
		error = select_trace(&input, scene, selection, lanes.items[i], kind, wake) ?: calls_add(calls, input);
	vec_fini(&lanes);
	if (!error)
		return calls;
	calls_free(calls);
	return NULL;
}

void decoder_free(struct source *source)
{
	free(source->context);
	input_free(source->input);
}

static struct source *decoder_new(const struct trace_table *type, struct scene *scene,
				  const struct selection *selection, int lane, struct job *wake,
				  struct symbols **common)
{
	struct source *source;
	struct input *input;

	if (select_trace(&input, scene, selection, lane, CURSOR_ALL, wake))
		return NULL;
	source = input_source(input);
	source->step = type->step;
	source->print = type->print;
	source->close = type->close;
	source->context = calloc(1, type->size);
	/* All CPUs run much the same code, so a table's decoders share their symbols and their copies of code. */
	if (source->context && !input_share_symbols(input, common))
		return source;
	decoder_free(source);
	return NULL;
}

void merge_add_decoders(struct stream *stream, const struct trace_table *type, struct scene *scene,
			const struct selection *selection, struct job *wake)
{
	struct symbols *common = NULL;
	lane_list lanes = { 0 };

	if (select_lanes(scene, selection, &lanes))
		merge_add(stream, NULL);
	vec_each(lane, &lanes)
		merge_add(stream, decoder_new(type, scene, selection, *lane, wake, &common));
	symbols_free(common);
	vec_fini(&lanes);
}

struct stream *merge_open_decoders(const char *header, const struct trace_table *type, struct scene *scene,
				   const struct selection *selection, struct job *wake)
{
	struct stream *stream = merge_open(header);

	if (stream)
		merge_add_decoders(stream, type, scene, selection, wake);
	return stream;
}
