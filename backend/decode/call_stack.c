/*
 * A trace has no stack pointer, so the stack follows from where control goes. A return or a jump that leads into an
 * open frame unwinds to it. One that leads anywhere else, as a switch of coroutines does, is treated like a hole: the
 * frames are put aside, and taken up again when a return leads back into them.
 */
#include "backend/decode/call_stack.h"

#define MAX_DEPTH 4096
#define MAX_CALL_BYTES 8
#define NOT_FOUND SIZE_MAX

/* Sites of frames that no instruction called. */
enum { SITE_UNKNOWN, SITE_UNTRACED /* entered from code that is not traced, as a signal handler is */ };

const struct open_call *call_stack_selected(const struct call_stack *stack)
{
	vec_each(frame, &stack->frames)
		if (frame->callee && frame->callee->selected)
			return frame;
	return NULL;
}

static inline void tell(const struct call_stack *stack, bool is_return)
{
	size_t count = stack->frames.count;
	const struct callee *callee = stack->frames.items[count - 1].callee;
	const struct open_call *base = stack->frames.items, *selected;

	if (!stack->sink->row || !callee)
		return;
	selected = stack->by_symbol ? call_stack_selected(stack) : base;
	if (selected)
		stack->sink->row(stack->sink,
				 &(struct call){ is_return, count == 1, count > 1 ? count - 2 : 0, callee, stack,
						 is_return && selected > base && selected == base + count - 1 });
}

static inline bool returns_to(const struct open_call *frame, uint64_t address)
{
	return frame->site > SITE_UNTRACED && address - frame->site <= MAX_CALL_BYTES;
}

/* The innermost frame that made a call with this return address. */
static size_t find_caller(const frame_list *frames, uint64_t address)
{
	for (size_t i = frames->count; i-- > 1;)
		if (returns_to(&frames->items[i], address))
			return i - 1;
	return NOT_FOUND;
}

/* The innermost frame of this function, among the first `count`. */
static size_t find_callee(const frame_list *frames, size_t count, const struct callee *callee)
{
	while (count--)
		if (frames->items[count].callee == callee)
			return count;
	return NOT_FOUND;
}

/* Unnamed code may be any function of its file, so it matches nothing. */
static size_t find_named(const frame_list *frames, size_t count, const struct callee *callee)
{
	return callee && callee->symbol ? find_callee(frames, count, callee) : NOT_FOUND;
}

static struct call_node *node_of(const struct call_stack *stack, const struct open_call *frame)
{
	return &stack->sink->tree->nodes.items[frame->node];
}

static struct open_call new_base(struct call_stack *stack, const struct callee *callee)
{
	struct call_tree *tree = stack->sink->tree;
	struct open_call base = { .callee = callee };

	if (tree) {
		base.node = call_tree_add(tree, call_tree_child(tree, 0, stack->comm), callee);
		node_of(stack, &base)->loose = true;
	}
	return base;
}

/*
 * Nothing calls a program's entry point, so a thread that is found there needs no loose node. Its calls go straight
 * into the shared tree, and a thousand runs of one program take no more memory than one.
 */
static struct open_call new_root(struct call_stack *stack, const struct callee *callee)
{
	struct call_tree *tree = stack->sink->tree;

	return (struct open_call){ callee,
				   .node = tree ? call_tree_child(tree, call_tree_child(tree, 0, stack->comm), callee)
						: 0 };
}

static bool is_root(const struct call_stack *stack, const struct open_call *base)
{
	return stack->sink->tree && !node_of(stack, base)->loose;
}

static bool starts_program(const struct move *move)
{
	return move->enters && !strcmp(move->callee->symbol ?: "", "_start");
}

static void forget(struct call_stack *stack, frame_list *frames)
{
	if (frames->count && stack->sink->tree)
		node_of(stack, frames->items)->loose = false;
	frames->count = 0;
}

static void swap_frames(struct call_stack *stack)
{
	frame_list frames = stack->frames;

	stack->frames = stack->earlier;
	stack->earlier = frames;
}

