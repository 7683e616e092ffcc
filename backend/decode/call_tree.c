#include "backend/decode/call_tree.h"

#include "resident.h"

#define MAX_NODES (1 << 21)
#define SMALL_NODES (1 << 18)

uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	if (vec_push(&tree->nodes, (struct call_node){ callee, .parent = parent }))
		return (uint32_t)tree->nodes.count - 1;
	tree->failed = true;
	return parent;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct callee *callee)
{
	uint64_t key = (uint64_t)parent << 32 | callee->number;
	bool full = tree->compacted >= MAX_NODES;
	struct map_slot *slot = full ? map_find(&tree->child_of, key) : map_insert(&tree->child_of, key);

	if (!slot) {
		tree->refused += full;
		tree->failed |= !full;
		return parent;
	}
	if (!slot->number)
		slot->number = call_tree_add(tree, parent, callee);
	return (uint32_t)slot->number;
}

bool call_tree_is_untidy(const struct call_tree *tree)
{
	return tree->nodes.count > max_u64(2 * tree->compacted, SMALL_NODES);
}

static uint32_t copy_node(struct call_tree *tree, uint32_t parent, const struct call_node *old)
{
	uint32_t index = old->loose    ? call_tree_add(tree, parent, old->callee)
			 : old->callee ? call_tree_child(tree, parent, old->callee)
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
	tree->child_of = (struct map){ 0 };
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

void call_tree_select(struct call_tree *tree, const struct selection *selection)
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
		if (nodes[i].parent &&
		    (fates[nodes[i].parent] || selection_has_symbol(selection, nodes[i].callee->symbol)))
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
}
