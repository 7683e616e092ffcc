#include "backend/decode/cold_parts.h"

#include "backend/decode/input_state.h"
#include "backend/symbols/frames.h"

#include <dwarf.h>

/* The stack pointers' numbers in DWARF. */
#define RSP 7
#define ESP 4

bool cold_part_may_belong_to(const struct callee *function)
{
	return function && function->symbol && function->dso && !function->unwinds;
}

bool cold_part_may_be(const struct callee *function, const struct callee *part)
{
	return cold_part_may_belong_to(function) && !part->symbol && !strcmp(function->dso, part->dso ?: "");
}

/* The rule says where the caller's stack is, as a register and an offset. A PLT's is an expression instead. */
static bool shows_frame(Dwarf_Frame *frame)
{
	Dwarf_Op *rule;
	size_t count;

	if (dwarf_frame_cfa(frame, &rule, &count) || count != 1 || rule->atom != DW_OP_bregx)
		return false;
	return !(rule->number == RSP && rule->number2 == sizeof(uint64_t)) &&
	       !(rule->number == ESP && rule->number2 == sizeof(uint32_t));
}

bool cold_part_has_frame(struct input *input, uint64_t address)
{
	Dwarf_Frame *frame = symbols_frame(input->names.symbols, &input->timeline.tasks, input->pid, address);
	bool has_frame = frame && shows_frame(frame);

	free(frame);
	return has_frame;
}