/* The base has turned out to be this earlier frame, so the frames outside that one are open again. */
static void join(struct call_stack *stack, size_t index)
{
	if (index == NOT_FOUND || index + stack->frames.count > MAX_DEPTH)
		return;
	if (stack->sink->tree) {
		struct call_node *base = node_of(stack, stack->frames.items);

		base->parent = stack->earlier.items[index].node;
		base->callee = NULL;
		base->loose = false;
	}
	stack->earlier.count = index + 1;
	for (size_t i = 1; i < stack->frames.count; i++)
		stack->failed |= !vec_push(&stack->earlier, stack->frames.items[i]);
	stack->frames.count = 0;
	swap_frames(stack);
}

void call_stack_cut(struct call_stack *stack)
{
	if (!stack->frames.count)
		return;
	if (stack->sink->cut)
		stack->sink->cut(stack->sink, stack);
	vec_each(frame, &stack->frames)
		frame->called_ns = NO_TIME;
	/* No return has shown where these frames belong, so the name of the outermost has to do. */
	join(stack, find_named(&stack->earlier, stack->earlier.count, stack->frames.items[0].callee));
	if (stack->frames.count >= stack->earlier.count)
		swap_frames(stack);
	forget(stack, &stack->frames);
}

void call_stack_end(struct call_stack *stack)
{
	call_stack_cut(stack);
	forget(stack, &stack->earlier);
	vec_fini(&stack->frames);
	vec_fini(&stack->earlier);
}

/* Starts anew in the function that the move leads to. */
static void begin(struct call_stack *stack, const struct move *move)
{
	call_stack_cut(stack);
	stack->began_ns = move->time_ns;
	stack->inferred = 0;
	if (!vec_push(&stack->frames,
		      (!stack->earlier.count && starts_program(move) ? new_root : new_base)(stack, move->callee)))
		stack->failed = true;
	else if (stack->earlier.count && !move->enters)
		join(stack, find_caller(&stack->earlier, move->address));
}

static inline void push(struct call_stack *stack, const struct move *move, uint64_t site, bool counted)
{
	struct call_tree *tree = stack->sink->tree;
	struct open_call *caller;
	uint32_t node = 0;

	if (stack->frames.count > MAX_DEPTH) {
		call_stack_end(stack);
		begin(stack, &(struct move){ .time_ns = move->time_ns });
	}
	if (stack->failed || !vec_reserve(&stack->frames, 1)) {
		stack->failed = true;
		return;
	}
	caller = vec_last(&stack->frames);
	if (tree) {
		node = call_tree_child(tree, caller->node, move->callee);
		tree->nodes.items[node].calls += counted;
	}
	stack->frames.items[stack->frames.count++] =
		(struct open_call){ move->callee, NULL, site, node, move->time_ns };
	tell(stack, false);
}

static inline void unwind_to(struct call_stack *stack, size_t index)
{
	for (; stack->frames.count > index + 1; stack->frames.count--)
		tell(stack, true);
}

/* Ends the innermost frame. If that is the base, an unknown function becomes the base, and its caller in the tree. */
static void pop(struct call_stack *stack)
{
	struct open_call *base = stack->frames.items, outer;

	/* The thread is back in the outermost frame that was known before the hole. */
	if (stack->frames.count == 1 && find_named(&stack->earlier, stack->earlier.count, base->callee) == 0) {
		join(stack, 0);
		base = stack->frames.items;
	}
	tell(stack, true);
	if (stack->frames.count > 1) {
		stack->frames.count--;
		return;
	}
	if (!base->callee)
		return;
	if (stack->sink->tree && is_root(stack, base)) {
		*base = (struct open_call){ .node = node_of(stack, base)->parent };
		return;
	}
	outer = new_base(stack, NULL);
	if (stack->sink->tree) {
		node_of(stack, base)->loose = false;
		if (++stack->inferred % MAX_DEPTH)
			node_of(stack, base)->parent = outer.node;
	}
	*base = outer;
}

static void replace(struct call_stack *stack, const struct move *move, bool counted)
{
	uint64_t site = vec_last(&stack->frames)->site;

	pop(stack);
	push(stack, move, site, counted);
}

