/* The one place where views get their records from a scene: a timeline, or a table of each CPU's decoded trace. */
#pragma once

#include "backend/decode/input.h"
#include "backend/scene/contents.h"

/* `kind` is CURSOR_ALL to follow the capture, or CURSOR_RETAINED for what it holds now. */
int select_timeline(struct timeline **timeline, struct scene *scene, const struct selection *selection,
		    enum timeline_use use, enum cursor_kind kind, struct job *wake);
/* The same for the trace of one of the selection's lanes. */
int select_trace(struct input **input, struct scene *scene, const struct selection *selection, int lane,
		 enum cursor_kind kind, struct job *wake);
/* The lanes that the selection covers. 0 or -ENOMEM. */
int select_lanes(struct scene *scene, const struct selection *selection, lane_list *lanes);

/* How one table makes rows of one lane's trace: a struct of `size` bytes that begins with a struct input, and starts as
 * zeros. */
struct trace_table {
	size_t size;
	int (*step)(struct source *source);
	void (*print)(struct source *source, struct buf *out);
	void (*close)(struct source *source); /* ends by calling decoder_free */
};

/* Adds a decoder for each lane of the selection. */
void merge_add_decoders(struct stream *stream, const struct trace_table *type, struct scene *scene,
			const struct selection *selection, struct job *wake);
/* A table of those alone. NULL without memory. */
struct stream *merge_open_decoders(const char *header, const struct trace_table *type, struct scene *scene,
				   const struct selection *selection, struct job *wake);
void decoder_free(struct source *source);
