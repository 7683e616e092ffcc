/*
 * The calls of a trace, added up by stack. It can grow at the top too, because a trace that begins in mid-stack shows
 * its outer frames only as it returns to them. Until call_tree_compact, one stack may have several nodes.
 */
#pragma once

#include "backend/decode/callees.h"

#define RECENT_CALL_BITS 14

/* Node 0 is the root, and its children are threads' names. */
struct call_node {
	const struct callee *callee;      /* if NULL, the node is a part of its parent */
	uint64_t calls, instructions, ns; /* without its children */
	uint32_t parent;
	uint32_t first_child, next_sibling; /* only the first few children; `child_of` has the rest */
	uint32_t copy : 31;                 /* for the reader of a finished tree */
	bool loose : 1; /* a stack's outermost frame, which may yet get another parent, and so is merged with no other
			 */
};

struct recent_call {
	const struct callee *callee;
	uint32_t parent, node;
};

struct call_tree {
	VEC(struct call_node) nodes;
	struct map child_of;
	struct recent_call *recent; /* programs repeat themselves, so these mostly save the map */
	size_t compacted;           /* the number of nodes after the last compaction */
	uint64_t refused;           /* calls that were counted for their caller, because the tree was full */
	bool failed;
};

/* Each gives a node. Without memory that is the parent, and `failed` is set. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, const struct callee *callee);
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct callee *callee);

/* Where call_tree_child remembers that child, once the tree has a node. */
static inline struct recent_call *call_tree_recent(struct recent_call *recent, uint32_t parent,
						   const struct callee *callee)
{
	return &recent[((uintptr_t)callee / 16 + parent) % (1 << RECENT_CALL_BITS)];
}

/* That child if it is remembered, or else 0. */
static inline uint32_t call_tree_recall(struct recent_call *recents, uint32_t parent, const struct callee *callee)
{
	const struct recent_call *recent = call_tree_recent(recents, parent, callee);

	return recent->callee == callee && recent->parent == parent ? recent->node : 0;
}

/* Whether the tree has grown enough to be worth compacting. */
bool call_tree_is_untidy(const struct call_tree *tree);
/*
 * Merges the nodes of each stack, and puts children after their parents. Returns each old node's new index, in an array
 * that the caller frees, or NULL with `failed` set.
 */
uint32_t *call_tree_compact(struct call_tree *tree);
/* Keeps only the stacks of a compact tree that hold a selected function. Compact it again afterwards. */
void call_tree_select(struct call_tree *tree);
void call_tree_fini(struct call_tree *tree);
