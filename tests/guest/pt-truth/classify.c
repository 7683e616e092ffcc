/* Tells the control flow of an x86-64 instruction. It shares no code with the decoders that it helps to judge. */
#include <string.h>

#include "path.h"

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum flow group5_flow(uint8_t modrm)
{
	switch (modrm >> 3 & 7) {
	case 2:
		return FLOW_INDIRECT_CALL;
	case 4:
		return FLOW_INDIRECT_JUMP;
	default:
		return FLOW_NONE;
	}
}

static struct instruction classify_opcode(uint8_t first, uint8_t second)
{
	if ((first & 0xf0) == 0x70 || (first & 0xfc) == 0xe0)
		return (struct instruction){ FLOW_CONDITIONAL, 2 };
	switch (first) {
	case 0x0f:
		if ((second & 0xf0) == 0x80)
			return (struct instruction){ FLOW_CONDITIONAL, 6 };
		return (struct instruction){ .flow = second == 0x05 ? FLOW_SYSCALL : FLOW_NONE };
	case 0xc2:
	case 0xc3:
		return (struct instruction){ .flow = FLOW_RETURN };
	case 0xcc:
		return (struct instruction){ .flow = FLOW_MARKER };
	case 0xe8:
		return (struct instruction){ FLOW_CALL, 5 };
	case 0xe9:
	case 0xeb:
		return (struct instruction){ .flow = FLOW_JUMP };
	case 0xff:
		return (struct instruction){ .flow = group5_flow(second) };
	default:
		return (struct instruction){ .flow = FLOW_NONE };
	}
}

struct instruction instruction_classify(const uint8_t code[MAX_INSTRUCTION])
{
	struct instruction instruction;
	size_t prefixes = 0;

	while (prefixes < MAX_INSTRUCTION - 2 && is_prefix(code[prefixes]))
		prefixes++;
	instruction = classify_opcode(code[prefixes], code[prefixes + 1]);
	instruction.length += prefixes;
	return instruction;
}

bool step_is_taken_branch(const struct step *step)
{
	enum flow flow = step->instruction.flow;

	if (flow == FLOW_CONDITIONAL)
		return step->next_ip != step->ip + step->instruction.length;
	return flow != FLOW_NONE && flow != FLOW_SYSCALL && flow != FLOW_MARKER;
}
