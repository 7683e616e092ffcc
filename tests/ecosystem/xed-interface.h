/*
 * Stands in for Intel XED, which neither Debian nor conda-forge has, so that ptxed builds. ptxed decodes the trace with
 * libipt, and asks XED only for an instruction's length, its jump and its text, which Zydis gives here. Instructions
 * are not classified, so --check does not work.
 */
#pragma once

#include <Zydis/Zydis.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef unsigned xed_uint_t, xed_bool_t;
typedef enum { XED_ERROR_NONE, XED_ERROR_GENERAL } xed_error_enum_t;
typedef enum {
	XED_MACHINE_MODE_INVALID = -1,
	XED_MACHINE_MODE_LEGACY_16 = ZYDIS_MACHINE_MODE_LEGACY_16,
	XED_MACHINE_MODE_LEGACY_32 = ZYDIS_MACHINE_MODE_LEGACY_32,
	XED_MACHINE_MODE_LONG_64 = ZYDIS_MACHINE_MODE_LONG_64,
} xed_machine_mode_enum_t,
	xed_state_t;
typedef enum {
	XED_ICLASS_INVALID,
	XED_ICLASS_CALL_FAR,
	XED_ICLASS_CALL_NEAR,
	XED_ICLASS_INT,
	XED_ICLASS_INT1,
	XED_ICLASS_INT3,
	XED_ICLASS_INTO,
	XED_ICLASS_IRET,
	XED_ICLASS_IRETD,
	XED_ICLASS_IRETQ,
	XED_ICLASS_JB,
	XED_ICLASS_JBE,
	XED_ICLASS_JCXZ,
	XED_ICLASS_JECXZ,
	XED_ICLASS_JL,
	XED_ICLASS_JLE,
	XED_ICLASS_JMP,
	XED_ICLASS_JMP_FAR,
	XED_ICLASS_JNB,
	XED_ICLASS_JNBE,
	XED_ICLASS_JNL,
	XED_ICLASS_JNLE,
	XED_ICLASS_JNO,
	XED_ICLASS_JNP,
	XED_ICLASS_JNS,
	XED_ICLASS_JNZ,
	XED_ICLASS_JO,
	XED_ICLASS_JP,
	XED_ICLASS_JRCXZ,
	XED_ICLASS_JS,
	XED_ICLASS_JZ,
	XED_ICLASS_LOOP,
	XED_ICLASS_LOOPE,
	XED_ICLASS_LOOPNE,
	XED_ICLASS_PTWRITE,
	XED_ICLASS_RET_FAR,
	XED_ICLASS_RET_NEAR,
	XED_ICLASS_SYSCALL,
	XED_ICLASS_SYSENTER,
	XED_ICLASS_SYSEXIT,
	XED_ICLASS_SYSRET,
	XED_ICLASS_SYSRET64,
	XED_ICLASS_SYSRET_AMD,
	XED_ICLASS_UIRET,
	XED_ICLASS_VMCALL,
	XED_ICLASS_VMLAUNCH,
	XED_ICLASS_VMRESUME,
} xed_iclass_enum_t;
enum { XED_ADDRESS_WIDTH_INVALID, XED_SYNTAX_ATT };

typedef struct {
	xed_state_t mode;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDisassembledInstruction zydis;
} xed_decoded_inst_t;

typedef struct {
	const xed_decoded_inst_t *p;
	char *buf;
	int blen, syntax;
	uint64_t runtime_address;
} xed_print_info_t;

#define xed_tables_init() ((void)0)
#define xed_state_zero(state) (*(state) = XED_MACHINE_MODE_INVALID)
#define xed_state_set_machine_mode(state, to) (*(state) = (to))
#define xed_state_init2(state, to, width) (*(state) = (to))
#define xed_decoded_inst_zero(inst) (*(inst) = (xed_decoded_inst_t){ 0 })
#define xed_decoded_inst_zero_set_mode(inst, state) (*(inst) = (xed_decoded_inst_t){ .mode = *(state) })
#define xed_decoded_inst_set_mode(inst, to, width) ((inst)->mode = (to))
#define xed_decoded_inst_valid(inst) ((inst)->zydis.info.length > 0)
#define xed_decoded_inst_get_length(inst) ((inst)->zydis.info.length)
#define xed_decoded_inst_get_byte(inst, i) ((inst)->bytes[i])
#define xed_decoded_inst_get_iclass(inst) XED_ICLASS_INVALID
#define xed_decoded_inst_get_branch_displacement_width(inst)                                                           \
	((inst)->zydis.info.raw.imm[0].is_relative ? (inst)->zydis.info.raw.imm[0].size / 8 : 0)
#define xed_decoded_inst_get_branch_displacement(inst) ((inst)->zydis.info.raw.imm[0].value.s)
#define xed_iclass_enum_t2str(iclass) "unclassified"
#define xed_error_enum_t2str(error) "Zydis knows no such instruction"
#define xed_init_print_info(info) (*(info) = (xed_print_info_t){ 0 })

static inline xed_error_enum_t xed_decode(xed_decoded_inst_t *inst, const uint8_t *bytes, unsigned size)
{
	memcpy(inst->bytes, bytes, size);
	return ZYAN_SUCCESS(ZydisDisassembleIntel((ZydisMachineMode)inst->mode, 0, bytes, size, &inst->zydis))
		       ? XED_ERROR_NONE
		       : XED_ERROR_GENERAL;
}

static inline xed_bool_t xed_format_generic(xed_print_info_t *info)
{
	ZydisDisassembledInstruction placed;

	return ZYAN_SUCCESS(ZydisDisassembleIntel((ZydisMachineMode)info->p->mode, info->runtime_address,
						  info->p->bytes, sizeof(info->p->bytes), &placed)) &&
	       snprintf(info->buf, (size_t)info->blen, "%s", placed.text) > 0;
}
