#include "backend/decode/decoders.h"

#include "backend/decode/bts.h"
#include "backend/decode/input_state.h"
#include "backend/decode/pt_flow.h"
#include "backend/decode/spe.h"

static const struct decoder decoders[] = {
	{ &tracer_pt, pt_next_branch, pt_next_instruction, .next_batch = pt_next_batch, .run_sizes = pt_run_sizes,
	  .stretch_time = pt_stretch_time, .knows_calls = true, .spans_pieces = true },
	{ &tracer_bts, .next_branch = bts_next_branch },
	{ &tracer_spe, .next_operation = spe_next_operation },
	{ 0 },
};

const struct decoder *decoder_of(const struct tracer *tracer)
{
	const struct decoder *decoder = decoders;

	while (decoder->tracer && decoder->tracer != tracer)
		decoder++;
	return decoder;
}

int input_next_branch(struct input *input, struct branch *branch)
{
	int step;

	if (!input->decoder)
		return input_more(input);
	step = input->decoder->next_branch ? input->decoder->next_branch(input, branch) : STEP_END;
	if (step == STEP_ROW) {
		input->row_addresses[0] = branch->from;
		input->row_addresses[1] = branch->to;
	}
	return step;
}

int input_next_instruction(struct input *input, uint64_t *ip)
{
	int step;

	if (!input->decoder)
		return input_more(input);
	step = input->decoder->next_instruction ? input->decoder->next_instruction(input, ip) : STEP_END;
	if (step == STEP_ROW)
		input->row_addresses[0] = *ip;
	return step;
}

int input_next_operation(struct input *input, struct operation *operation)
{
	if (!input->decoder)
		return input_more(input);
	return input->decoder->next_operation ? input->decoder->next_operation(input, operation) : STEP_END;
}

int input_next_batch(struct input *input, struct flow_batch *batch)
{
	batch->count = 0;
	if (!input->decoder)
		return input_more(input);
	return input->decoder->next_batch ? input->decoder->next_batch(input, batch) : STEP_END;
}

const uint8_t *input_run_sizes(struct input *input, const struct code_run *run)
{
	return input->decoder->run_sizes(input, run);
}