/* A return has led into the base. If that was unknown, it now has a name, and may be a frame from before a hole. */
static void reach_base(struct call_stack *stack, const struct move *move)
{
	struct open_call *base = stack->frames.items;
	size_t index;

	if (base->callee)
		return;
	if (is_root(stack, base))
		*base = new_base(stack, NULL);
	base->callee = move->callee;
	if (stack->sink->tree)
		node_of(stack, base)->callee = move->callee;
	index = find_caller(&stack->earlier, move->address);
	join(stack, index != NOT_FOUND ? index : find_named(&stack->earlier, stack->earlier.count, move->callee));
}

/* A return that does not lead back to the innermost call. */
static void return_elsewhere(struct call_stack *stack, const struct move *move, bool counted)
{
	const struct open_call *top = vec_last(&stack->frames);
	size_t count = stack->frames.count, index = find_caller(&stack->frames, move->address);

	if (index != NOT_FOUND) {
		unwind_to(stack, index);
	} else if (!move->callee) {
		pop(stack);
	} else if (move->enters || (top->site == SITE_UNTRACED && !move->callee->symbol)) {
		/* A retpoline jumps by a call and a return. A signal handler returns into the code that ends it. */
		if (top->site > SITE_UNTRACED && count > 1)
			pop(stack);
		replace(stack, move, counted);
	} else if (count == 1 || (count == 2 && !stack->frames.items[0].callee)) {
		pop(stack);
		reach_base(stack, move);
	} else {
		index = find_named(&stack->frames, count - 1, move->callee);
		unwind_to(stack, index != NOT_FOUND ? index : count - 2);
		if (vec_last(&stack->frames)->callee != move->callee)
			begin(stack, move);
	}
}

/* Without symbols, only the function that jumps tells a longjmp from a tail call. It may have an unnamed helper. */
static size_t find_landing(const frame_list *frames, const struct callee *callee)
{
	for (size_t i = frames->count; i-- > 0 && i + 2 >= frames->count;)
		if (frames->items[i].callee && frames->items[i].callee->unwinds)
			return find_callee(frames, i, callee);
	return NOT_FOUND;
}

static bool runs_in(const struct open_call *frame, const struct move *move)
{
	return move->callee == frame->callee || (move->callee == frame->borrowed && !move->enters);
}

/*
 * A direct jump to where no function is known to start. Assembly functions share their tails in this way. In a
 * stripped file, a MOVE_CONDITIONAL_JUMP to unnamed code leads to a cold part, and a MOVE_JUMP to a static function.
 */
static void jump_inside(struct call_stack *stack, const struct move *move, bool counted)
{
	struct open_call *top = vec_last(&stack->frames);

	if (!move->callee->symbol && move->kind == MOVE_JUMP)
		replace(stack, move, counted);
	else if (!top->callee || !top->callee->symbol)
		replace(stack, move, false);
	else
		top->borrowed = move->callee;
}

static void jump(struct call_stack *stack, const struct move *move, bool counted)
{
	size_t index;

	if (move->enters) {
		replace(stack, move, counted);
		return;
	}
	if (move->callee == vec_last(&stack->frames)->callee)
		return;
	if (move->kind != MOVE_INDIRECT_JUMP) {
		jump_inside(stack, move, counted);
		return;
	}
	index = move->callee->symbol ? find_callee(&stack->frames, stack->frames.count, move->callee)
				     : find_landing(&stack->frames, move->callee);
	if (index != NOT_FOUND)
		unwind_to(stack, index);
	else if (move->callee->symbol)
		begin(stack, move);
	else
		replace(stack, move, counted);
}

static void resume(struct call_stack *stack, const struct move *move, bool counted)
{
	const struct open_call *top = vec_last(&stack->frames);

	if (runs_in(top, move))
		return;
	if (starts_program(move)) {
		call_stack_end(stack);
		begin(stack, move);
	} else if (move->enters) {
		push(stack, move, SITE_UNTRACED, counted);
	} else if (stack->frames.count > 1 &&
		   (returns_to(top, move->address) || (top->site == SITE_UNTRACED && top[-1].callee == move->callee))) {
		pop(stack);
	} else {
		begin(stack, move);
	}
}

