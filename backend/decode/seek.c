#include "backend/decode/decoders.h"
#include "backend/decode/input_state.h"

/* Enough for any mark that begins a stretch, with the packets that give its time. */
#define HEAD_BYTES 256
/* Bytes that go on for this long without a new stretch are left to the decoder, which holds less of them. */
#define MAX_HIDDEN_BYTES (16 * MIB)
/* How far into a trace input_first_time looks. */
#define FIRST_TIME_STEPS 256

/* Finds the first stretch at or after `*at` whose head has arrived. If there is none, `*at` is where to go on later. */
static bool find_stretch(const struct input *input, size_t *at)
{
	const uint8_t *bytes = (const uint8_t *)input->bytes.data;
	size_t size = input->bytes.size, sure = input->closed ? size : size - min_u64(size, HEAD_BYTES);
	const uint8_t *found = *at < sure ? input->info.tracer->find_sync(bytes + *at, size - *at) : NULL;
	bool is_whole = found && found < bytes + sure;

	*at = is_whole ? (size_t)(found - bytes) : max_u64(*at, sure);
	return is_whole;
}

static size_t index_of(const struct input *input, uint64_t offset)
{
	return max_u64(offset - min_u64(offset, input->offset), input->used);
}

/* Returns whether all the stretches so far begin too early. */
static bool pass_early_stretches(struct input *input)
{
	struct seek *seek = &input->seek;
	size_t at = index_of(input, seek->scanned);

	for (; find_stretch(input, &at); at += sizeof(uint64_t)) {
		uint64_t time_ns = input->decoder->stretch_time(input, at);

		if (time_ns == NO_TIME || time_ns >= input->timeline.selection.skip_ns)
			return false;
		/* The one before is kept too: its estimated times may run past this one's start. */
		input->used = index_of(input, seek->early);
		seek->early = input->offset + at;
	}
	seek->scanned = input->offset + at;
	return true;
}

void seek_uncover(struct input *input)
{
	input->used -= input->seek.hidden;
	input->seek.hidden = 0;
}

int seek_advance(struct input *input, int step)
{
	struct seek *seek = &input->seek;

	if (!input->decoder)
		return step;
	seek->active = input->decoder->stretch_time && step != -EAGAIN && pass_early_stretches(input) &&
		       input_left(input) < MAX_HIDDEN_BYTES;
	/* Nothing tells when the bytes before a break, or the newest of a live trace, end. So they are decoded. */
	if (seek->active && !input->closed) {
		seek->hidden = input_left(input);
		input->used = input->bytes.size;
	}
	return step == -EAGAIN ? STEP_BUSY : step;
}

int input_first_time(struct input *input, uint64_t *time_ns)
{
	struct operation operation;
	int step = STEP_BUSY;

	*time_ns = NO_TIME;
	for (int i = 0; i < FIRST_TIME_STEPS && step > 0 && *time_ns == NO_TIME; i++) {
		size_t at = input->used;

		if (input->decoder && input->decoder->next_operation) {
			step = input_next_operation(input, &operation);
			*time_ns = input->source.time_ns;
		} else if (input->decoder && input->decoder->stretch_time && find_stretch(input, &at)) {
			*time_ns = input->decoder->stretch_time(input, at);
			break;
		} else {
			input->used = at;
			step = input_more(input);
		}
	}
	return step < 0 ? step : 0;
}
