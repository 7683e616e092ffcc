/* Lists the functions in the symbol tables of an ELF file. */
#include "backend/machine/elf_file.h"

#include <lzma.h>

#define BLOCK_BYTES (64 * KIB)
/* MiniDebugInfo that unpacks to more, or needs a larger dictionary, is ignored. xz -9 needs 65 MiB. */
#define MAX_EMBEDDED_BYTES (256 * MIB)
#define MAX_XZ_MEMORY (80 * MIB)

/* Hand-written assembly leaves its labels without a type. */
static bool names_code(Elf *elf, const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (!name || !*name || *name == '$' || symbol->st_shndx == SHN_UNDEF)
		return false;
	if (type == STT_NOTYPE)
		return gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) && section.sh_flags & SHF_EXECINSTR;
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void visit_table(Elf *elf, GElf_Word type, symbol_visitor visit, void *context)
{
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		data = elf_getdata(section, NULL);
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

			if (names_code(elf, &symbol, name))
				visit(context, name, &symbol);
		}
	}
}

/* Returns whether the whole stream was unpacked and passed its check. */
static bool unpack_xz(const Elf_Data *packed, struct buf *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK && out->size <= MAX_EMBEDDED_BYTES &&
	       (stream.next_out = (uint8_t *)buf_room(out, BLOCK_BYTES))) {
		stream.avail_out = BLOCK_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		out->size = stream.total_out;
	}
	lzma_end(&stream);
	out->failed |= result == LZMA_MEM_ERROR;
	return result == LZMA_STREAM_END;
}

/* MiniDebugInfo is an ELF file, packed with xz, that holds the symbols which the dynamic table lacks. */
static int visit_embedded(Elf *elf, symbol_visitor visit, void *context)
{
	GElf_Shdr header;
	Elf_Data *packed = elf_rawdata(elf_section(elf, ".gnu_debugdata", &header), NULL);
	SCOPED_BUF(bytes);
	Elf *embedded SCOPED(elf_release) =
		packed && unpack_xz(packed, &bytes) ? elf_memory(bytes.data, bytes.size) : NULL;

	visit_table(embedded, SHT_SYMTAB, visit, context);
	return bytes.failed ? -ENOMEM : 0;
}

int elf_visit_functions(Elf *elf, symbol_visitor visit, void *context)
{
	visit_table(elf, SHT_SYMTAB, visit, context);
	visit_table(elf, SHT_DYNSYM, visit, context);
	return visit_embedded(elf, visit, context);
}