static inline void apply(struct call_stack *stack, const struct move *move, bool counted)
{
	if (move->kind == MOVE_CALL) {
		push(stack, move, move->address, counted);
	} else if (move->kind == MOVE_RETURN) {
		if (stack->frames.count > 2 && returns_to(vec_last(&stack->frames), move->address))
			unwind_to(stack, stack->frames.count - 2);
		else
			return_elsewhere(stack, move, counted);
		if (stack->frames.count == 1 && move->callee)
			reach_base(stack, move);
	} else if (move->kind == MOVE_RESUME) {
		resume(stack, move, counted);
	} else if (move->kind != MOVE_NONE) {
		jump(stack, move, counted);
	}
}

/*
 * Nearly all moves are a call or tail call that the tree has had lately, or a return. For a reader that wants only the
 * tree, this applies a run of those with its state in registers, and gives the first move that is something else.
 */
static const struct move *follow_plain_calls(struct call_stack *stack, const struct move *move, const struct move *end)
{
	struct call_node *nodes = stack->sink->tree->nodes.items;
	struct open_call *frames = stack->frames.items, *top = vec_last(&stack->frames);
	const struct open_call *highest = frames + min_u64(stack->frames.capacity - 1, MAX_DEPTH);
	struct recent_call *recents = stack->sink->tree->recent;
	uint64_t since_ns = stack->stamp.time_ns;

	for (; move < end; move++) {
		struct call_node *running = &nodes[top->node];

		if (move->kind == MOVE_CALL) {
			uint32_t node = call_tree_recall(recents, top->node, move->callee);

			if (!node || top >= highest)
				break;
			nodes[node].calls++;
			*++top = (struct open_call){ move->callee, NULL, move->address, node, move->time_ns };
		} else if (move->kind == MOVE_RETURN) {
			if (top <= frames + 1 || !returns_to(top, move->address))
				break;
			top--;
		} else if (move->kind != MOVE_NONE) {
			bool is_tail_call = move->kind != MOVE_RESUME && move->enters && top > frames;
			uint32_t node = is_tail_call ? call_tree_recall(recents, top[-1].node, move->callee) : 0;

			if (!node)
				break;
			nodes[node].calls++;
			*top = (struct open_call){ move->callee, NULL, top->site, node, move->time_ns };
		}
		running->instructions += move->instructions;
		running->ns += move->time_ns - since_ns;
		since_ns = move->time_ns;
	}
	stack->frames.count = (size_t)(top - frames) + 1;
	stack->stamp.time_ns = since_ns;
	return move;
}

void call_stack_follow(struct call_stack *stack, const struct move *moves, size_t count, uint64_t since_ns,
		       uint64_t from_ns)
{
	bool only_tree = stack->sink->tree && !stack->sink->row;

	for (const struct move *move = moves, *end = moves + count; move < end && !stack->failed; move++) {
		bool counted = move->time_ns >= from_ns || move->time_ns == NO_TIME;

		if (!stack->frames.count) {
			stack->stamp.time_ns = since_ns = move->time_ns;
			begin(stack, move->kind == MOVE_RESUME ? move : &(struct move){ .time_ns = move->time_ns });
			if (move->kind == MOVE_RESUME || stack->failed)
				continue;
		}
		if (stack->sink->tree && counted) {
			struct call_node *node = node_of(stack, vec_last(&stack->frames));

			node->instructions += move->instructions;
			node->ns += since_ns == NO_TIME ? 0 : move->time_ns - max_u64(since_ns, from_ns);
		}
		stack->stamp.time_ns = since_ns = move->time_ns;
		apply(stack, move, counted);
		/* Times only grow, so what holds for this move and the last holds for those between. */
		if (only_tree && counted && stack->frames.count &&
		    (since_ns != NO_TIME || end[-1].time_ns == NO_TIME)) {
			move = follow_plain_calls(stack, move + 1, end) - 1;
			since_ns = move->time_ns;
		}
	}
}

static void renumber(frame_list *frames, const uint32_t *moved)
{
	vec_each(frame, frames)
		frame->node = moved[frame->node];
}

void call_stack_renumber(struct call_stack *stack, const uint32_t *moved)
{
	renumber(&stack->frames, moved);
	renumber(&stack->earlier, moved);
}
