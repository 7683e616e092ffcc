/*
 * The size and order of stubs depend on the linker and its options, so counting them off gives wrong names. Instead we
 * decode each stub to find the GOT slot that it jumps through, and name it after the relocation that fills that slot.
 * Code in a form that we do not know gets no name.
 */
#include "backend/machine/elf_plt.h"

#include <endian.h>

/* Decoders may look this far ahead. Past the section's end they see zeros. */
#define WINDOW_BYTES 32

struct stub {
	uint64_t start, end, slot;
};

struct plt {
	Elf *elf;
	GElf_Ehdr header;
	uint64_t got;               /* what %ebx holds in 32-bit x86 code */
	Elf_Data *lazy_relocations; /* .rela.plt or .rel.plt */
	VEC(struct stub) stubs;
};

/*
 * If a stub begins at `code`, sets its slot and the furthest that it can end, and returns how many bytes it decoded.
 * Otherwise returns 0. The caller has set `stub->start`.
 */
typedef size_t (*stub_decoder)(const struct plt *plt, const uint8_t *code, struct stub *stub);

static uint32_t word_at(const uint8_t *code)
{
	return le32toh(load_u32(code));
}

static uint64_t sign_extend(uint64_t value, int bits)
{
	uint64_t sign = (uint64_t)1 << (bits - 1);

	return (value ^ sign) - sign;
}

static bool read_relocation(Elf_Data *data, size_t index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (!data || data->d_type == ELF_T_RELA)
		return gelf_getrela(data, (int)index, entry);
	if (!gelf_getrel(data, (int)index, &plain))
		return false;
	*entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

enum operand { FROM_NEXT_INSTRUCTION, FROM_GOT, ABSOLUTE, RELOCATION_INDEX, RELOCATION_OFFSET };

/* The instruction that identifies an x86 stub. A 32-bit operand follows the opcode. */
static const struct x86_form {
	int machine;
	const char *opcode;
	enum operand operand;
	unsigned longest;
} x86_forms[] = {
	{ EM_X86_64, "\xff\x25", FROM_NEXT_INSTRUCTION, 16 },     /* jmp *slot(%rip) */
	{ EM_X86_64, "\x4c\x8b\x1d", FROM_NEXT_INSTRUCTION, 32 }, /* a retpoline's mov slot(%rip), %r11 */
	{ EM_X86_64, "\x68", RELOCATION_INDEX, 16 },              /* the push in the lazy half of an IBT stub */
	{ EM_386, "\xff\x25", ABSOLUTE, 16 },                     /* jmp *slot */
	{ EM_386, "\xff\xa3", FROM_GOT, 16 },                     /* jmp *slot(%ebx) */
	{ EM_386, "\x50\xa1", ABSOLUTE, 32 },                     /* a retpoline's push %eax; mov slot, %eax */
	{ EM_386, "\x50\x8b\x83", FROM_GOT, 32 },                 /* the same with slot(%ebx) */
	{ EM_386, "\x68", RELOCATION_OFFSET, 16 },
};

static size_t decode_x86(const struct plt *plt, const uint8_t *code, struct stub *stub)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e", 3) ? 0 : 4; /* endbr64 or endbr32 */
	GElf_Rela entry;

	at += memcmp(code + at, "\x41\xbb", 2) ? 0 : 6; /* mold's mov $index, %r11d */
	at += code[at] == 0xf2;                         /* the prefix bnd */
	for (const struct x86_form *form = x86_forms; form < x86_forms + COUNT_OF(x86_forms); form++) {
		size_t length = strlen(form->opcode), next = at + length + 4;
		uint32_t operand = word_at(code + at + length);

		if (form->machine != plt->header.e_machine || memcmp(code + at, form->opcode, length) != 0)
			continue;
		if (form->operand == FROM_NEXT_INSTRUCTION) {
			stub->slot = stub->start + next + sign_extend(operand, 32);
		} else if (form->operand == FROM_GOT || form->operand == ABSOLUTE) {
			stub->slot = (uint32_t)(operand + (form->operand == FROM_GOT ? plt->got : 0));
		} else {
			size_t index = form->operand == RELOCATION_INDEX ? operand : operand / sizeof(Elf32_Rel);
			bool jump_follows = code[next + (code[next] == 0xf2)] == 0xe9;

			if (stub->start % 16 || !jump_follows || !read_relocation(plt->lazy_relocations, index, &entry))
				return 0;
			stub->slot = entry.r_offset;
		}
		stub->end = stub->start + form->longest;
		return next;
	}
	return 0;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17; [nop] */
static size_t decode_arm64(const struct plt *plt, const uint8_t *code, struct stub *stub)
{
	const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
	size_t at = word_at(code) == bti_c ? 4 : 0;
	uint32_t adrp = word_at(code + at), ldr = word_at(code + at + 4);
	uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	(void)plt;
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	stub->slot = (((stub->start + at) >> 12) + pages) * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8;
	at += word_at(code + at + 12) == br_x17 ? 16 : 20;
	stub->end = stub->start + at;
	return at;
}

/* Up to three of add ip, pc or ip, immediate; then ldr pc, [ip, offset]! */
static size_t decode_arm(const struct plt *plt, const uint8_t *code, struct stub *stub)
{
	uint32_t slot = (uint32_t)stub->start + 8, word;
	size_t at = 0;

	(void)plt;
	for (; word = word_at(code + at), at < 12 && word >> 12 == (at ? 0xe28cc : 0xe28fc); at += 4) {
		uint64_t doubled = (uint64_t)(word & 0xff) << 32 | (word & 0xff);

		slot += (uint32_t)(doubled >> 2 * (word >> 8 & 15));
	}
	if (!at || word >> 12 != 0xe5bcf)
		return 0;
	stub->slot = slot + (word & 0xfff);
	stub->end = stub->start + at + 4;
	return at + 4;
}

/* auipc t3, high; ld or lw t3, low(t3); jalr t1, t3; nop */
static size_t decode_riscv(const struct plt *plt, const uint8_t *code, struct stub *stub)
{
	uint32_t auipc = word_at(code), load = word_at(code + 4);

	(void)plt;
	if ((auipc & 0xfff) != 0xe17 || (load & 0xfefff) != 0xe2e03)
		return 0;
	stub->slot = stub->start + sign_extend(auipc & 0xfffff000, 32) + sign_extend(load >> 20, 12);
	stub->end = stub->start + 16;
	return 16;
}

/* A stub may begin at any multiple of `alignment`. False without memory. */
static bool find_stubs(struct plt *plt, const char *section_name, stub_decoder decode, size_t alignment)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section(plt->elf, section_name, &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	size_t first = plt->stubs.count;

	for (size_t at = 0, decoded; data && data->d_buf && at < data->d_size;
	     at += decoded ? round_up(decoded, alignment) : alignment) {
		struct stub stub = { .start = header.sh_addr + at };
		uint8_t code[WINDOW_BYTES] = { 0 };

		memcpy(code, (const uint8_t *)data->d_buf + at, min_u64(sizeof(code), data->d_size - at));
		decoded = decode(plt, code, &stub);
		if (!decoded)
			continue;
		stub.end = min_u64(stub.end, header.sh_addr + data->d_size);
		if (plt->stubs.count > first)
			vec_last(&plt->stubs)->end = min_u64(vec_last(&plt->stubs)->end, stub.start);
		if (!vec_push(&plt->stubs, stub))
			return false;
	}
	return true;
}

static bool find_all_stubs(struct plt *plt)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt" };
	static const struct {
		int machine;
		stub_decoder decode;
		size_t alignment;
	} decoders[] = {
		{ EM_X86_64, decode_x86, 8 }, { EM_386, decode_x86, 8 },     { EM_AARCH64, decode_arm64, 4 },
		{ EM_ARM, decode_arm, 4 },    { EM_RISCV, decode_riscv, 4 },
	};

	for (size_t i = 0; i < COUNT_OF(decoders); i++)
		for (size_t j = 0; j < COUNT_OF(sections) && decoders[i].machine == plt->header.e_machine; j++)
			if (!find_stubs(plt, sections[j], decoders[i].decode, decoders[i].alignment))
				return false;
	return true;
}

