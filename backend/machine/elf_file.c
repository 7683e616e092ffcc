#include "backend/machine/elf_file.h"

#include "files.h"
#include "text.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_BYTES (64 * KIB)
/* MiniDebugInfo that unpacks to more, or needs a larger dictionary, is ignored. xz -9 needs 65 MiB. */
#define MAX_EMBEDDED_BYTES (256 * MIB)
#define MAX_XZ_MEMORY (80 * MIB)

int elf_open_named(const char *path, struct error *err)
{
	int fd = path[0] == '/' ? open_regular(path) : -ENOENT;

	if (fd == -EINVAL)
		return error_at(err, path, EINVAL, "%.200s is not a regular file outside this mount", path);
	if (fd < 0)
		return error_at(err, path, fd == -EACCES || fd == -EMFILE || fd == -ENOMEM ? -fd : EINVAL,
				"cannot open %.200s: %s", path, path[0] == '/' ? strerror(-fd) : "give its full path");
	return fd;
}

static void library_init(void)
{
	elf_version(EV_CURRENT);
}

Elf *elf_read(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	Elf *elf;

	pthread_once(&once, library_init);
	elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) != ELF_K_ELF)
		elf_release(&elf);
	return elf;
}

void elf_release(Elf **elf)
{
	if (*elf)
		elf_end(*elf);
	*elf = NULL;
}

bool elf_build_id(Elf *elf, struct build_id *id)
{
	const void *bytes;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	*id = (struct build_id){ 0 };
	if (size <= 0)
		return false;
	id->size = (uint8_t)min_u64((uint64_t)size, sizeof(id->bytes));
	memcpy(id->bytes, bytes, id->size);
	return true;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < min_u64(id->size, sizeof(id->bytes)); i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *own = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;

		if (own && !strcmp(own, name) && header->sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}

/* What a program says of its debug file. */
struct debug_wanted {
	struct build_id id;
	const char *link;
	GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word wanted)
{
	uint8_t block[BLOCK_BYTES];
	uLong crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		crc = crc32(crc, block, (uInt)got);
	return !got && crc == wanted;
}

PRINTF(2, 3) static int open_if_wanted(const struct debug_wanted *wanted, const char *format, ...)
{
	Elf *elf SCOPED(elf_release) = NULL;
	char path[2 * PATH_MAX];
	struct build_id id;
	va_list args;
	int fd;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	fd = open_regular(path);
	elf = elf_read(fd);
	if (elf_build_id(elf, &id) && wanted->id.size ? !memcmp(&id, &wanted->id, sizeof(id))
						      : elf && wanted->link && has_crc(fd, wanted->crc))
		return fd;
	fd_close(&fd);
	return -ENOENT;
}

int elf_open_debug_file(Elf *elf, const char *root, const char *path)
{
	const char *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0, fd = -ENOENT;
	struct debug_wanted wanted = { 0 };

	wanted.link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.crc) : NULL;
	if (elf_build_id(elf, &wanted.id)) {
		struct build_id_text hex = build_id_text(&wanted.id);

		fd = open_if_wanted(&wanted, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, hex.text, hex.text + 2);
	}
	if (!wanted.link)
		return fd;
	/* A debug file in another folder may have the program's own name, and the program must not pass for it. */
	if (fd < 0 && strcmp(wanted.link, slash ? slash + 1 : path) != 0)
		fd = open_if_wanted(&wanted, "%s%.*s/%s", root, folder, path, wanted.link);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s%.*s/.debug/%s", root, folder, path, wanted.link);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s/usr/lib/debug%.*s/%s", root, folder, path, wanted.link);
	return fd;
}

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
