#include "backend/decode/pt_sideband.h"

#include "backend/decode/input_state.h"

#include <inttypes.h>

#define TSC_BITS 56

/* TSC packets hold only the counter's low bits. The rest come from the reference, read at about the same time. */
uint64_t pt_time_of(const struct input *input, uint64_t tsc)
{
	uint64_t near = input->reference +
			(uint64_t)((int64_t)((tsc - input->reference) << (64 - TSC_BITS)) >> (64 - TSC_BITS));

	if (!input->info.conv.valid || !tsc)
		return NO_TIME;
	return time_conv_ns(&input->info.conv, input->reference >> (TSC_BITS - 1) ? near : tsc);
}

bool pt_may_await_mapping(const struct input *input, uint64_t ip)
{
	return capture_is_per_thread(input->timeline.capture) && (int64_t)ip > 0 &&
	       !space_find(tasks_space(&input->timeline.tasks, input->pid), ip);
}

void pt_await_mapping(struct input *input, uint64_t ip)
{
	struct item item;

	while (pt_may_await_mapping(input, ip) &&
	       timeline_next_until(&input->timeline, input->source.time_ns + 10 * NS_PER_MS, &item) > 0)
		input_set_thread(input, input->tid);
}

int pt_note_missing_code(struct input *input, size_t at, uint64_t ip, const char *reason)
{
	SCOPED_BUF(place);

	names_add_symbol(&input->names, ip, &place);
	if (place.size)
		place.data[place.size - 1] = ' ';
	buf_str(&place, "in ");
	names_add_dso(&input->names, ip, &place);
	place.size -= place.size > 0;
	return input_note(input, at, "missing code: the bytes at 0x%" PRIx64 " (%.700s) are lacking: %s", ip,
			  buf_text(&place), reason);
}
