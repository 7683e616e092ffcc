/* lines: a row for each source line, or for each instruction that has none. */
#include "backend/summary/columns.h"
#include "summary.h"

struct row {
	const struct profile_frame *frame; /* the hottest instruction */
	uint64_t self;
	uint32_t fraction; /* as in struct profile_node */
	const char *names; /* the profile's */
};

typedef VEC(struct row) row_list;

static bool has_line(const struct profile_frame *frame)
{
	return frame->file && frame->line;
}

/* Offsets depend on which thread met a text first, so they cannot give the order. */
static int compare_texts(const struct row *row, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strcmp(row->names + a, row->names + b);
}

/* Gives 0 for the instructions of one row. */
static int compare_lines(const struct row *left, const struct row *right)
{
	const struct profile_frame *a = left->frame, *b = right->frame;

	if (a->dso != b->dso || has_line(a) != has_line(b))
		return compare_texts(left, a->dso, b->dso) ?: has_line(a) - has_line(b);
	if (has_line(a))
		return compare_texts(left, a->file, b->file) ?: compare_u64(a->line, b->line);
	return compare_u64(a->file_address, b->file_address) ?: compare_texts(left, a->symbol, b->symbol);
}

static int by_line(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return compare_lines(left, right)
		       ?: compare_u64(right->self, left->self)
				  ?: compare_u64(left->frame->file_address, right->frame->file_address);
}

static int by_weight(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return compare_u64(right->self, left->self) ?: compare_lines(left, right);
}

/* Adds up the rows of each line, in the order of the lines. What rounding leaves goes to the next, so none is lost. */
static uint64_t join_rows(row_list *rows)
{
	uint64_t whole = 0, left = (uint64_t)1 << (FRACTION_BITS - 1);
	size_t count = 0;

	vec_sort(rows, by_line);
	vec_each(row, rows) {
		left += row->fraction;
		row->self += left >> FRACTION_BITS;
		left = (uint32_t)left;
		whole += row->self;
		if (count && !compare_lines(&rows->items[count - 1], row))
			rows->items[count - 1].self += row->self;
		else
			rows->items[count++] = *row;
	}
	rows->count = count;
	return whole;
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
	row_list rows = { 0 };
	uint64_t whole;

	vec_each(node, &profile->nodes) {
		struct row row = { &profile->frames.items[node->frame], profile_value(profile, node),
				   profile->measure == MEASURE_WEIGHT ? node->fraction : 0, profile->names.data };

		out->failed |= (row.self || row.fraction) && !vec_push(&rows, row);
	}
	whole = join_rows(&rows);
	vec_sort(&rows, by_weight);
	buf_str(out, "percent\tself\tline\tsymbol\tdso\taddress\n");
	vec_each(row, &rows)
		if (row->self)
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
