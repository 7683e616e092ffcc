/* The file counters. */
#include "backend/scene/scene.h"

#define COLUMNS 8

static const char *const headings[COLUMNS] = { "event",      "value",   "raw",  "enabled_ns",
					       "running_ns", "time_ns", "unit", "group" };

/* Folds the CPUs' tallies into the first of each row. Each was scaled by its own times. */
static bool sum_rows(tally_list *tallies)
{
	struct tally *rows = NULL;
	size_t count = 0, kept = 0;

	vec_each(tally, tallies)
		count = max_u64(count, tally->row + 1);
	if (count && !(rows = calloc(count, sizeof(*rows))))
		return false;
	for (size_t i = 0; rows && i < tallies->count; i++) {
		struct tally *tally = &tallies->items[i], *row = &rows[tally->row];

		if (!row->event) {
			*row = *tally;
			continue;
		}
		row->counts.raw += tally->counts.raw;
		row->counts.enabled_ns += tally->counts.enabled_ns;
		row->counts.running_ns += tally->counts.running_ns;
		row->scaled += tally->scaled;
		row->counted |= tally->counted;
		row->time_ns = tally->time_ns;
		event_put(tally->event);
	}
	for (size_t i = 0; i < count; i++)
		if (rows[i].event)
			tallies->items[kept++] = rows[i];
	tallies->count = kept;
	free(rows);
	return true;
}

/* Cells are kept one after another, each ended by a NUL. */
static void add_cells(struct buf *cells, const struct tally *tally)
{
	const uint64_t numbers[] = { tally->counts.raw, tally->counts.enabled_ns, tally->counts.running_ns,
				     tally->time_ns };

	buf_escaped(cells, tally->event->name, strlen(tally->event->name), " ");
	buf_char(cells, 0);
	if (tally->counted)
		tally_print_value(tally->event, tally->scaled, cells);
	else
		buf_char(cells, '-');
	buf_char(cells, 0);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		buf_decimal(cells, numbers[i]);
		buf_char(cells, 0);
	}
	buf_str(cells, tally->event->unit[0] ? tally->event->unit : "-");
	buf_char(cells, 0);
	if (tally->group)
		buf_decimal(cells, (uint64_t)tally->group);
	else
		buf_char(cells, '-');
	buf_char(cells, 0);
}

/* Numbers go to the right, words to the left. */
static void align(const struct buf *cells, struct buf *out)
{
	size_t widths[COLUMNS] = { 0 }, column = 0, length;

	for (size_t at = 0; at < cells->size; at += length + 1, column = (column + 1) % COLUMNS) {
		length = strlen(cells->data + at);
		widths[column] = max_u64(widths[column], length);
	}
	for (size_t at = 0; at < cells->size; at += length + 1, column = (column + 1) % COLUMNS) {
		bool number = column >= 1 && column <= 5, last = column == COLUMNS - 1;
		size_t width;
		char *room;

		length = strlen(cells->data + at);
		width = last ? length : widths[column];
		room = buf_room(out, width + 1);
		if (!room)
			return;
		memset(room, ' ', width);
		memcpy(room + (number ? width - length : 0), cells->data + at, length);
		room[width] = last ? '\n' : ' ';
		out->size += width + 1;
	}
}

void counters_show(struct scene *scene, int cpu, struct buf *out)
{
	tally_list tallies SCOPED(tally_list_fini) = { 0 };
	SCOPED_BUF(cells);

	cells.failed = !scene_tally(scene, cpu, &tallies) || (cpu == ALL_CPUS && !sum_rows(&tallies));
	buf_room(&cells, 128 * (tallies.count + 1));
	for (size_t i = 0; i < COLUMNS; i++)
		buf_add(&cells, headings[i], strlen(headings[i]) + 1);
	vec_each(tally, &tallies)
		add_cells(&cells, tally);
	out->failed |= cells.failed;
	if (!out->failed)
		align(&cells, out);
}
