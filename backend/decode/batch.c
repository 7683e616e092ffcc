#include "backend/decode/batch.h"

#include "backend/decode/cold_parts.h"

#define DIRECT_CALL_BYTES 5

/* The answer is valid until the next call. NULL without memory. */
static const struct known_function *function_at(struct flow_batch *batch, uint32_t number, uint64_t address)
{
	struct known_function *function;
	struct location location;

	if (!vec_reach(&batch->functions, number))
		return NULL;
	function = &batch->functions.items[number];
	if (function->callee || !number)
		return function;
	if (input_locate(batch->input, address, &location) < 0)
		return NULL;
	*function = (struct known_function){ callees_find(batch->callees, &location), location.cold || location.owner };
	return function->callee ? function : NULL;
}

static enum move_kind move_kind_of(const struct transfer *transfer)
{
	static const uint8_t kinds[] = {
		[BRANCH_UNKNOWN] = MOVE_RESUME,
		[BRANCH_CONDITIONAL] = MOVE_CONDITIONAL_JUMP,
		[BRANCH_JUMP] = MOVE_JUMP,
		[BRANCH_INDIRECT_JUMP] = MOVE_INDIRECT_JUMP,
		[BRANCH_CALL] = MOVE_CALL,
		[BRANCH_INDIRECT_CALL] = MOVE_CALL,
		[BRANCH_RETURN] = MOVE_RETURN,
		[BRANCH_SYSCALL] = MOVE_CALL,
		[BRANCH_SYSRET] = MOVE_RETURN,
		[BRANCH_INTERRUPT] = MOVE_CALL,
		[BRANCH_INTERRUPT_RETURN] = MOVE_RETURN,
		[BRANCH_ABORT] = MOVE_INDIRECT_JUMP,
	};
	enum move_kind kind = kinds[transfer->kind];

	if (!transfer->to)
		return kind == MOVE_RETURN ? kind : MOVE_NONE;
	/* A call to the next instruction only fetches its own address. */
	if (transfer->to == transfer->from + DIRECT_CALL_BYTES && transfer->kind == BRANCH_CALL && !transfer->to_entry)
		return MOVE_NONE;
	return kind == MOVE_INDIRECT_JUMP && transfer->function == transfer->from_function ? MOVE_NONE : kind;
}

bool batch_make_move(struct flow_batch *batch, const struct transfer *transfer, struct move *move)
{
	const struct known_function *function = function_at(batch, transfer->function, transfer->to);
	enum move_kind kind = move_kind_of(transfer);

	if (!function)
		return false;
	*move = (struct move){ .callee = function->callee,
			       .address = kind == MOVE_CALL ? transfer->from : transfer->to,
			       .time_ns = transfer->time_ns,
			       .instructions = transfer->instructions,
			       .kind = kind,
			       .enters = transfer->to_entry && !function->is_part };
	if ((kind != MOVE_JUMP && kind != MOVE_INDIRECT_JUMP) || !move->callee || move->callee->symbol)
		return true;
	function = function_at(batch, transfer->from_function, transfer->from);
	if (function && cold_part_may_be(function->callee, move->callee) &&
	    cold_part_has_frame(batch->input, transfer->to))
		move->kind = MOVE_CONDITIONAL_JUMP;
	return function;
}

bool batch_start_at(struct flow_batch *batch, uint64_t address, uint32_t function)
{
	return batch->count ||
	       batch_make_move(batch, &(struct transfer){ .to = address, .function = function }, &batch->start);
}

bool batch_add(struct flow_batch *batch, const struct transfer *transfer)
{
	if (batch->transfers)
		batch->transfers[batch->count] = *transfer;
	else if (!batch_start_at(batch, transfer->from, transfer->from_function) ||
		 !batch_make_move(batch, transfer, &batch->moves[batch->count]))
		return false;
	batch->count++;
	return true;
}

void batch_fini(struct flow_batch *batch)
{
	vec_fini(&batch->functions);
}
