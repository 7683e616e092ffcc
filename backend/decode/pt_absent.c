/* What stands for the PT decoders in a build without libipt. */
#include "backend/decode/input_state.h"
#include "backend/decode/pt_flow.h"
#include "backend/decode/pt_packets.h"

#ifndef WITH_LIBIPT

static int say_what_lacks(struct input *input)
{
	if (input->ended)
		return STEP_END;
	input->ended = true;
	buf_str(&input->source.note, "# this tracefs was built without libipt and Zydis, so it cannot decode Intel PT; "
				     "perf can, from perf.data\n");
	return STEP_NOTE;
}

int pt_next_branch(struct input *input, struct branch *branch)
{
	(void)branch;
	return say_what_lacks(input);
}

int pt_next_instruction(struct input *input, uint64_t *ip)
{
	(void)ip;
	return say_what_lacks(input);
}

int pt_next_batch(struct input *input, struct flow_batch *batch)
{
	(void)batch;
	return say_what_lacks(input);
}

const uint8_t *pt_run_sizes(struct input *input, const struct code_run *run)
{
	(void)input;
	(void)run;
	return NULL;
}

uint64_t pt_stretch_time(const struct input *input, size_t at)
{
	(void)input;
	(void)at;
	return NO_TIME;
}

int pt_packets_next(struct pt_packets *packets, struct input *input)
{
	(void)packets;
	return say_what_lacks(input);
}

void pt_packets_fini(struct pt_packets *packets)
{
	(void)packets;
}

#endif