/* Visits the stubs whose slots one section of relocations fills. False without memory. */
static bool name_stubs(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header, stub_visitor visit, void *context)
{
	Elf_Scn *table = elf_getscn(plt->elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Rela entry;
	SCOPED_BUF(name);

	for (size_t i = 0; read_relocation(relocations, i, &entry); i++) {
		size_t at = vec_bisect(&plt->stubs, slot, <, entry.r_offset);
		const char *target = NULL;
		GElf_Sym symbol;

		if (at == plt->stubs.count || plt->stubs.items[at].slot != entry.r_offset)
			continue;
		if (gelf_getshdr(table, &table_header) && gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			target = elf_strptr(plt->elf, table_header.sh_link, symbol.st_name);
		name.size = 0;
		if (!GELF_R_SYM(entry.r_info)) /* an IFUNC of this file, which objdump names after its resolver */
			buf_printf(&name, "*ABS*+%#llx@plt", (unsigned long long)entry.r_addend);
		else if (target && *target)
			buf_printf(&name, "%s@plt", target);
		/* A stub is emptied once it has a name, so a damaged file cannot have it visited over and over. */
		for (struct stub *stub = &plt->stubs.items[at];
		     name.size && stub <= vec_last(&plt->stubs) && stub->slot == entry.r_offset && stub->end; stub++) {
			visit(context, buf_text(&name), stub->start, stub->end);
			stub->end = 0;
		}
	}
	return !name.failed;
}

static int compare_slots(const void *left, const void *right)
{
	return compare_u64(((const struct stub *)left)->slot, ((const struct stub *)right)->slot);
}

int elf_visit_stubs(Elf *elf, stub_visitor visit, void *context)
{
	struct plt plt = { .elf = elf };
	GElf_Shdr header;
	Elf_Scn *lazy = elf_section(elf, ".rela.plt", &header);
	bool enough_memory;

	if (!gelf_getehdr(elf, &plt.header))
		return 0;
	plt.lazy_relocations = elf_getdata(lazy ? lazy : elf_section(elf, ".rel.plt", &header), NULL);
	if (elf_section(elf, ".got.plt", &header) || elf_section(elf, ".got", &header))
		plt.got = header.sh_addr;
	enough_memory = find_all_stubs(&plt);
	vec_sort(&plt.stubs, compare_slots);
	for (Elf_Scn *section = NULL; enough_memory && plt.stubs.count && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			enough_memory = name_stubs(&plt, section, &header, visit, context);
	vec_fini(&plt.stubs);
	return enough_memory ? 0 : -ENOMEM;
}
