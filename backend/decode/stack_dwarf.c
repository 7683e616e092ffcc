/* Unwinds a copy of a user stack. libdw reads the rules; its own unwinder would map the files. */
#include "backend/decode/stack.h"
#include "backend/symbols/frames.h"

#include <dwarf.h>

#define MAX_REGISTERS 32
#define MAX_OPERANDS 16

/* Registers go by their DWARF numbers. */
struct architecture {
	int count, sp, fp;
	uint8_t sampled_pc, sampled[MAX_REGISTERS]; /* the bit of each in sample_regs_user */
	uint64_t address_mask;                      /* strips pointer authentication bits */
};

static const struct architecture x86_64 = {
	17, 7, 6, 8, { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 }, UINT64_MAX,
};

static const struct architecture arm64 = {
	32,
	31,
	29,
	32,
	{ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
	  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	((uint64_t)1 << 48) - 1,
};

struct registers {
	uint64_t values[MAX_REGISTERS], known, pc;
	bool interrupted; /* pc is the interrupted instruction, not a return address */
};

struct unwinder {
	const struct architecture *architecture;
	const struct sample *sample;
	uint64_t base; /* the address of the copy's first byte */
	uint64_t cfa;
	struct registers now;
};

static bool get_register(const struct registers *registers, uint64_t number, uint64_t *value)
{
	if (number >= MAX_REGISTERS || !(registers->known >> number & 1))
		return false;
	*value = registers->values[number];
	return true;
}

static void set_register(struct registers *registers, int number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= (uint64_t)1 << number;
}

static bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - unwinder->base, size = unwinder->sample->stack_size;

	if (size < 8 || offset > size - 8)
		return false;
	*value = load_u64(unwinder->sample->stack + offset);
	return true;
}

static bool operand_of(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t *value)
{
	bool numbered = op->atom == DW_OP_bregx;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = unwinder->cfa;
	else if ((numbered || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)) &&
		 get_register(&unwinder->now, numbered ? op->number : (uint64_t)op->atom - DW_OP_breg0, value))
		*value += numbered ? op->number2 : op->number;
	else
		return false;
	return true;
}

/* The operators that compilers, PLTs and signal frames use. */
static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	if (atom == DW_OP_plus)
		*left += right;
	else if (atom == DW_OP_minus)
		*left -= right;
	else if (atom == DW_OP_mul)
		*left *= right;
	else if (atom == DW_OP_and)
		*left &= right;
	else if (atom == DW_OP_shl && right < 64)
		*left <<= right;
	else if (atom == DW_OP_ge)
		*left = (int64_t)*left >= (int64_t)right;
	else
		return false;
	return true;
}

static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
	uint64_t operands[MAX_OPERANDS] = { 0 };
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (depth < MAX_OPERANDS && operand_of(unwinder, op, &operands[depth]))
			depth++;
		else if (depth && op->atom == DW_OP_plus_uconst)
			operands[depth - 1] += op->number;
		else if (depth > 1 && combine(op->atom, &operands[depth - 2], operands[depth - 1]))
			depth--;
		else if (!depth || op->atom != DW_OP_deref ||
			 !read_stack(unwinder, operands[depth - 1], &operands[depth - 1]))
			return false;
	}
	*result = operands[depth ? depth - 1 : 0];
	return depth;
}

/* The value that a register has in the caller. */
static bool recover(const struct unwinder *unwinder, Dwarf_Frame *frame, int number, bool is_return, uint64_t *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return false;
	/* Only the return address is ever meant to be undefined: libdw also says so of some that are merely unsaved. */
	if (!count)
		return !(ops && is_return) && get_register(&unwinder->now, (uint64_t)number, value);
	if (ops[0].atom == DW_OP_regx)
		return get_register(&unwinder->now, ops[0].number, value);
	if (ops[count - 1].atom == DW_OP_stack_value)
		return evaluate(unwinder, ops, count - 1, value);
	if (!evaluate(unwinder, ops, count, value))
		return false;
	/* An epilogue has popped it already, and the rules do not say so. */
	if (*value < unwinder->base && !is_return)
		return get_register(&unwinder->now, (uint64_t)number, value);
	return read_stack(unwinder, *value, value);
}

