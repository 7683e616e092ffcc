#include "backend/decode/pt_legs.h"

#ifdef WITH_LIBIPT

#include "backend/decode/cold_parts.h"
#include "backend/decode/input_state.h"

/* The start of a C++ compiler's run takes about 2 MB. */
#define MAX_BYTES (48 * MIB)
#define SIGNPOSTS (1 << LEG_BITS)

/* A leg in the making. */
struct plan {
	struct pt_legs *legs;
	struct flow_batch *batch;
	uint64_t ip;
	unsigned way;
	uint32_t block; /* at `ip` */
	const struct callee *callee;
	struct signpost post;
	struct leg leg;
};

/* Returns the index of the copy, or 0 without memory. */
static uint32_t add_words(struct pt_legs *legs, const void *item, size_t size)
{
	size_t count = round_up(size, sizeof(uint64_t)) / sizeof(uint64_t);
	size_t index = legs->words.count ?: sizeof(struct station) / sizeof(uint64_t);

	if (!vec_reserve(&legs->words, index - legs->words.count + count)) {
		legs->graph->failed = true;
		return 0;
	}
	if (!legs->words.count)
		memset(legs->words.items, 0, sizeof(struct station));
	memcpy(legs->words.items + index, item, size);
	legs->words.count = index + count;
	return (uint32_t)index;
}

uint32_t pt_legs_station_of(struct pt_legs *legs, struct flow_batch *batch, uint32_t number, uint64_t ip)
{
	const struct graph_block *block = &legs->graph->blocks.items[number];
	const struct transfer arrival = { .to = ip, .function = block->function, .to_entry = block->is_entry };
	struct move move;
	bool ok = vec_reach(&legs->station_of, number);

	if (ok && !legs->station_of.items[number] && (ok = batch_make_move(batch, &arrival, &move)))
		legs->station_of.items[number] =
			add_words(legs,
				  &(struct station){ move.callee, block->offset, block->function, number,
						     .enters = move.enters, .may_be_cold = !move.callee->symbol },
				  sizeof(struct station));
	legs->graph->failed |= !ok;
	return ok ? legs->station_of.items[number] : 0;
}

uint32_t pt_legs_station(struct pt_legs *legs, struct flow_batch *batch, uint64_t ip, enum x86_mode mode)
{
	uint64_t tag = ip ^ pt_graph_salt(legs->graph->input->names.space_key, mode);
	struct recent_station *recent = pt_legs_recent(legs, tag);

	if (recent->tag != tag || !recent->station) {
		uint32_t block = pt_graph_find(legs->graph, ip, mode);

		*recent = (struct recent_station){ tag, block ? pt_legs_station_of(legs, batch, block, ip) : 0 };
	}
	return recent->station;
}

/* The station at a successor of the plan's block, or 0 if that may lie elsewhere in another process. */
static uint32_t near_station(struct plan *plan, bool taken, uint64_t ip)
{
	uint32_t next = pt_graph_next(plan->legs->graph, plan->block, plan->ip, taken);

	return plan->legs->graph->blocks.items[plan->block].next[taken]
		       ? pt_legs_station_of(plan->legs, plan->batch, next, ip)
		       : 0;
}

static bool take_bit(struct plan *plan)
{
	plan->post.bits++;
	return (plan->way >> (LEG_BITS - plan->post.bits) & 1) != 0;
}

static void note_call(struct plan *plan, const struct graph_block *block)
{
	plan->leg.depth = 1;
	plan->leg.back = near_station(plan, false, plan->ip + block->bytes);
}

/* The block ends with a branch whose target is not in the code. */
static void end_indirectly(struct plan *plan, const struct graph_block *block)
{
	plan->leg.moves = plan->leg.accepts_tip = true;
	if (block->end == END_RETURN) {
		plan->leg.kind = MOVE_RETURN;
		plan->leg.depth = -1;
		plan->post.next = take_bit(plan) ? STATION_OF_CALLER : 0;
	} else if (block->end == END_INDIRECT_CALL) {
		plan->leg.kind = MOVE_CALL;
		note_call(plan, block);
	} else {
		plan->leg.kind = MOVE_INDIRECT_JUMP;
		plan->leg.function = block->function;
		plan->leg.may_go_cold = cold_part_may_belong_to(plan->callee);
	}
	plan->ip += block->bytes - block->last_bytes;
}

enum progress { PLAN_GOES_ON, PLAN_DONE, PLAN_FAILED };

