#include "backend/decode/pt_sync.h"

#include "backend/decode/input_state.h"

size_t pt_find_psb(const uint8_t *bytes, size_t size, size_t from)
{
	const uint8_t *found = from < size ? tracer_pt.find_sync(bytes + from, size - from) : NULL;

	return found ? (size_t)(found - bytes) : size;
}

int pt_skip_to_psb(struct input *input)
{
	size_t left = input_left(input), at = left ? pt_find_psb(input_bytes(input), left, 0) : 0;

	if (input->info.words && input->info.tracer != &tracer_pt)
		return STEP_END;
	if (at < left) {
		input->used += at;
		return STEP_ROW;
	}
	input->used += left - min_u64(left, PSB_BYTES - 1);
	return input_more(input);
}
