/*
 * folded: a line for each stack, outermost first, and its count. The lines repeat their callers' names, so the text can
 * be a hundred times as large as the tree. It is put in order as a tree, and spelt out only as it is read.
 */
#include "backend/summary/profile.h"
#include "summary.h"

/* A node's own line, or else the start that all lines below it have in common. */
struct folded_entry {
	const char *name;
	uint64_t value; /* of the line */
	size_t callers; /* the bytes before the name */
	uint32_t node;
	char follows; /* the name: ';', or 0 in a node's own line */
};

typedef VEC(struct folded_entry) entry_list;

struct family {
	uint32_t first_child, next_sibling;
};

struct folded {
	struct profile_writer writer;
	entry_list entries; /* in the order of the text */
	size_t written;
	struct buf callers;
};

/* The reverse of strcmp's order for whole stacks, in which `f.cold` comes between `f` and `f;g`. */
static int compare_entries(const void *left, const void *right)
{
	const struct folded_entry *a = left, *b = right;
	size_t at = 0;

	if (a->callers != b->callers)
		return compare_u64(a->callers, b->callers);
	while (a->name[at] && a->name[at] == b->name[at])
		at++;
	return (uint8_t)(b->name[at] ?: b->follows) - (uint8_t)(a->name[at] ?: a->follows);
}

static bool add_children(const struct profile *profile, const struct family *families, uint32_t parent, size_t callers,
			 entry_list *waiting)
{
	for (uint32_t child = families[parent].first_child; child; child = families[child].next_sibling) {
		const struct profile_node *node = &profile->nodes.items[child];
		struct folded_entry entry = { profile_name(profile, node), node_measure(node, profile->folded_measure),
					      callers, child, 0 };

		if (entry.value && !vec_push(waiting, entry))
			return false;
		entry.follows = ';';
		if (families[child].first_child && !vec_push(waiting, entry))
			return false;
	}
	return true;
}

static void sort_from(entry_list *entries, size_t first)
{
	if (entries->count > first + 1)
		qsort(entries->items + first, entries->count - first, sizeof(struct folded_entry), compare_entries);
}

/* Takes the next entry from the end of `waiting`. Functions of one name in different files become one. */
static bool take_entry(struct folded *folded, const struct profile *profile, const struct family *families,
		       entry_list *waiting)
{
	size_t end = waiting->count, first = end - 1, callers;
	struct folded_entry entry = waiting->items[first];
	bool ok = true;

	while (first && !compare_entries(&waiting->items[first - 1], &entry))
		entry.value += waiting->items[--first].value;
	callers = entry.callers + strlen(entry.name) + 1;
	for (size_t i = first; i < end && entry.follows && ok; i++)
		ok = add_children(profile, families, waiting->items[i].node, callers, waiting);
	vec_remove(waiting, first, end - first);
	sort_from(waiting, first);
	if (!entry.follows)
		folded->writer.size += callers + decimal_digits(entry.value) + 1;
	return ok && vec_push(&folded->entries, entry);
}

static bool put_in_order(struct folded *folded, const struct profile *profile)
{
	VEC(struct family) families = { 0 };
	entry_list waiting = { 0 };
	bool ok = vec_reserve(&families, profile->nodes.count);

	for (uint32_t node = 0; ok && node < profile->nodes.count; node++) {
		struct family *parent = &families.items[profile->nodes.items[node].parent];

		families.items[node] = (struct family){ 0, node ? parent->first_child : 0 };
		parent->first_child = node;
	}
	ok = ok && add_children(profile, families.items, 0, 0, &waiting);
	sort_from(&waiting, 0);
	while (ok && waiting.count)
		ok = take_entry(folded, profile, families.items, &waiting);
	vec_fini(&waiting);
	vec_fini(&families);
	return ok;
}

static bool write_more(struct profile_writer *writer, size_t wanted, struct buf *out)
{
	struct folded *folded = CONTAINER_OF(writer, struct folded, writer);
	struct buf *callers = &folded->callers;

	for (size_t start = out->size;
	     folded->written < folded->entries.count && out->size - start < wanted && !out->failed;) {
		const struct folded_entry *entry = &folded->entries.items[folded->written++];

		callers->size = entry->callers;
		buf_str(callers, entry->name);
		buf_char(callers, entry->follows ? ';' : ' ');
		out->failed |= callers->failed;
		if (entry->follows)
			continue;
		buf_append(out, callers);
		buf_decimal(out, entry->value);
		buf_char(out, '\n');
	}
	return folded->written < folded->entries.count;
}

static void folded_free(struct profile_writer *writer)
{
	struct folded *folded = CONTAINER_OF(writer, struct folded, writer);

	vec_fini(&folded->entries);
	buf_fini(&folded->callers);
	free(folded);
}

static struct profile_writer *folded_new(const struct profile *profile)
{
	struct folded *folded = calloc(1, sizeof(*folded));

	if (!folded)
		return NULL;
	folded->writer = (struct profile_writer){ write_more, folded_free, 0 };
	if (put_in_order(folded, profile))
		return &folded->writer;
	folded_free(&folded->writer);
	return NULL;
}

struct stream *folded_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct profile_format format = { .new_writer = folded_new, .as_recorded = true };

	(void)wake;
	return profile_open(scene, selection, &format);
}
