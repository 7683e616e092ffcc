/* The files counters and ratios. */
#include "backend/instance/ratios.h"
#include "backend/scene/contents.h"
#include "views.h"

#define COLUMNS 8

static const char *const headings[COLUMNS] = { "event",      "value",   "raw",  "enabled_ns",
					       "running_ns", "time_ns", "unit", "group" };

/*
 * Adds up each row's readings over the CPUs, into the first of them. Each has already been scaled for multiplexing by
 * its own times.
 */
static bool sum_rows(reading_list *readings)
{
	struct reading *rows = NULL;
	size_t count = 0, kept = 0;

	vec_each(reading, readings)
		count = max_u64(count, reading->row + 1);
	if (count && !(rows = calloc(count, sizeof(*rows))))
		return false;
	for (size_t i = 0; rows && i < readings->count; i++) {
		struct reading *reading = &readings->items[i], *row = &rows[reading->row];

		if (!row->event) {
			*row = *reading;
			continue;
		}
		row->counts.raw += reading->counts.raw;
		row->counts.enabled_ns += reading->counts.enabled_ns;
		row->counts.running_ns += reading->counts.running_ns;
		row->scaled += reading->scaled;
		row->counted |= reading->counted;
		row->time_ns = reading->time_ns;
		event_put(reading->event);
	}
	for (size_t i = 0; i < count; i++)
		if (rows[i].event)
			readings->items[kept++] = rows[i];
	readings->count = kept;
	free(rows);
	return true;
}

/* Cells are kept one after another, each ended by a NUL. */
static void add_cells(struct buf *cells, const struct reading *reading)
{
	const uint64_t numbers[] = { reading->counts.raw, reading->counts.enabled_ns, reading->counts.running_ns,
				     reading->time_ns };

	buf_escaped(cells, reading->event->name, strlen(reading->event->name), " ");
	buf_char(cells, 0);
	if (reading->counted)
		reading_print_value(reading->event, reading->scaled, cells);
	else
		buf_char(cells, '-');
	buf_char(cells, 0);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		buf_decimal(cells, numbers[i]);
		buf_char(cells, 0);
	}
	buf_str(cells, reading->event->unit[0] ? reading->event->unit : "-");
	buf_char(cells, 0);
	if (reading->group)
		buf_decimal(cells, (uint64_t)reading->group);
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
	reading_list readings SCOPED(reading_list_fini) = { 0 };
	SCOPED_BUF(cells);

	cells.failed = scene_readings(scene, cpu, &readings) || (cpu == ALL_CPUS && !sum_rows(&readings));
	buf_room(&cells, 128 * (readings.count + 1));
	for (size_t i = 0; i < COLUMNS; i++)
		buf_add(&cells, headings[i], strlen(headings[i]) + 1);
	vec_each(reading, &readings)
		add_cells(&cells, reading);
	out->failed |= cells.failed;
	if (!out->failed)
		align(&cells, out);
}

void ratios_show(struct scene *scene, int cpu, struct buf *out)
{
	reading_list readings SCOPED(reading_list_fini) = { 0 };

	out->failed |= scene_readings(scene, cpu, &readings) != 0;
	ratios_print(&readings, out);
}
