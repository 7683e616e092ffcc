/* The disassembler's memory of instructions, judged by Zydis. */
#include "tests/unit/unit.h"

#include "backend/decode/x86_block.h"

#ifdef WITH_LIBIPT

#include <Zydis/Zydis.h>

#define ROUNDS 100000

static void assert_as_zydis(const uint8_t *code, size_t size, enum x86_mode mode)
{
	static const ZydisMachineMode machines[] = { [X86_16_BIT] = ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
						     [X86_32_BIT] = ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
						     [X86_64_BIT] = ZYDIS_MACHINE_MODE_LONG_64 };
	ZydisDisassembledInstruction truth;
	struct x86_block block;

	/* Zydis also knows the branches of the first Xeon Phi, which had no PT. */
	if (!ZYAN_SUCCESS(ZydisDisassembleIntel(machines[mode], 0, code, size, &truth)) ||
	    truth.info.meta.isa_ext == ZYDIS_ISA_EXT_KNC || truth.info.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
		return;
	block = x86_block_at(code, size, mode, 1);
	if (block.bytes != truth.info.length)
		cr_assert_fail("%s has %d bytes, not %d", truth.text, truth.info.length, block.bytes);
	if (block.end == END_CONDITIONAL || block.end == END_CALL || block.end == END_JUMP)
		assert_hex((uint64_t)block.displacement, truth.operands[0].imm.value.u);
	if (truth.info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && block.end == END_NONE)
		cr_assert_fail("%s ends no block", truth.text);
}

/* Each differs from the one before in one byte, or in the mode, which is where a memory would confuse them. */
UnitTest(x86_block, tells_instructions_apart_that_begin_alike)
{
	static const uint8_t common[] = { 0x04, 0x05, 0x0f, 0x24, 0x25, 0x44, 0x48, 0x66, 0x67, 0x74,
					  0x84, 0x8b, 0xb8, 0xc5, 0xc7, 0xe8, 0xe9, 0xf7, 0xff };
	uint8_t code[X86_MAX_INSTRUCTION_BYTES] = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		code[random_below(8)] = random_below(4) ? random_of(common) : (uint8_t)random_u64();
		assert_as_zydis(code, sizeof(code), (enum x86_mode)random_below(3));
	}
}

UnitTest(x86_block, takes_no_known_instruction_that_is_cut_short)
{
	const uint8_t call[X86_MAX_INSTRUCTION_BYTES] = { 0xe8, 1, 2, 3, 4 };

	assert_hex(x86_block_at(call, sizeof(call), X86_64_BIT, 1).bytes, 5);
	assert_hex(x86_block_at(call, 4, X86_64_BIT, 1).instructions, 0);
}

#else

Test(x86_block, all)
{
	cr_skip_test("built without libipt and Zydis");
}

#endif