static enum progress follow_directly(struct plan *plan, const struct graph_block *block)
{
	struct pt_graph *graph = plan->legs->graph;
	bool taken = block->end == END_CONDITIONAL ? take_bit(plan) && block->displacement
						   : block->end == END_CALL || block->end == END_JUMP;
	uint64_t from = plan->ip + block->bytes - block->last_bytes;
	uint64_t to = taken ? pt_block_target(block, plan->ip) : plan->ip + block->bytes;
	uint32_t number = pt_graph_next(graph, plan->block, plan->ip, taken);
	const struct graph_block *next = &graph->blocks.items[number];

	if (!number)
		return PLAN_FAILED;
	plan->leg.moves = block->end == END_CALL || next->function != block->function;
	if (plan->leg.moves) {
		const struct transfer transfer = { .from = from,
						   .to = to,
						   .from_function = block->function,
						   .function = next->function,
						   .kind = taken ? block->kind : BRANCH_CONDITIONAL,
						   .to_entry = next->is_entry };
		struct move move = { 0 };

		graph->failed |= !batch_make_move(plan->batch, &transfer, &move);
		plan->leg.kind = move.kind;
	}
	/* The CPU does not count a call to the next instruction. */
	if (block->end == END_CALL && block->displacement)
		note_call(plan, block);
	if (plan->leg.kind == MOVE_CALL)
		plan->leg.site = (int32_t)(from - to);

	bool ends = plan->leg.moves || !graph->blocks.items[plan->block].next[taken];

	if (ends)
		plan->post.next = near_station(plan, taken, to);
	plan->ip = to;
	plan->block = number;
	return ends ? PLAN_DONE : PLAN_GOES_ON;
}

static enum progress add_block(struct plan *plan)
{
	/* A copy, since looking up the next block may move them all. */
	const struct graph_block block = plan->legs->graph->blocks.items[plan->block];
	bool needs_bit = block.end == END_CONDITIONAL || block.end == END_RETURN;

	if (block.end == END_FAR || (needs_bit && plan->post.bits == LEG_BITS) ||
	    plan->leg.instructions + block.instructions > UINT8_MAX) {
		plan->post.next = pt_legs_station_of(plan->legs, plan->batch, plan->block, plan->ip);
		return plan->leg.instructions ? PLAN_DONE : PLAN_FAILED;
	}
	plan->leg.instructions += block.instructions;
	if (block.end != END_RETURN && block.end != END_INDIRECT_CALL && block.end != END_INDIRECT_JUMP)
		return follow_directly(plan, &block);
	end_indirectly(plan, &block);
	return PLAN_DONE;
}

bool pt_legs_plan(struct pt_legs *legs, struct flow_batch *batch, uint32_t station, uint64_t ip, unsigned way)
{
	const struct station *start = station_at(legs->words.items, station);
	struct plan plan = { legs, batch, ip, way, .block = start->block, .callee = start->callee };
	enum progress progress = PLAN_GOES_ON;

	while (progress == PLAN_GOES_ON)
		progress = add_block(&plan);
	plan.leg.distance = (int32_t)(plan.ip - ip);
	if (progress == PLAN_FAILED || (plan.leg.depth > 0 && !plan.leg.back) ||
	    ip + (uint64_t)plan.leg.distance != plan.ip)
		return false;
	plan.post.leg = add_words(legs, &plan.leg, sizeof(plan.leg));

	/* The bits that it does not take may have any value. */
	size_t count = SIGNPOSTS >> plan.post.bits, first = way & -count;

	for (size_t i = first; i < first + count && !legs->graph->failed; i++)
		station_at(legs->words.items, station)->posts[i] = plan.post;
	return !legs->graph->failed;
}

enum move_kind pt_legs_jump_kind(struct pt_legs *legs, uint32_t from, uint32_t to, uint64_t ip)
{
	struct station *target = station_at(legs->words.items, to);

	target->may_be_cold = target->has_frame = target->has_frame || cold_part_has_frame(legs->graph->input, ip);
	return target->has_frame && cold_part_may_be(station_at(legs->words.items, from)->callee, target->callee)
		       ? MOVE_CONDITIONAL_JUMP
		       : MOVE_INDIRECT_JUMP;
}

bool pt_legs_are_full(const struct pt_legs *legs)
{
	return legs->words.count >= MAX_BYTES / sizeof(uint64_t);
}

void pt_legs_forget(struct pt_legs *legs)
{
	if (legs->words.count)
		memset(legs->recent, 0, sizeof(legs->recent));
	vec_fini(&legs->words);
	vec_fini(&legs->station_of);
}

#endif
