#include "tests/pt/program.h"

#include <string.h>

#define BYTES(text) sizeof(text) - 1, text
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

enum { ANY_WIDTH, ONLY_64, ONLY_32, LONG_BLOCK_PERIOD = 37 };

struct form {
	size_t size;
	const char *bytes;
	int width;
	enum ending ending;
	size_t displacement; /* how many of its last bytes say where it leads */
};

/* Their operands look like branches, so that a decoder that gets a length wrong goes astray. */
static const struct form fillers[] = {
	{ BYTES("\x90"), ANY_WIDTH, END_NONE, 0 },
	{ BYTES("\xb8\xc3\xe8\xeb\x74"), ANY_WIDTH, END_NONE, 0 },                   /* mov eax, imm32 */
	{ BYTES("\x66\xb8\xc3\xc3"), ANY_WIDTH, END_NONE, 0 },                       /* mov ax, imm16 */
	{ BYTES("\xf3\xa4"), ANY_WIDTH, END_NONE, 0 },                               /* rep movsb */
	{ BYTES("\xf3\x0f\x1e\xfa"), ANY_WIDTH, END_NONE, 0 },                       /* endbr64 */
	{ BYTES("\xff\xc3"), ANY_WIDTH, END_NONE, 0 },                               /* inc ebx */
	{ BYTES("\xf7\xc3\xc3\xc3\xc3\xc3"), ANY_WIDTH, END_NONE, 0 },               /* test ebx, imm32 */
	{ BYTES("\xc5\xfd\x6f\xc3"), ANY_WIDTH, END_NONE, 0 },                       /* vmovdqa */
	{ BYTES("\xc4\xe3\x7d\x18\xc3\xc3"), ANY_WIDTH, END_NONE, 0 },               /* vinsertf128 */
	{ BYTES("\x62\xf1\x7c\x48\x10\x40\xc3"), ANY_WIDTH, END_NONE, 0 },           /* vmovups, AVX-512 */
	{ BYTES("\xc7\xf8\x10\0\0\0"), ANY_WIDTH, END_NONE, 0 },                     /* xbegin */
	{ BYTES("\x0f\x01\xd5"), ANY_WIDTH, END_NONE, 0 },                           /* xend */
	{ BYTES("\xc6\xf8\xc3"), ANY_WIDTH, END_NONE, 0 },                           /* xabort */
	{ BYTES("\x48\xb8\xc3\xc3\xc3\xc3\xc3\xc3\xc3\xc3"), ONLY_64, END_NONE, 0 }, /* mov rax, imm64 */
	{ BYTES("\x48\x8d\x05\xe8\xe9\xc3\xc3"), ONLY_64, END_NONE, 0 },             /* lea rax, [rip + disp32] */
	{ BYTES("\x48"), ONLY_32, END_NONE, 0 },                                     /* dec eax */
	{ BYTES("\xa1\xc3\xc3\xc3\xc3"), ONLY_32, END_NONE, 0 },                     /* mov eax, [moffs32] */
	{ BYTES("\x67\x8b\x06\xc3\xc3"), ONLY_32, END_NONE, 0 },                     /* mov eax, [disp16] */
	{ BYTES("\xc4\x03"), ONLY_32, END_NONE, 0 },                                 /* les */
};

static const struct form endings[] = {
	{ BYTES("\xc3"), ANY_WIDTH, END_RETURN, 0 },
	{ BYTES("\xf3\xc3"), ANY_WIDTH, END_RETURN, 0 },
	{ BYTES("\xf2\xc3"), ANY_WIDTH, END_RETURN, 0 },
	{ BYTES("\xc2\x08\0"), ANY_WIDTH, END_RETURN, 0 },
	{ BYTES("\x90"), ANY_WIDTH, END_NONE, 0 },
	{ BYTES("\x74\0"), ANY_WIDTH, END_CONDITIONAL, 1 },
	{ BYTES("\x3e\x7f\0"), ANY_WIDTH, END_CONDITIONAL, 1 },
	{ BYTES("\xe2\0"), ANY_WIDTH, END_CONDITIONAL, 1 },
	{ BYTES("\xe3\0"), ANY_WIDTH, END_CONDITIONAL, 1 },
	{ BYTES("\x0f\x80\0\0\0\0"), ANY_WIDTH, END_CONDITIONAL, 4 },
	{ BYTES("\x0f\x85\0\0\0\0"), ANY_WIDTH, END_CONDITIONAL, 4 },
	{ BYTES("\xf2\x0f\x8f\0\0\0\0"), ANY_WIDTH, END_CONDITIONAL, 4 },
	{ BYTES("\xeb\0"), ANY_WIDTH, END_JUMP, 1 },
	{ BYTES("\xe9\0\0\0\0"), ANY_WIDTH, END_JUMP, 4 },
	{ BYTES("\xe8\0\0\0\0"), ANY_WIDTH, END_CALL, 4 },
	{ BYTES("\xf2\xe8\0\0\0\0"), ANY_WIDTH, END_CALL, 4 },
	{ BYTES("\x66\x66\x48\xe8\0\0\0\0"), ONLY_64, END_CALL, 4 }, /* as a linker pads a call to __tls_get_addr */
	{ BYTES("\xff\xd0"), ANY_WIDTH, END_INDIRECT_CALL, 0 },
	{ BYTES("\x41\xff\x94\x24\0\1\0\0"), ONLY_64, END_INDIRECT_CALL, 0 },
	{ BYTES("\x3e\xff\xe0"), ANY_WIDTH, END_INDIRECT_JUMP, 0 },
	{ BYTES("\xff\x25\0\1\0\0"), ANY_WIDTH, END_INDIRECT_JUMP, 0 },
	{ BYTES("\x0f\x05"), ONLY_64, END_SYSCALL, 0 },
	{ BYTES("\x0f\x34"), ONLY_32, END_SYSCALL, 0 },
	{ BYTES("\x48\x0f\x07"), ONLY_64, END_SYSRET, 0 },
	{ BYTES("\xcd\x80"), ANY_WIDTH, END_INTERRUPT, 0 },
	{ BYTES("\xcf"), ANY_WIDTH, END_INTERRUPT_RETURN, 0 },
	{ BYTES("\xff\x28"), ANY_WIDTH, END_FAR_JUMP, 0 },
};

