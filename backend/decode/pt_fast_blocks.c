/* The tuned decoder's careful steps: they follow the code a block at a time, and know every case. */
#include "backend/decode/pt_fast_state.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_sideband.h"

static struct function_range function_at(struct pt_fast *fast, uint64_t ip)
{
	struct function_range range = { 0 };

	if (ip && fast->batch->moves)
		fast->graph->failed |= function_number(&fast->graph->functions, fast->input, ip, &range) < 0;
	return range;
}

/* Reports the departure as leading to `to`. `block` is the one there, or 0. */
static void report(struct pt_fast *fast, uint64_t to, uint32_t block)
{
	const struct departure *departure = &fast->departure;
	struct transfer transfer = { departure->from,     to,
				     fast->time_ns,       (uint32_t)fast->instructions,
				     departure->function, .kind = departure->kind };

	if (block) {
		transfer.function = fast->graph->blocks.items[block].function;
		transfer.to_entry = fast->graph->blocks.items[block].is_entry;
	} else {
		struct function_range range = function_at(fast, to);

		transfer.function = range.number;
		transfer.to_entry = range.named && range.start == to;
	}
	/* A loop inside one function is reported now and then, so that the count cannot overflow. */
	if (departure->optional && fast->batch->moves && transfer.function == transfer.from_function &&
	    fast->instructions <= INT32_MAX)
		return;
	if (!fast->batch->runs)
		fast->graph->failed |= !batch_add(fast->batch, &transfer);
	fast->instructions = 0;
}

static void report_rest(struct pt_fast *fast)
{
	if (!fast->instructions)
		return;
	fast->departure = (struct departure){ fast->last_ran, .function = function_at(fast, fast->last_ran).number };
	report(fast, 0, 0);
}

void pt_fast_stop(struct pt_fast *fast, enum place place)
{
	report_rest(fast);
	if (place != PLACE_OFF)
		fast->returns.count = 0;
	fast->place = place;
	fast->goal = GOAL_NONE;
	fast->bits = NO_BITS;
	fast->block = 0;
	fast->departure.pending = fast->begun = fast->interrupted = fast->awaits_tip = fast->aborted = false;
}

void pt_fast_begin(struct pt_fast *fast, uint64_t ip)
{
	pt_fast_stop(fast, PLACE_OFF);
	fast->place = PLACE_KNOWN;
	fast->ip = ip;
	fast->mode = fast->next_mode;
	fast->time_ns = fast->packets.time_ns;
	fast->may_switch = true;
}

void pt_fast_fail(struct pt_fast *fast, const char *error)
{
	pt_fast_stop(fast, PLACE_UNSYNCED);
	fast->error = error;
}

/* Reports that the trace begins here, once a packet has shown that it really does. */
static void report_beginning(struct pt_fast *fast)
{
	if (fast->begun)
		return;
	fast->begun = true;
	fast->departure = (struct departure){ 0 };
	report(fast, fast->ip, fast->block);
}

static void go_to(struct pt_fast *fast, uint64_t ip)
{
	fast->departure.pending = true;
	fast->ip = ip;
	fast->block = 0;
}

/* Only the kernel changes threads and mappings, so they are looked at again when it has run. */
static void go_to_tip(struct pt_fast *fast, uint64_t to)
{
	fast->may_switch |= (int64_t)fast->departure.from < 0 && (int64_t)to >= 0;
	fast->time_ns = fast->packets.time_ns;
	fast->mode = fast->next_mode;
	go_to(fast, to);
}

void pt_fast_interrupt(struct pt_fast *fast, uint64_t to, bool disables)
{
	/* Nothing is reported from inside a gap. The handler's code may end it. */
	if (fast->lacks_code) {
		if (disables)
			pt_fast_stop(fast, PLACE_OFF);
		else
			pt_fast_begin(fast, to);
		return;
	}
	report_beginning(fast);
	fast->departure = (struct departure){ fast->ip, function_at(fast, fast->ip).number,
					      .kind = fast->aborted ? BRANCH_ABORT : BRANCH_INTERRUPT };
	fast->interrupted = fast->aborted = false;
	go_to_tip(fast, to);
	if (disables) {
		report(fast, to, 0);
		pt_fast_stop(fast, PLACE_OFF);
	}
}

/* Looks up the block at `ip`, which stays 0 if there is none. Returns false if the batch must be handed over first. */
static bool find_block(struct pt_fast *fast)
{
	fast->block = fast->block ?: pt_graph_find(fast->graph, fast->ip, fast->mode);
	if (fast->block || !pt_may_await_mapping(fast->input, fast->ip))
		return true;
	if (fast->batch->count)
		return false;
	fast->input->source.time_ns = max_u64(fast->input->source.time_ns, fast->time_ns);
	pt_await_mapping(fast->input, fast->ip);
	pt_fast_follow_space(fast);
	fast->block = pt_graph_find(fast->graph, fast->ip, fast->mode);
	return true;
}

