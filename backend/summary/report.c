/* report: a row for each function, with its own weight and that of the stacks which hold it. */
#include "backend/summary/columns.h"
#include "summary.h"

/* There is one for each frame. That of frame 0 takes what has no address at all. */
struct row {
	uint64_t self, total, count;
	uint32_t symbol, dso;
	uint32_t open; /* how often the function is in the stack being visited */
};

struct branch_sum {
	uint64_t total;
	uint32_t child, sibling;
};

/* A thread's name is no function, so its own weight goes to row 0. */
static uint32_t row_of(const struct profile *profile, uint32_t node)
{
	return profile->nodes.items[node].parent ? profile->nodes.items[node].frame : 0;
}

static void add_selves(const struct profile *profile, struct branch_sum *sums, struct row *rows)
{
	for (uint32_t i = (uint32_t)profile->nodes.count; i-- > 0;) {
		const struct profile_node *node = &profile->nodes.items[i];
		struct row *row = &rows[row_of(profile, i)];

		row->self += profile_value(profile, node);
		row->count += node->count;
		sums[i].total += profile_value(profile, node);
		if (!i)
			break;
		sums[node->parent].total += sums[i].total;
		sums[i].sibling = sums[node->parent].child;
		sums[node->parent].child = i;
	}
}

/* Visits the tree depth first. Only a function's outermost call in a stack counts, so recursion counts once. */
static void add_totals(const struct profile *profile, const struct branch_sum *sums, struct row *rows)
{
	for (uint32_t node = sums[0].child; node;) {
		struct row *row = &rows[row_of(profile, node)];

		row->total += row->open++ ? 0 : sums[node].total;
		if (sums[node].child) {
			node = sums[node].child;
			continue;
		}
		for (; node && !sums[node].sibling; node = profile->nodes.items[node].parent)
			rows[row_of(profile, node)].open--;
		rows[row_of(profile, node)].open--;
		node = sums[node].sibling;
	}
	rows[0].total = rows[0].self;
}

static int compare_rows(const void *a, const void *b, void *profile)
{
	const struct row *left = a, *right = b;

	if (left->self != right->self || left->total != right->total)
		return compare_u64(right->self, left->self) ?: compare_u64(right->total, left->total);
	return strcmp(profile_text(profile, left->symbol), profile_text(profile, right->symbol))
		       ?: strcmp(profile_text(profile, left->dso), profile_text(profile, right->dso));
}

static void add_rows(const struct profile *profile, struct row *rows, uint64_t whole, struct buf *out)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->frames.count; i++) {
		rows[i].symbol = i ? profile->frames.items[i].symbol : 0;
		rows[i].dso = profile->frames.items[i].dso;
		if (rows[i].total || rows[i].count)
			rows[count++] = rows[i];
	}
	qsort_r(rows, count, sizeof(*rows), compare_rows, (void *)profile);
	for (const struct row *row = rows; row < rows + count; row++) {
		column_percent(out, row->self, whole);
		column_percent(out, row->total, whole);
		table_number(out, row->self, true);
		table_number(out, row->total, true);
		table_number(out, row->count, true);
		column_text(out, profile, row->symbol);
		column_text(out, profile, row->dso);
		table_end(out);
	}
}

static void write_report(const struct profile *profile, struct buf *out)
{
	struct branch_sum *sums = calloc(profile->nodes.count, sizeof(*sums));
	struct row *rows = calloc(profile->frames.count, sizeof(*rows));

	buf_str(out, "self_percent\ttotal_percent\tself\ttotal\tcount\tsymbol\tdso\n");
	out->failed |= !sums || !rows;
	if (sums && rows) {
		add_selves(profile, sums, rows);
		add_totals(profile, sums, rows);
		add_rows(profile, rows, sums[0].total, out);
	}
	scope_note_loss(&profile->scope, out);
	free(sums);
	free(rows);
}

struct stream *report_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct profile_format format = { .write = write_report };

	(void)wake;
	return profile_open(scene, selection, &format);
}
