#include "backend/decode/bts.h"

#include "backend/decode/input_state.h"

#define FLAG_PREDICTED 0x10

int bts_next_branch(struct input *input, struct branch *branch)
{
	const uint8_t *entry;
	int error;

	if (input_left(input) < tracer_bts.entry_bytes)
		return input_more(input);
	entry = input_bytes(input);
	input->used += tracer_bts.entry_bytes;
	*branch = (struct branch){ .from = load_u64(entry), .to = load_u64(entry + 8) };
	/* Most models never set the flag, so its absence says nothing. */
	if (load_u64(entry + 16) & FLAG_PREDICTED)
		branch->prediction = PREDICTION_RIGHT;
	error = input_catch_up(input, NO_TIME);
	if (error)
		return error;
	return branch->from || branch->to ? STEP_ROW : STEP_BUSY;
}