int pt_fast_arrive(struct pt_fast *fast)
{
	struct departure *departure = &fast->departure;

	if (!find_block(fast))
		return STEP_FLUSH;
	/* Running on into another function is no branch, but it moves the stack as a conditional jump there would. */
	if (!departure->kind && fast->batch->moves)
		*departure = (struct departure){ departure->from, departure->function, BRANCH_CONDITIONAL,
						 .optional = true };
	if (departure->kind)
		report(fast, fast->ip, fast->block);
	departure->pending = false;
	return STEP_BUSY;
}

/* Reports that there is no block at `ip`, unless that was the last thing reported. */
static int lack_code(struct pt_fast *fast)
{
	enum goal goal = fast->goal;
	bool reported = fast->lacks_code;

	if (!fast->graph->reason) {
		pt_fast_fail(fast, "unknown instruction");
		return STEP_BUSY;
	}
	report_rest(fast);
	if (fast->batch->count && !reported)
		return STEP_FLUSH;
	pt_fast_stop(fast, PLACE_LOST);
	fast->lacks_code = true;
	/* The packet in hand may itself have the address at which to resume. */
	if (goal == GOAL_DISABLE)
		fast->place = PLACE_OFF;
	else if (goal != GOAL_NONE)
		pt_fast_begin(fast, fast->goal_ip);
	fast->interrupted = goal == GOAL_INTERRUPT;
	return reported ? STEP_BUSY
			: pt_note_missing_code(fast->input, fast->input->used, fast->graph->missing,
					       fast->graph->reason);
}

static void count_instructions(struct pt_fast *fast, unsigned count, uint64_t last)
{
	bool whole = count == fast->graph->blocks.items[fast->block].instructions;

	if (fast->batch->runs)
		fast->batch->runs[fast->batch->count++] =
			(struct code_run){ fast->ip, fast->time_ns, count, fast->block, whole };
	fast->instructions += count;
	fast->last_ran = last;
}

/* The packet in hand does not fit the code. A PSB is still a good place to start from. */
static void mismatch(struct pt_fast *fast)
{
	bool at_psb = fast->goal == GOAL_PSB;

	pt_fast_fail(fast, "trace stream does not match query");
	if (at_psb)
		pt_fast_begin(fast, fast->goal_ip);
}

static void run_part_of_block(struct pt_fast *fast)
{
	const uint8_t *sizes = pt_graph_sizes(fast->graph, fast->block, fast->ip);
	unsigned count = 0, all = fast->graph->blocks.items[fast->block].instructions;
	uint64_t ip = fast->ip;

	while (sizes && count < all && ip < fast->goal_ip)
		ip += sizes[count++];
	if (!count || ip != fast->goal_ip) {
		mismatch(fast);
		return;
	}
	count_instructions(fast, count, ip - sizes[count - 1]);
	fast->ip = ip;
	fast->block = 0;
	if (fast->goal == GOAL_DISABLE)
		pt_fast_stop(fast, PLACE_OFF);
}

static void reach_goal(struct pt_fast *fast)
{
	fast->interrupted = fast->goal == GOAL_INTERRUPT;
	if (!fast->interrupted) {
		fast->time_ns = fast->packets.time_ns;
		fast->block = fast->mode == fast->next_mode ? fast->block : 0;
		fast->mode = fast->next_mode;
	}
	fast->may_switch |= fast->goal == GOAL_PSB;
	fast->goal = GOAL_NONE;
}

static bool take_bit(struct pt_fast *fast)
{
	bool taken = fast->bits >> 63;

	fast->bits <<= 1;
	fast->time_ns = fast->packets.time_ns;
	return taken;
}

static void go_to_successor(struct pt_fast *fast, bool taken)
{
	const struct graph_block *block = &fast->graph->blocks.items[fast->block];
	uint64_t to = taken ? pt_block_target(block, fast->ip) : fast->ip + block->bytes;
	uint32_t next = pt_graph_next(fast->graph, fast->block, fast->ip, taken);

	go_to(fast, to);
	fast->block = next;
}

static void take_compressed_return(struct pt_fast *fast)
{
	uint64_t ip = pt_returns_pop(&fast->returns, fast->legs);

	if (!take_bit(fast)) {
		pt_fast_fail(fast, "bad compressed return");
	} else if (ip) {
		go_to(fast, ip);
	} else {
		/* The call was in code that we lacked, or before it. */
		pt_fast_stop(fast, PLACE_LOST);
		fast->lacks_code = true;
		fast->error = "a return's call was not decoded";
	}
}

/* Whether the code can get from `ip` to `goal` with no packet. */
static bool leads_to(struct pt_fast *fast, uint64_t ip, uint64_t goal)
{
	for (int i = 0; i < 1024 && ip != goal; i++) {
		uint32_t number = pt_graph_find(fast->graph, ip, fast->next_mode);
		const struct graph_block *block = &fast->graph->blocks.items[number];

		if (!number || goal - ip < block->bytes)
			return true;
		if (block->end != END_CALL && block->end != END_JUMP && block->end < END_PAGE_TABLE)
			return false;
		ip = pt_block_target(block, ip);
	}
	return ip == goal;
}