static bool step_by_rules(struct unwinder *unwinder, Dwarf_Frame *frame, struct registers *caller)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &caller->interrupted);
	Dwarf_Op *ops;
	uint64_t value;
	size_t count;

	if (return_register < 0 || dwarf_frame_cfa(frame, &ops, &count) || !count ||
	    !evaluate(unwinder, ops, count, &unwinder->cfa))
		return false;
	for (int i = 0; i < unwinder->architecture->count; i++)
		if (recover(unwinder, frame, i, i == return_register, &value))
			set_register(caller, i, value);
	set_register(caller, unwinder->architecture->sp, unwinder->cfa);
	return get_register(caller, (uint64_t)return_register, &caller->pc);
}

/* For code without unwinding rules, such as a JIT compiler's. */
static bool step_by_frame_pointer(const struct unwinder *unwinder, struct registers *caller)
{
	uint64_t fp, saved;

	if (!get_register(&unwinder->now, (uint64_t)unwinder->architecture->fp, &fp) ||
	    !read_stack(unwinder, fp, &saved) || !read_stack(unwinder, fp + 8, &caller->pc))
		return false;
	set_register(caller, unwinder->architecture->fp, saved);
	set_register(caller, unwinder->architecture->sp, fp + 16);
	return true;
}

static bool step(struct unwinder *unwinder, const struct stack_source *source, uint64_t address)
{
	Dwarf_Frame *frame = symbols_frame(source->symbols, source->tasks, unwinder->sample->stamp.pid, address);
	struct registers caller = { 0 };
	bool stepped = frame ? step_by_rules(unwinder, frame, &caller) : step_by_frame_pointer(unwinder, &caller);
	int sp = unwinder->architecture->sp;

	free(frame);
	caller.pc &= unwinder->architecture->address_mask;
	if (!stepped || !caller.pc || caller.values[sp] < unwinder->now.values[sp] ||
	    (caller.values[sp] == unwinder->now.values[sp] && caller.pc == unwinder->now.pc))
		return false;
	unwinder->now = caller;
	return true;
}

static bool sampled_register(const struct sample *sample, unsigned bit, uint64_t *value)
{
	uint64_t mask = (uint64_t)1 << bit;

	if (sample->register_mask & mask)
		*value = load_u64(sample->registers +
				  8 * (size_t)__builtin_popcountll(sample->register_mask & (mask - 1)));
	return sample->register_mask & mask;
}

static const struct architecture *architecture_of(const struct capture *capture)
{
	const char *name = capture_identity(capture)->arch;

	if (!strcmp(name, "x86_64"))
		return &x86_64;
	return !strcmp(name, "aarch64") || !strcmp(name, "arm64") ? &arm64 : NULL;
}

void stack_unwind(struct stack *stack, const struct stack_source *source, const struct sample *sample)
{
	const struct architecture *architecture = architecture_of(source->capture);
	struct unwinder unwinder = { architecture, sample, .now.interrupted = true };
	uint64_t value;

	if (!architecture || !sampled_register(sample, architecture->sampled_pc, &unwinder.now.pc))
		return;
	for (int i = 0; i < architecture->count; i++)
		if (sampled_register(sample, architecture->sampled[i], &value))
			set_register(&unwinder.now, i, value);
	unwinder.base = unwinder.now.values[architecture->sp];
	do {
		/* A call may be its function's last instruction, so a return address can lie in the next function. */
		value = unwinder.now.pc - !unwinder.now.interrupted;
		stack_push(stack, value, false);
	} while (sample->register_abi == PERF_SAMPLE_REGS_ABI_64 && stack->count < MAX_FRAMES &&
		 step(&unwinder, source, value));
}
