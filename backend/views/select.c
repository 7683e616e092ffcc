#include "backend/views/select.h"

int select_timeline(struct timeline *timeline, struct scene *scene, const struct selection *selection,
		    enum timeline_use use, enum cursor_kind kind, struct job *wake)
{
	if (kind == CURSOR_ALL && use == TIMELINE_SAMPLES)
		kind = CURSOR_SAMPLES;
	return timeline_init(timeline, scene_cursor(scene, selection->cpu, kind, wake), selection, use);
}

int select_trace(struct input *input, struct scene *scene, const struct selection *selection, int lane,
		 enum cursor_kind kind, struct job *wake)
{
	struct selection of_lane = *selection;

	of_lane.cpu = lane;
	return input_init(input, scene_cursor(scene, lane, kind, wake), &of_lane);
}

int select_lanes(struct scene *scene, const struct selection *selection, lane_list *lanes)
{
	return (selection->cpu == ALL_CPUS ? scene_lanes(scene, lanes) : vec_push(lanes, selection->cpu)) ? 0 : -ENOMEM;
}

void decoder_free(struct source *source)
{
	struct input *input = CONTAINER_OF(source, struct input, source);

	input_fini(input);
	free(input);
}

/* All CPUs run much the same code, so a table's decoders use the symbols and the copies of code of the first. */
static bool share_symbols(struct input *input, struct symbols **common)
{
	struct capture *capture = input->timeline.capture;

	if (!*common)
		return (*common = symbols_share(input->names.symbols, capture));
	symbols_free(input->names.symbols);
	return (input->names.symbols = symbols_share(*common, capture));
}

static struct source *decoder_new(const struct trace_table *type, struct scene *scene,
				  const struct selection *selection, int lane, struct job *wake,
				  struct symbols **common)
{
	struct input *input = calloc(1, type->size);

	if (!input)
		return NULL;
	if (select_trace(input, scene, selection, lane, CURSOR_ALL, wake) || !share_symbols(input, common)) {
		decoder_free(&input->source);
		return NULL;
	}
	input->source = (struct source){
		.step = type->step, .print = type->print, .close = type->close, .selection = &input->timeline.selection
	};
	return &input->source;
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
