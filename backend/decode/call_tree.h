/*
 * The calls of a trace, added up by stack. It can grow at the top too, because a trace that begins in mid-stack shows
 * its outer frames only as it returns to them. Until call_tree_compact, one stack may have several nodes.
 */
#pragma once

#include "backend/decode/callees.h"
#include "selection.h"

/* Node 0 is the root, and its children are threads' names. */
struct call_node {
	const struct callee *callee;      /* if NULL, the node is a part of its parent */
	uint64_t calls, instructions, ns; /* without its children */
	uint32_t parent;
	/* Programs repeat themselves, so these guesses mostly save the hash: the first call, and the caller's next. */
	uint32_t first, next;
	bool loose; /* a stack's outermost frame, which may yet get another parent, and so is merged with no other */
};

struct call_tree {
	VEC(struct call_node) nodes;
	struct map child_of;
	size_t compacted; /* the number of nodes after the last compaction */
	uint64_t refused; /* calls that were counted for their caller, because the tree was full */
	bool failed;
};

/* Each gives a node. Without memory that is the parent, and `failed` is set. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, const struct callee *callee);
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct callee *callee);

/* Like call_tree_child, where `previous` is the child that this call of the parent called last, or 0. */
static inline uint32_t call_tree_next(struct call_tree *tree, uint32_t parent, uint32_t previous,
				      const struct callee *callee)
{
	struct call_node *nodes = tree->nodes.items;
	uint32_t node = previous ? nodes[previous].next : nodes[parent].first;

	if (nodes[node].callee == callee && nodes[node].parent == parent)
		return node;
	node = call_tree_child(tree, parent, callee);
	*(previous ? &tree->nodes.items[previous].next : &tree->nodes.items[parent].first) = node;
	return node;
}

/* Whether the tree has grown enough to be worth compacting. */
bool call_tree_is_untidy(const struct call_tree *tree);
/*
 * Merges the nodes of each stack, and puts children after their parents. Returns each old node's new index, in an array
 * that the caller frees, or NULL with `failed` set.
 */
uint32_t *call_tree_compact(struct call_tree *tree);
/* Keeps only the stacks of a compact tree that hold one of the selection's functions. Compact it again afterwards. */
void call_tree_select(struct call_tree *tree, const struct selection *selection);
void call_tree_fini(struct call_tree *tree);