static const struct form *pick(const struct form *forms, size_t count, int width)
{
	const struct form *form;

	do
		form = &forms[below(count)];
	while (form->width && form->width != width);
	return form;
}

static void append(struct program *program, struct block *block, const struct form *form)
{
	block->offsets[block->count++] = program->size;
	memcpy(program->code + program->size, form->bytes, form->size);
	block->offsets[block->count] = program->size += form->size;
	block->ending = form->ending;
}

/*
 * Makes one of the blocks from `first` to `last`, and returns the size of its displacement. Direct jumps and calls lead
 * only forwards, so that no address comes twice between two packets, where a FUP could mean either pass.
 */
static size_t make_block(struct program *program, unsigned index, unsigned first, unsigned last)
{
	struct block *block = &program->blocks[index];
	const int width = first ? ONLY_32 : ONLY_64;
	const bool is_long = index % LONG_BLOCK_PERIOD == LONG_BLOCK_PERIOD - 1;
	const bool near_long = index % LONG_BLOCK_PERIOD >= LONG_BLOCK_PERIOD - 2;
	const struct form *form;

	for (unsigned left = is_long ? MAX_FILLERS : below(5); left; left--)
		append(program, block, pick(fillers, is_long ? 1 : COUNT_OF(fillers), width));
	do
		form = pick(endings, index + 2 > last ? 1 : COUNT_OF(endings), width);
	while (near_long && form->displacement == 1);
	append(program, block, form);
	if (form->displacement == 1)
		block->target = form->ending == END_CONDITIONAL && below(2) ? index : index + 2;
	else if (form->ending == END_CONDITIONAL)
		block->target = first + below(last - first + 1);
	else if (form->displacement)
		block->target = index + 1 + (below(8) ? below(last - index) : 0);
	/* The table cannot show whether a conditional branch to the next instruction was taken. */
	block->target += form->ending == END_CONDITIONAL && block->target == index + 1;
	return form->displacement;
}

/* The last block of each half begins at the same byte, and means something else in each mode. */
static void make_twins(struct program *program, struct block *wide, struct block *narrow)
{
	static const char bytes[] = "\x48\xb8\0\0\0\0\xc3\x90\x90\x90\xc3";
	const uint32_t at = program->size;

	memcpy(program->code + at, bytes, sizeof(bytes));
	program->size += sizeof(bytes);
	*wide = (struct block){ { at, at + 10, at + 11 }, 2, 0, END_RETURN };
	*narrow = (struct block){ { at, at + 1, at + 6, at + 7 }, 3, 0, END_RETURN };
}

void program_make(struct program *program, unsigned block_count)
{
	const unsigned half = block_count / 2;
	size_t displacements[MAX_BLOCKS] = { 0 };

	program->block_count = 2 * half;
	for (unsigned first = 0; first <= half; first += half)
		for (unsigned i = first; i < first + half - 1; i++)
			displacements[i] = make_block(program, i, first, first + half - 2);
	make_twins(program, &program->blocks[half - 1], &program->blocks[2 * half - 1]);
	for (unsigned i = 0; i < 2 * half; i++) {
		const struct block *block = &program->blocks[i];
		uint32_t end = block->offsets[block->count], distance = program->blocks[block->target].offsets[0] - end;

		memcpy(program->code + end - displacements[i], &distance, displacements[i]);
	}
}
