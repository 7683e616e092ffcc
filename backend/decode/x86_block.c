#include "backend/decode/x86_block.h"

#ifdef WITH_LIBIPT

#include <Zydis/Zydis.h>
#include <intel-pt.h>

struct lone_instruction {
	const uint8_t *code;
	size_t size;
};

static int read_lone(uint8_t *bytes, size_t size, const struct pt_asid *asid, uint64_t ip, void *context)
{
	const struct lone_instruction *lone = context;

	(void)asid;
	if (ip >= lone->size)
		return -pte_nomap;
	size = min_u64(size, lone->size - ip);
	memcpy(bytes, lone->code + ip, size);
	return (int)size;
}

/*
 * Zydis refuses instructions that are newer than itself, but libipt can measure most of them from their encoding alone.
 * It answers only while it follows a trace, so it gets one that starts at the instruction. Returns 0 if it fails too.
 */
static unsigned length_by_libipt(const uint8_t *code, size_t size, enum x86_mode mode)
{
	uint8_t trace[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202" /* PSB */
			  "\x99\0\x3d\0\0\2\x23\6";                          /* MODE.Exec, FUP 0, PSBEND, TNT */
	struct pt_config config = { .size = sizeof(config), .begin = trace, .end = trace + sizeof(trace) };
	struct lone_instruction lone = { code, size };
	struct pt_insn instruction = { .iclass = ptic_error };
	struct pt_insn_decoder *decoder;
	struct pt_event event;
	int status;

	trace[17] = (uint8_t)mode;
	decoder = pt_insn_alloc_decoder(&config);
	if (!decoder)
		return 0;
	pt_image_set_callback(pt_insn_get_image(decoder), read_lone, &lone);
	status = pt_insn_sync_set(decoder, 0);
	while (status >= 0 && status & pts_event_pending)
		status = pt_insn_event(decoder, &event, sizeof(event));
	if (status >= 0)
		pt_insn_next(decoder, &instruction, sizeof(instruction));
	pt_insn_free_decoder(decoder);
	return instruction.iclass == ptic_other ? instruction.size : 0;
}

struct ending {
	uint8_t end, kind;
};

static struct ending ending_of_one_byte(const ZydisDecodedInstruction *instruction)
{
	static const struct ending by_modrm[8] = {
		[2] = { END_INDIRECT_CALL, BRANCH_INDIRECT_CALL },
		[3] = { END_FAR, BRANCH_INDIRECT_CALL },
		[4] = { END_INDIRECT_JUMP, BRANCH_INDIRECT_JUMP },
		[5] = { END_FAR, BRANCH_INDIRECT_JUMP },
	};
	static const struct ending by_opcode[256] = {
		[0x70 ... 0x7f] = { END_CONDITIONAL, BRANCH_CONDITIONAL },
		[0xe0 ... 0xe3] = { END_CONDITIONAL, BRANCH_CONDITIONAL },
		[0xe8] = { END_CALL, BRANCH_CALL },
		[0xe9] = { END_JUMP, BRANCH_JUMP },
		[0xeb] = { END_JUMP, BRANCH_JUMP },
		[0xc2 ... 0xc3] = { END_RETURN, BRANCH_RETURN },
		[0x9a] = { END_FAR, BRANCH_CALL },
		[0xea] = { END_FAR, BRANCH_JUMP },
		[0xca ... 0xcb] = { END_FAR, BRANCH_RETURN },
		[0xcc ... 0xcd] = { END_FAR, BRANCH_INTERRUPT },
		[0xf1] = { END_FAR, BRANCH_INTERRUPT },
		[0xcf] = { END_FAR, BRANCH_INTERRUPT_RETURN },
	};
	struct ending ending =
		instruction->opcode == 0xff ? by_modrm[instruction->raw.modrm.reg] : by_opcode[instruction->opcode];

	return ending.kind ? ending : (struct ending){ END_NONE, BRANCH_UNKNOWN };
}

static struct ending ending_of(const ZydisDecodedInstruction *instruction)
{
	bool legacy = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;

	if (legacy && instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
		return ending_of_one_byte(instruction);
	if (!legacy || instruction->opcode_map != ZYDIS_OPCODE_MAP_0F)
		return (struct ending){ END_NONE, BRANCH_UNKNOWN };
	if (instruction->opcode >> 4 == 8)
		return (struct ending){ END_CONDITIONAL, BRANCH_CONDITIONAL };
	if (instruction->opcode == 0x22 && instruction->raw.modrm.reg == 3)
		return (struct ending){ END_PAGE_TABLE, BRANCH_UNKNOWN };
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return (struct ending){ END_FAR, BRANCH_SYSCALL };
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return (struct ending){ END_FAR, BRANCH_SYSRET };
	case ZYDIS_MNEMONIC_UIRET:
		return (struct ending){ END_FAR, BRANCH_INTERRUPT_RETURN };
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return (struct ending){ END_FAR, BRANCH_INDIRECT_JUMP };
	default:
		return (struct ending){ END_NONE, BRANCH_UNKNOWN };
	}
}

struct x86_block x86_block_at(const uint8_t *code, size_t size, enum x86_mode mode, unsigned most)
{
	static const struct {
		ZydisMachineMode machine;
		ZydisStackWidth stack;
	} modes[] = {
		[X86_16_BIT] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16 },
		[X86_32_BIT] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32 },
		[X86_64_BIT] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	};
	struct x86_block block = { .end = END_NONE };
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, modes[mode].machine, modes[mode].stack);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	while (block.end == END_NONE && block.instructions < most && block.bytes < size &&
	       block.bytes <= UINT8_MAX - X86_MAX_INSTRUCTION_BYTES) {
		const uint8_t *at = code + block.bytes;
		ZydisDecodedInstruction instruction;
		unsigned length;

		if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, at, size - block.bytes, &instruction))) {
			struct ending ending = ending_of(&instruction);

			length = instruction.length;
			block.end = ending.end;
			block.kind = ending.kind;
			if (ending.end == END_CONDITIONAL || ending.end == END_CALL || ending.end == END_JUMP)
				block.displacement = (int32_t)instruction.raw.imm[0].value.s;
		} else if (!(length = length_by_libipt(at, size - block.bytes, mode))) {
			break;
		}
		block.instructions++;
		block.bytes += length;
		block.last_bytes = length;
	}
	return block;
}

#endif
