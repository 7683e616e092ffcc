#include "backend/decode/call_tree.h"

#include "resident.h"

#define MAX_NODES (1 << 21)
#define SMALL_NODES (1 << 18)
#define LISTED_CHILDREN 4

uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	tree->recent = tree->recent ?: calloc(1 << RECENT_CALL_BITS, sizeof(*tree->recent));
	if (tree->recent && vec_push(&tree->nodes, (struct call_node){ callee, .parent = parent }))
		return (uint32_t)tree->nodes.count - 1;
	tree->failed = true;
	return parent;
}

static uint32_t add_child(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	bool full = tree->compacted >= MAX_NODES;

	tree->refused += full;
	return full ? parent : call_tree_add(tree, parent, callee);
}

/* Most nodes have few children, which lie close to them. A search there misses the CPU's caches less than the map. */
static uint32_t find_child(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	uint64_t key = (uint64_t)parent << 32 | callee->number;
	uint32_t first = tree->nodes.items[parent].first_child, listed = 0, node;
	const struct map_slot *slot;

	for (node = first; node; node = tree->nodes.items[node].next_sibling, listed++)
		if (tree->nodes.items[node].callee == callee)
			return node;
	slot = listed < LISTED_CHILDREN ? NULL : map_find(&tree->child_of, key);
	if (slot)
		return (uint32_t)slot->number;
	node = add_child(tree, parent, callee);
	if (node != parent && listed < LISTED_CHILDREN) {
		tree->nodes.items[node].next_sibling = first;
		tree->nodes.items[parent].first_child = node;
	} else if (node != parent) {
		tree->failed |= !map_set_number(&tree->child_of, key, node);
	}
	return node;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	uint32_t node = call_tree_recall(tree->recent, parent, callee);

	if (node)
		return node;
	node = find_child(tree, parent, callee);
	if (node != parent)
		*call_tree_recent(tree->recent, parent, callee) = (struct recent_call){ callee, parent, node };
	return node;
}

bool call_tree_is_untidy(const struct call_tree *tree)
{
	return tree->nodes.count > max_u64(2 * tree->compacted, SMALL_NODES);
}

static uint32_t copy_node(struct call_tree *tree, uint32_t parent, const struct call_node *old)
{
	uint32_t index = old->loose    ? call_tree_add(tree, parent, old->callee)
			 : old->callee ? find_child(tree, parent, old->callee)
				       : parent;
	struct call_node *node = &tree->nodes.items[index];

	node->loose |= old->loose;
	node->calls += old->calls;
	node->instructions += old->instructions;
	node->ns += old->ns;
	return index;
}

uint32_t *call_tree_compact(struct call_tree *tree)
{
	struct call_tree tidy = { .refused = tree->refused };
	size_t count = tree->nodes.count;
	uint32_t *moved = resident_admit(count * sizeof(*moved)) ? NULL : calloc(count, sizeof(*moved));
	VEC(uint32_t) path = { 0 };

	map_fini(&tree->child_of);
	call_tree_add(&tidy, 0, NULL);
	tidy.failed |= !moved || tree->failed;
	for (uint32_t i = 1; moved && i < count && !tidy.failed; i++) {
		for (uint32_t at = i; at && !moved[at] && !tidy.failed; at = tree->nodes.items[at].parent)
			tidy.failed = !vec_push(&path, at);
		while (path.count && !tidy.failed) {
			uint32_t at = path.items[--path.count];

			moved[at] = copy_node(&tidy, moved[tree->nodes.items[at].parent], &tree->nodes.items[at]);
		}
	}
	vec_fini(&path);
	if (tidy.failed) {
		tree->failed = true;
		call_tree_fini(&tidy);
		free(moved);
		return NULL;
	}
	call_tree_fini(tree);
	*tree = tidy;
	tree->compacted = tree->nodes.count;
	return moved;
}

void call_tree_select(struct call_tree *tree)
{
	enum { DROPPED, LEADS_THERE, SELECTED };
	struct call_node *nodes = tree->nodes.items;
	uint8_t *fates = calloc(tree->nodes.count, 1);

	if (!fates) {
		tree->failed = true;
		return;
	}
	/* The root's children are names of threads, not functions. */
	for (size_t i = 1; i < tree->nodes.count; i++)
		if (nodes[i].parent && (fates[nodes[i].parent] || nodes[i].callee->selected))
			fates[i] = SELECTED;
	for (size_t i = tree->nodes.count; i-- > 1;) {
		if (fates[i] != DROPPED && fates[nodes[i].parent] == DROPPED)
			fates[nodes[i].parent] = LEADS_THERE;
		if (fates[i] != SELECTED)
			nodes[i] = (struct call_node){ fates[i] == DROPPED ? NULL : nodes[i].callee,
						       .parent = nodes[i].parent };
	}
	free(fates);
}

void call_tree_fini(struct call_tree *tree)
{
	vec_fini(&tree->nodes);
	map_fini(&tree->child_of);
	free(tree->recent);
	tree->recent = NULL;
}
