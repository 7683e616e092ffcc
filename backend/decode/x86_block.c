#include "backend/decode/x86_block.h"

#ifdef WITH_LIBIPT

#include <Zydis/Zydis.h>
#include <intel-pt.h>
#include <stdatomic.h>

#define MAX_HEAD_BYTES 5
#define SHAPE_BITS 13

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

/* An instruction. Its *head*, the bytes before any displacement or immediate, decides the rest. */
struct shape {
	uint64_t head : 8 * MAX_HEAD_BYTES, head_bytes : 4, mode : 4;
	uint64_t bytes : 8, end : 4, kind : 4;
};

/* Zydis is slow, and a few thousand heads make up nearly all code. So all threads share what it has said of them. */
static _Atomic struct shape shapes[1 << SHAPE_BITS];

static uint64_t head_of(const uint8_t *code, unsigned head_bytes)
{
	return load_u64(code) & (((uint64_t)1 << 8 * head_bytes) - 1);
}

static _Atomic struct shape *place_of(uint64_t head)
{
	return &shapes[head * 0x9e3779b97f4a7c15 >> (64 - SHAPE_BITS)];
}

static bool recall_shape(const uint8_t *code, enum x86_mode mode, struct shape *shape)
{
	for (unsigned head_bytes = 1; head_bytes <= MAX_HEAD_BYTES; head_bytes++) {
		uint64_t head = head_of(code, head_bytes);

		*shape = atomic_load_explicit(place_of(head), memory_order_relaxed);
		if (shape->head == head && shape->head_bytes == head_bytes && shape->mode == mode)
			return true;
	}
	return false;
}

/* It has no bytes if there is no instruction. */
static struct shape disassemble(const uint8_t *code, size_t size, enum x86_mode mode)
{
	static const struct {
		ZydisMachineMode machine;
		ZydisStackWidth stack;
	} modes[] = {
		[X86_16_BIT] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16 },
		[X86_32_BIT] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32 },
		[X86_64_BIT] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	};
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, modes[mode].machine, modes[mode].stack);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &instruction)))
		return (struct shape){ .head_bytes = X86_MAX_INSTRUCTION_BYTES,
				       .bytes = length_by_libipt(code, size, mode),
				       .end = END_NONE };

	struct ending ending = ending_of(&instruction);

	return (struct shape){ .head_bytes = instruction.raw.disp.size     ? instruction.raw.disp.offset
					     : instruction.raw.imm[0].size ? instruction.raw.imm[0].offset
									   : instruction.length,
			       .mode = mode,
			       .bytes = instruction.length,
			       .end = ending.end,
			       .kind = ending.kind };
}

static struct shape shape_at(const uint8_t *code, size_t size, enum x86_mode mode)
{
	bool is_whole = size >= X86_MAX_INSTRUCTION_BYTES;
	struct shape shape;

	if (is_whole && recall_shape(code, mode, &shape))
		return shape;
	shape = disassemble(code, size, mode);
	if (is_whole && shape.head_bytes <= MAX_HEAD_BYTES) {
		shape.head = head_of(code, shape.head_bytes);
		atomic_store_explicit(place_of(shape.head), shape, memory_order_relaxed);
	}
	return shape;
}

/* A direct branch has nothing else after its head. */
static int32_t displacement_of(const uint8_t *code, struct shape shape)
{
	const uint8_t *at = code + shape.head_bytes;
	unsigned bytes = shape.bytes - shape.head_bytes;

	return bytes == 1 ? (int8_t)*at : bytes == 2 ? (int16_t)load_u16(at) : (int32_t)load_u32(at);
}

struct x86_block x86_block_at(const uint8_t *code, size_t size, enum x86_mode mode, uint64_t reach)
{
	struct x86_block block = { .end = END_NONE };

	while (block.end == END_NONE && block.bytes < min_u64(reach, size) &&
	       block.bytes <= UINT8_MAX - X86_MAX_INSTRUCTION_BYTES) {
		struct shape shape = shape_at(code + block.bytes, size - block.bytes, mode);

		if (!shape.bytes)
			break;
		if (shape.end == END_CONDITIONAL || shape.end == END_CALL || shape.end == END_JUMP)
			block.displacement = displacement_of(code + block.bytes, shape);
		block.end = shape.end;
		block.kind = shape.kind;
		block.instructions++;
		block.bytes += shape.bytes;
		block.last_bytes = shape.bytes;
	}
	return block;
}

#endif
