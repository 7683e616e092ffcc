/* The table `calls`: the call tree that Intel PT saw. */
#include "backend/output/table.h"
#include "backend/views/select.h"
#include "views.h"

/* Room for the columns between the time and the depth. */
#define TASK_BYTES 24

struct calls_stream {
	struct stream stream;
	struct call_sink sink;
	struct calls *calls;
	struct selection selection;
	/* The columns cpu and tid as text, which few rows change. */
	struct {
		struct stamp stamp;
		struct buf text;
	} tasks[16];
};

static void add_row(struct call_sink *sink, const struct call *call)
{
	struct calls_stream *table = CONTAINER_OF(sink, struct calls_stream, sink);
	const struct stamp *stamp = &call->stack->stamp;
	__auto_type task = &table->tasks[call->stack->lane % COUNT_OF(table->tasks)];
	struct buf *out = &table->stream.text;
	char *room;

	if (stamp->time_ns < table->selection.from_ns && stamp->time_ns != NO_TIME)
		return;
	if (!task->text.size || task->stamp.tid != stamp->tid || task->stamp.cpu != stamp->cpu) {
		task->stamp = *stamp;
		task->text.size = 0;
		buf_room(&task->text, TASK_BYTES);
		table_number(&task->text, (uint64_t)stamp->cpu, stamp->cpu != NO_CPU);
		table_number(&task->text, stamp->tid, stamp->tid != NO_PID);
		out->failed |= task->text.failed;
	}
	table_number(out, stamp->time_ns, stamp->time_ns != NO_TIME);
	room = buf_room(out, TASK_BYTES);
	if (!room || task->text.failed)
		return;
	/* A copy of a fixed size needs no call. */
	memcpy(room, task->text.data, TASK_BYTES);
	out->size += task->text.size;
	buf_decimal(out, call->depth);
	if (call->is_return)
		buf_str(out, "\treturn\t");
	else
		buf_str(out, "\tcall\t");
	buf_add(out, call->callee->columns, call->callee->columns_size);
}

static void add_note(struct call_sink *sink, const struct span *span)
{
	buf_append(&CONTAINER_OF(sink, struct calls_stream, sink)->stream.text, &span->note);
}

static int calls_fill(struct stream *stream, size_t wanted)
{
	int step = calls_step(CONTAINER_OF(stream, struct calls_stream, stream)->calls);

	(void)wanted;
	return step > 0 ? 1 : step;
}

static void calls_close(struct stream *stream)
{
	struct calls_stream *table = CONTAINER_OF(stream, struct calls_stream, stream);

	calls_free(table->calls);
	for (size_t i = 0; i < COUNT_OF(table->tasks); i++)
		buf_fini(&table->tasks[i].text);
	free(table);
}

struct stream *calls_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	struct calls_stream *table = calloc(1, sizeof(*table));

	if (!table)
		return NULL;
	table->stream = (struct stream){ .fill = calls_fill, .close = calls_close, .heavy = true };
	table->sink = (struct call_sink){ .row = add_row, .note = add_note };
	table->selection = *selection;
	buf_str(&table->stream.text, "time_ns\tcpu\ttid\tdepth\tkind\tsymbol\tdso\n");
	table->calls = select_calls(&table->sink, scene, selection, CURSOR_ALL, wake);
	if (table->calls)
		return &table->stream;
	stream_free(&table->stream);
	return NULL;
}
