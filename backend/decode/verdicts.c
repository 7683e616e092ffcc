#include "backend/decode/verdicts.h"

#include "backend/decode/input_state.h"

void verdict_keep(struct verdicts *verdicts, const struct input *input, uint64_t address, bool verdict)
{
	uint64_t tag = verdict_tag(&input->names, address);
	struct location location;

	if (!symbols_lookup(input->names.symbols, &input->timeline.tasks, input->pid, address, &location) &&
	    !location.provisional)
		verdicts->slots[tag >> (64 - VERDICT_BITS)] = tag | verdict;
}
