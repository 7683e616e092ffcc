#include "backend/decode/pt_libipt.h"

#ifdef WITH_LIBIPT

#include "backend/decode/function_numbers.h"
#include "backend/decode/pt_walk.h"

struct pt_libipt {
	struct pt_walk walk;
	struct opcode last;   /* the last instruction; only the next move shows its target */
	struct branch queued; /* a second branch, when one move yields two */
	bool aborted;         /* a transaction aborted, so the next asynchronous branch goes to its handler */
	bool running, began;  /* a block has come since the trace last began; that block was the last move */
	/* The rest is for moves. */
	struct pt_block block; /* what has not been counted of the last one */
	uint32_t instructions; /* counted since the last transfer */
	uint32_t function;     /* where that led */
	struct function_numbers functions;
};

void pt_libipt_free(struct pt_libipt *flow)
{
	if (!flow)
		return;
	pt_walk_fini(&flow->walk);
	function_numbers_fini(&flow->functions);
	free(flow);
}

struct pt_libipt *pt_libipt_new(struct input *input, bool by_instruction)
{
	struct pt_libipt *flow = calloc(1, sizeof(*flow));

	if (flow && !pt_walk_init(&flow->walk, input, by_instruction))
		return flow;
	pt_libipt_free(flow);
	return NULL;
}

int pt_libipt_runs(struct pt_libipt *flow, struct flow_batch *batch)
{
	struct pt_move move;
	int step = pt_walk_next(&flow->walk, &move);

	if (step != STEP_ROW)
		return step;
	if (move.is_event)
		return STEP_BUSY;
	batch->runs[batch->count++] =
		(struct code_run){ move.block.ip, flow->walk.input->source.time_ns, .instructions = 1 };
	return STEP_ROW;
}

/* Execution has reached `to`. If that is 0, it has left the traced code. */
static int arrive(struct pt_libipt *flow, uint64_t to, struct branch *branch)
{
	struct opcode last = flow->last;

	flow->last.kind = BRANCH_UNKNOWN;
	if (last.kind == BRANCH_UNKNOWN || (last.kind == BRANCH_CONDITIONAL && to == last.ip + last.size))
		return STEP_BUSY;
	*branch = (struct branch){ .from = last.ip, .to = to, .kind = last.kind };
	return STEP_ROW;
}

static int interrupt(struct pt_libipt *flow, uint64_t from, uint64_t to, struct branch *branch)
{
	flow->queued =
		(struct branch){ .from = from, .to = to, .kind = flow->aborted ? BRANCH_ABORT : BRANCH_INTERRUPT };
	flow->aborted = false;
	return arrive(flow, from, branch);
}

static int follow_event(struct pt_libipt *flow, const struct pt_event *event, struct branch *branch)
{
	const __typeof__(event->variant) *is = &event->variant;
	bool has_ip = !event->ip_suppressed;

	switch (event->type) {
	case ptev_disabled:
		return arrive(flow, has_ip ? is->disabled.ip : 0, branch);
	case ptev_async_disabled:
		return interrupt(flow, is->async_disabled.at, has_ip ? is->async_disabled.ip : 0, branch);
	case ptev_async_branch:
		return interrupt(flow, is->async_branch.from, has_ip ? is->async_branch.to : 0, branch);
	case ptev_tsx:
		flow->aborted = is->tsx.aborted;
		return STEP_BUSY;
	case ptev_enabled:
		flow->running = false;
		flow->last.kind = BRANCH_UNKNOWN;
		return STEP_BUSY;
	default:
		return STEP_BUSY;
	}
}

int pt_libipt_branch(struct pt_libipt *flow, struct branch *branch)
{
	struct pt_move move;
	int step;

	if (flow->queued.kind) {
		*branch = flow->queued;
		flow->queued.kind = BRANCH_UNKNOWN;
		return STEP_ROW;
	}
	step = pt_walk_next(&flow->walk, &move);
	if (step == STEP_NOTE) {
		flow->last.kind = BRANCH_UNKNOWN;
		flow->running = false;
	}
	if (step != STEP_ROW)
		return step;
	if (move.is_event)
		return follow_event(flow, &move.event, branch);
	step = arrive(flow, move.block.ip, branch);
	flow->began = !flow->running;
	flow->running = true;
	flow->block = move.block;
	if (move.block.ninsn)
		flow->last = *code_image_opcode(&flow->walk.code, move.block.isid, move.block.end_ip,
						move.block.mode == ptem_64bit);
	return step;
}

static int add_move(struct pt_libipt *flow, struct flow_batch *batch, const struct branch *branch)
{
	struct input *input = flow->walk.input;
	struct function_range from = { 0 }, to = { 0 };

	if ((branch->from && function_number(&flow->functions, input, branch->from, &from)) ||
	    (branch->to && function_number(&flow->functions, input, branch->to, &to)))
		return -ENOMEM;
	flow->function = to.number;
	if ((branch->kind == BRANCH_JUMP || branch->kind == BRANCH_CONDITIONAL ||
	     branch->kind == BRANCH_INDIRECT_JUMP) &&
	    from.number == to.number)
		return STEP_BUSY;
	if (!batch_add(batch,
		       &(struct transfer){ branch->from, branch->to, input->source.time_ns, flow->instructions,
					   from.number, to.number, branch->kind, to.named && branch->to == to.start }))
		return -ENOMEM;
	flow->instructions = 0;
	return STEP_ROW;
}

/* Counts the last block's instructions: all at once, or one at a time if it runs on into another function. */
static int count_block(struct pt_libipt *flow, struct flow_batch *batch)
{
	struct pt_block *block = &flow->block;
	struct function_range first, last;
	unsigned count;

	if (function_number(&flow->functions, flow->walk.input, block->ip, &first) ||
	    function_number(&flow->functions, flow->walk.input, block->end_ip, &last))
		return -ENOMEM;
	if (first.number != flow->function)
		return add_move(flow, batch,
				&(struct branch){ .from = block->ip - 1, .to = block->ip, .kind = BRANCH_CONDITIONAL });
	count = first.number == last.number ? block->ninsn : 1;
	flow->instructions += count;
	block->ninsn -= (uint16_t)count;
	if (block->ninsn)
		block->ip += code_image_instruction_bytes(&flow->walk.code, block);
	return STEP_BUSY;
}

int pt_libipt_moves(struct pt_libipt *flow, struct flow_batch *batch)
{
	struct branch branch;
	int step = STEP_BUSY;

	while (flow->block.ninsn && step == STEP_BUSY)
		step = count_block(flow, batch);
	if (step != STEP_BUSY)
		return step;
	flow->began = false;
	step = pt_libipt_branch(flow, &branch);
	if (flow->began)
		return add_move(flow, batch, &(struct branch){ .to = flow->block.ip });
	return step == STEP_ROW ? add_move(flow, batch, &branch) : step;
}

#endif
