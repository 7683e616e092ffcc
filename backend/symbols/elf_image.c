/* Fills an image from an ELF file and its debug file. */
#include "backend/machine/elf_file.h"
#include "backend/symbols/image.h"

#define MAX_SEGMENTS 256

struct loading {
	struct image *image;
	int fd, debug_fd;
	Elf *elf; /* the one being visited */
	GElf_Ehdr header;
};

static void add_function(void *context, const char *name, const GElf_Sym *entry)
{
	struct loading *loading = context;
	int binding = GELF_ST_BIND(entry->st_info);
	struct symbol symbol = { .start = entry->st_value, .open_ended = !entry->st_size };
	GElf_Shdr section;

	/* The low bit marks Thumb code. */
	if (loading->header.e_machine == EM_ARM)
		symbol.start &= ~(uint64_t)1;
	symbol.rank = binding == STB_GLOBAL ? RANK_GLOBAL : binding == STB_WEAK ? RANK_WEAK : RANK_LOCAL;
	symbol.end = symbol.start + entry->st_size;
	if (symbol.open_ended && gelf_getshdr(elf_getscn(loading->elf, entry->st_shndx), &section))
		symbol.end = section.sh_addr + section.sh_size;
	symbol_table_add(&loading->image->table, symbol, name, "");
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

/* The stubs stand in the order of their slots in the GOT, which need not be that of the relocations. */
static void add_stubs(struct loading *loading, const char *section, uint64_t header_bytes, uint64_t stub_bytes)
{
	Elf *elf = loading->elf;
	GElf_Shdr stubs, relocations, table;
	Elf_Scn *found = elf_section(elf, ".rela.plt", &relocations), *symbols;
	uint64_t first_slot = UINT64_MAX, slot_bytes = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	Elf_Data *data;
	GElf_Rela entry;
	SCOPED_BUF(name);

	found = found ? found : elf_section(elf, ".rel.plt", &relocations);
	symbols = found ? elf_getscn(elf, relocations.sh_link) : NULL;
	if (!symbols || !gelf_getshdr(symbols, &table) || !elf_section(elf, section, &stubs))
		return;
	data = elf_getdata(found, NULL);
	for (size_t i = 0; read_relocation(data, i, &entry); i++)
		first_slot = min_u64(first_slot, entry.r_offset);
	for (size_t i = 0; read_relocation(data, i, &entry); i++) {
		uint64_t at = header_bytes + (entry.r_offset - first_slot) / slot_bytes * stub_bytes;
		struct symbol stub = { stubs.sh_addr + at, stubs.sh_addr + at + stub_bytes, .rank = RANK_GLOBAL };
		const char *target = NULL;
		GElf_Sym symbol;

		if (gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
			target = elf_strptr(elf, table.sh_link, symbol.st_name);
		if (!target || at >= stubs.sh_size)
			continue;
		name.size = 0;
		if (*target)
			buf_printf(&name, "%s@plt", target);
		else
			buf_printf(&name, "*ABS*+%#llx@plt", (unsigned long long)entry.r_addend);
		symbol_table_add(&loading->image->table, stub, buf_text(&name), "");
	}
}

static void add_plt(struct loading *loading)
{
	switch (loading->header.e_machine) {
	case EM_X86_64:
	case EM_386:
		add_stubs(loading, ".plt", 16, 16);
		add_stubs(loading, ".plt.sec", 0, 16);
		break;
	case EM_AARCH64:
	case EM_RISCV:
		add_stubs(loading, ".plt", 32, 16);
		break;
	case EM_ARM:
		add_stubs(loading, ".plt", 20, 12);
		break;
	default:
		break;
	}
}

static void load_elf(struct image *image, void *context)
{
	struct loading *loading = context;
	Elf *elf SCOPED(elf_release) = elf_read(loading->fd);
	Elf *debug SCOPED(elf_release) = elf_read(loading->debug_fd);
	GElf_Phdr segment;

	if (!elf || !gelf_getehdr(elf, &loading->header))
		return;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD &&
		    !vec_push(&image->segments,
			      (struct image_segment){ segment.p_offset, segment.p_filesz, segment.p_vaddr }))
			image->table.names.failed = true;
	loading->image = image;
	loading->elf = debug;
	elf_visit_functions(debug, add_function, loading);
	loading->elf = elf;
	elf_visit_functions(elf, add_function, loading);
	add_plt(loading);
}

struct image *image_of_elf(int fd, int debug_fd)
{
	struct loading loading = { .fd = fd, .debug_fd = debug_fd };

	return image_get(image_key(debug_fd, image_key(fd, 0)), load_elf, &loading);
}
