/* folded: a line for each stack, outermost first, and its count. */
#include "backend/summary/profile.h"
#include "summary.h"

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The stack, a NUL, and the node's index. Built from the leaf, so backwards. */
static void add_stack(const struct profile *profile, uint32_t leaf, struct buf *out)
{
	const struct profile_node *nodes = profile->nodes.items;
	size_t size = 0;
	char *at;

	for (uint32_t node = leaf; node; node = nodes[node].parent)
		size += strlen(profile_name(profile, &nodes[node])) + 1;
	at = buf_room(out, size);
	if (!at)
		return;
	out->size += size;
	at += size;
	for (uint32_t node = leaf; node; node = nodes[node].parent) {
		const char *name = profile_name(profile, &nodes[node]);

		*--at = node == leaf ? '\0' : ';';
		at -= strlen(name);
		memcpy(at, name, strlen(name)); /* NOLINT(bugprone-not-null-terminated-result) */
	}
	buf_u32(out, leaf);
}

/* Functions of one name in different files are different nodes, and the same line. */
static void write_folded(const struct profile *profile, struct buf *out)
{
	VEC(const char *) lines = { 0 };
	uint64_t value = 0;
	SCOPED_BUF(stacks);

	for (uint32_t node = 1; node < profile->nodes.count; node++)
		if (node_measure(&profile->nodes.items[node], profile->folded_measure))
			add_stack(profile, node, &stacks);
	out->failed |= stacks.failed;
	for (size_t at = 0; at < stacks.size && !out->failed; at += strlen(stacks.data + at) + 1 + sizeof(uint32_t))
		out->failed |= !vec_push(&lines, stacks.data + at);
	vec_sort(&lines, compare_lines);
	vec_each(line, &lines) {
		value += node_measure(&profile->nodes.items[load_u32(*line + strlen(*line) + 1)],
				      profile->folded_measure);
		if (line != vec_last(&lines) && !strcmp(line[0], line[1]))
			continue;
		buf_str(out, *line);
		buf_char(out, ' ');
		buf_decimal(out, value);
		buf_char(out, '\n');
		value = 0;
	}
	vec_fini(&lines);
}

struct stream *folded_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct profile_format format = { write_folded, .as_recorded = true };

	(void)wake;
	return profile_open(scene, selection, &format);
}
