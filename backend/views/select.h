/* The one place where views get their records from a scene: a timeline, or a table of each CPU's decoded trace. */
#pragma once

#include "backend/decode/calls.h"
#include "backend/decode/waits.h"
#include "backend/scene/contents.h"

/*
 * Opens a timeline of the selection. `kind` is CURSOR_ALL to keep following a live capture, or CURSOR_RETAINED to read
 * only what it holds now. Returns 0, or -ENOMEM with `*timeline` set to NULL.
 */
int select_timeline(struct timeline **timeline, struct scene *scene, const struct selection *selection,
		    enum timeline_use use, enum cursor_kind kind, struct job *wake);
/* The same for the hardware trace of one lane, which is a CPU, or a thread in a per-thread recording. */
int select_trace(struct input **input, struct scene *scene, const struct selection *selection, int lane,
		 enum cursor_kind kind, struct job *wake);
/*
 * The same for the calls of all the selected lanes, which go to the sink. With CURSOR_ALL, the rows of all threads are
 * in the order of time. NULL without memory.
 */
struct calls *select_calls(struct call_sink *sink, struct scene *scene, const struct selection *selection,
			   enum cursor_kind kind, struct job *wake);
/* Fills an empty list with the lanes whose trace is selected. 0 or -ENOMEM. */
int select_lanes(struct scene *scene, const struct selection *selection, lane_list *lanes);

/*
 * How a table makes rows from one lane's trace. In the callbacks, `source->input` is the trace, and `source->context`
 * points to `size` bytes, zeroed at first, for the table's own state.
 */
struct trace_table {
	size_t size;
	int (*step)(struct source *source);
	void (*print)(struct source *source, struct buf *out);
	void (*close)(struct source *source); /* ends by calling decoder_free */
};

/* Adds a decoder for each lane of the selection. */
void merge_add_decoders(struct stream *stream, const struct trace_table *type, struct scene *scene,
			const struct selection *selection, struct job *wake);
/* Opens a table whose only sources are those decoders. Returns NULL without memory. */
struct stream *merge_open_decoders(const char *header, const struct trace_table *type, struct scene *scene,
				   const struct selection *selection, struct job *wake);
void decoder_free(struct source *source);
/* The lengths of the waits that this off-cpu event has sampled so far. NULL without memory. */
struct waits *select_waits(struct scene *scene, const struct declared_event *event);