static void take_tip(struct pt_fast *fast, const struct graph_block *block)
{
	uint64_t abort_ip = fast->tip_may_precede_abort ? pt_fast_peek_abort(fast) : 0;

	if (block->end == END_INDIRECT_CALL)
		pt_returns_push(&fast->returns, fast->ip + block->bytes);
	else if (block->end == END_RETURN)
		pt_returns_pop(&fast->returns, fast->legs);
	fast->goal = GOAL_NONE;
	/* With the erratum BDM64, the TIP just before an abort may be wrong. */
	go_to_tip(fast, abort_ip && !leads_to(fast, fast->goal_ip, abort_ip) ? abort_ip : fast->goal_ip);
}

static bool disables(const struct pt_fast *fast, const struct graph_block *block)
{
	if (block->end == END_CALL || block->end == END_JUMP || block->end == END_NONE)
		return fast->goal_ip == pt_block_target(block, fast->ip);
	return block->end != END_PAGE_TABLE || !fast->goal_ip || fast->goal_ip == pt_block_target(block, fast->ip);
}

static void disable(struct pt_fast *fast, const struct graph_block *block)
{
	fast->time_ns = fast->packets.time_ns;
	fast->departure.optional = false;
	if (block->end == END_RETURN)
		pt_returns_pop(&fast->returns, fast->legs);
	if (block->kind && (block->end != END_CONDITIONAL || fast->goal_ip != fast->ip + block->bytes))
		report(fast, fast->goal_ip, 0);
	pt_fast_stop(fast, PLACE_OFF);
}

static void run_block(struct pt_fast *fast)
{
	const struct graph_block *block = &fast->graph->blocks.items[fast->block];
	uint64_t last = fast->ip + block->bytes - block->last_bytes;
	bool has_bit = fast->bits != NO_BITS;
	bool needs_tip = block->end == END_INDIRECT_CALL || block->end == END_INDIRECT_JUMP || block->end == END_FAR;

	if (needs_tip && fast->goal == GOAL_NONE) {
		fast->awaits_tip = true;
		return;
	}
	count_instructions(fast, block->instructions, last);
	fast->departure = (struct departure){ last, block->function, block->kind,
					      .optional = block->end == END_JUMP || block->end == END_CONDITIONAL ||
							  block->end == END_INDIRECT_JUMP };
	if (fast->goal == GOAL_DISABLE && disables(fast, block)) {
		disable(fast, block);
	} else if (block->end == END_CONDITIONAL && has_bit) {
		bool taken = take_bit(fast);

		if (!taken || !block->displacement)
			fast->departure.kind = BRANCH_UNKNOWN;
		go_to_successor(fast, taken);
	} else if (block->end == END_RETURN && has_bit) {
		take_compressed_return(fast);
	} else if ((needs_tip || block->end == END_RETURN) && fast->goal == GOAL_TIP) {
		take_tip(fast, block);
	} else if (needs_tip || block->end == END_RETURN || block->end == END_CONDITIONAL ||
		   ++fast->blocks_run > MAX_BLOCKS_PER_PACKET) {
		mismatch(fast);
	} else {
		/* A call to the next instruction only fetches its own address, and the CPU does not count it. */
		if (block->end == END_CALL && block->displacement)
			pt_returns_push(&fast->returns, fast->ip + block->bytes);
		go_to_successor(fast, block->end == END_CALL || block->end == END_JUMP);
	}
}

/*
 * Most blocks end with a conditional branch that has gone the same way before. A batch of runs needs nothing reported
 * there, so this takes as many as there are in a row. Returns whether there was one.
 */
static bool run_known_conditionals(struct pt_fast *fast)
{
	const struct graph_block *blocks = fast->graph->blocks.items, *block = &blocks[fast->block];
	struct flow_batch *batch = fast->batch;
	uint64_t origin = fast->ip - block->offset;
	size_t before = batch->count;

	while (fast->bits != NO_BITS && block->end == END_CONDITIONAL && block->next[fast->bits >> 63] &&
	       batch->count < batch->capacity) {
		batch->runs[batch->count++] = (struct code_run){ origin + block->offset, fast->time_ns,
								 block->instructions, fast->block, true };
		fast->block = block->next[take_bit(fast)];
		block = &blocks[fast->block];
	}
	fast->ip = origin + block->offset;
	return batch->count > before;
}

int pt_fast_approach_goal(struct pt_fast *fast)
{
	bool stops_at_ip = fast->goal >= GOAL_INTERRUPT;

	if (stops_at_ip && fast->ip == fast->goal_ip) {
		reach_goal(fast);
		return STEP_BUSY;
	}
	if (!find_block(fast))
		return STEP_FLUSH;
	if (!fast->block)
		return fast->graph->failed ? -ENOMEM : lack_code(fast);
	fast->lacks_code = false;
	report_beginning(fast);
	if (fast->batch->runs && pt_may_run_ahead(fast) && run_known_conditionals(fast))
		return STEP_BUSY;
	if ((stops_at_ip || fast->goal == GOAL_DISABLE) && fast->goal_ip > fast->ip &&
	    fast->goal_ip - fast->ip < fast->graph->blocks.items[fast->block].bytes)
		run_part_of_block(fast);
	else
		run_block(fast);
	return STEP_BUSY;
}

#endif
