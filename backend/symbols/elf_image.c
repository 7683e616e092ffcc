/* Fills an image from an ELF file and its debug file. */
#include "backend/machine/elf_plt.h"
#include "backend/symbols/image.h"

#define MAX_SEGMENTS 256

struct range {
	uint64_t start, end;
};

struct loading {
	struct image *image;
	int fd, debug_fd;
	GElf_Ehdr header;
	VEC(struct range) code; /* the executable sections, by address */
};

static int compare_ranges(const void *left, const void *right)
{
	return compare_u64(((const struct range *)left)->start, ((const struct range *)right)->start);
}

/* False without memory. */
static bool list_code(struct loading *loading, Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR && header.sh_size &&
		    !vec_push(&loading->code, (struct range){ header.sh_addr, header.sh_addr + header.sh_size }))
			return false;
	vec_sort(&loading->code, compare_ranges);
	return true;
}

/* It goes by address, because a debug file may number its sections differently. */
static uint64_t section_end(const struct loading *loading, uint64_t address)
{
	size_t below = vec_bisect(&loading->code, start, <=, address);

	return below ? loading->code.items[below - 1].end : 0;
}

static void add_function(void *context, const char *name, const GElf_Sym *entry)
{
	struct loading *loading = context;
	int binding = GELF_ST_BIND(entry->st_info);
	struct symbol symbol = { .start = entry->st_value, .open_ended = !entry->st_size };

	/* The low bit marks Thumb code. */
	if (loading->header.e_machine == EM_ARM)
		symbol.start &= ~(uint64_t)1;
	symbol.rank = binding == STB_GLOBAL ? RANK_GLOBAL : binding == STB_WEAK ? RANK_WEAK : RANK_LOCAL;
	symbol.end = symbol.open_ended ? section_end(loading, symbol.start) : symbol.start + entry->st_size;
	symbol_table_add(&loading->image->table, symbol, name, "");
}

static void add_stub(void *context, const char *name, uint64_t start, uint64_t end)
{
	struct loading *loading = context;

	symbol_table_add(&loading->image->table, (struct symbol){ start, end, .rank = RANK_GLOBAL }, name, "");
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
	if (!list_code(loading, elf) || elf_visit_functions(debug, add_function, loading) ||
	    elf_visit_functions(elf, add_function, loading) || elf_visit_stubs(elf, add_stub, loading))
		image->table.names.failed = true;
	vec_fini(&loading->code);
}

struct image *image_of_elf(int fd, int debug_fd)
{
	struct loading loading = { .fd = fd, .debug_fd = debug_fd };

	return image_get(file_cache_key(debug_fd, file_cache_key(fd, 0)), load_elf, &loading);
}
