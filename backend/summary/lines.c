/* lines: a row for each source line, or for each instruction that has none. */
#include "backend/summary/columns.h"
#include "summary.h"

struct row {
	const struct profile_frame *frame; /* the hottest instruction */
	uint64_t self;
};

static bool has_line(const struct profile_frame *frame)
{
	return frame->file && frame->line;
}

/* Gives 0 for the instructions of one row. */
static int compare_lines(const struct profile_frame *a, const struct profile_frame *b)
{
	if (a->dso != b->dso || has_line(a) != has_line(b))
		return compare_u64(a->dso, b->dso) ?: has_line(a) - has_line(b);
	if (has_line(a))
		return compare_u64(a->file, b->file) ?: compare_u64(a->line, b->line);
	return compare_u64(a->file_address, b->file_address) ?: compare_u64(a->symbol, b->symbol);
}

static int by_line(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return compare_lines(left->frame, right->frame)
		       ?: compare_u64(right->self, left->self)
				  ?: compare_u64(left->frame->file_address, right->frame->file_address);
}

static int by_weight(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return compare_u64(right->self, left->self) ?: compare_lines(left->frame, right->frame);
}

static void add_row(const struct profile *profile, const struct row *row, uint64_t whole, struct buf *out)
{
	const struct profile_frame *frame = row->frame, *function = frame;
	bool known = frame != profile->frames.items;

	while (function->outer && !profile->scope.selection.inlines)
		function = &profile->frames.items[function->outer];
	column_percent(out, row->self, whole);
	table_number(out, row->self, true);
	if (has_line(frame))
		buf_printf(out, "%s:%u\t", profile_text(profile, frame->file), frame->line);
	else
		table_name(out, NULL);
	column_text(out, profile, known ? function->symbol : 0);
	column_text(out, profile, frame->dso);
	table_address(out, frame->file_address, known);
	table_end(out);
}

static void write_lines(const struct profile *profile, struct buf *out)
{
	VEC(struct row) rows = { 0 };
	uint64_t whole = 0;
	size_t count = 0;

	vec_each(node, &profile->nodes) {
		struct row row = { &profile->frames.items[node->frame], profile_value(profile, node) };

		whole += row.self;
		out->failed |= row.self && !vec_push(&rows, row);
	}
	vec_sort(&rows, by_line);
	vec_each(row, &rows) {
		if (count && !compare_lines(rows.items[count - 1].frame, row->frame))
			rows.items[count - 1].self += row->self;
		else
			rows.items[count++] = *row;
	}
	rows.count = count;
	vec_sort(&rows, by_weight);
	buf_str(out, "percent\tself\tline\tsymbol\tdso\taddress\n");
	vec_each(row, &rows)
		add_row(profile, row, whole, out);
	scope_note_loss(&profile->scope, out);
	vec_fini(&rows);
}

struct stream *lines_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct profile_format format = { write_lines, .addresses = true, .leaves_only = true };

	(void)wake;
	return profile_open(scene, selection, &format);
}
