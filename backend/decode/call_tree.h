/*
 * The calls of a trace, added up by stack. It can grow at the top too, because a trace that begins in mid-stack shows
 * its outer frames only as it returns to them. Until call_tree_compact, one stack may have several nodes.
 */
#pragma once

#include "backend/decode/callees.h"
#include "selection.h"

#define GUESSES 3

/* Node 0 is the root, and its children are threads' names. */
struct call_node {
	const struct callee *callee;      /* if NULL, the node is a part of its parent */
	uint64_t calls, instructions, ns; /* without its children */
	uint32_t parent;
	union {
		/* Programs repeat themselves, so these mostly save the hash: its first calls, and its caller's next. */
		uint32_t guesses[2][GUESSES];
		uint32_t copy; /* for the reader of a finished tree */
	};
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

/* The child if it is the expected one, or else 0. `previous` is what this call of the parent called last, or 0. */
static inline uint32_t call_tree_guess(const struct call_tree *tree, uint32_t parent, uint32_t previous,
				       const struct callee *callee)
{
	const struct call_node *nodes = tree->nodes.items;
	const uint32_t *guesses = nodes[previous ?: parent].guesses[!!previous];

	for (size_t i = 0; i < GUESSES; i++)
		if (nodes[guesses[i]].callee == callee && nodes[guesses[i]].parent == parent)
			return guesses[i];
	return 0;
}

/* Like call_tree_child, but mostly without the hash. */
static inline uint32_t call_tree_next(struct call_tree *tree, uint32_t parent, uint32_t previous,
				      const struct callee *callee)
{
	uint32_t node = call_tree_guess(tree, parent, previous, callee), *guesses;

	if (node)
		return node;
	node = call_tree_child(tree, parent, callee);
	guesses = tree->nodes.items[previous ?: parent].guesses[!!previous];
	memmove(guesses + 1, guesses, (GUESSES - 1) * sizeof(*guesses));
	return guesses[0] = node;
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
