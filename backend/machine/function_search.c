#include "backend/machine/function_search.h"

#include "backend/machine/elf_file.h"
#include "backend/machine/function_name.h"
#include "files.h"
#include "text.h"

/* The bit of a dynamic symbol's version that says that new programs do not link to it. */
#define VERSION_HIDDEN 0x8000

/* Of the symbols that have the name, only those of the best fit count. */
enum fit {
	FIT_NONE,
	FIT_PIECE,       /* a part that the compiler split off, and that the rest of the function leads to */
	FIT_OLD_VERSION, /* kept for old programs, and often a wrapper of the new one */
	FIT_WHOLE,
};

struct search {
	Elf *elf;
	struct suggestions near;
	struct buf room;
	found_list *found;
	enum fit fit;
	bool indirect, too_many, failed;
};

void found_list_fini(found_list *found)
{
	vec_each(function, found)
		free(function->symbol);
	vec_fini(found);
}

static bool file_offset(Elf *elf, uint64_t address, uint64_t *offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
			*offset = address - segment.p_vaddr + segment.p_offset;
			return true;
		}
	}
	return false;
}

/* Whether the dynamic table has this name at this address only in versions that are not the default. */
static bool is_old_version(Elf *elf, const char *name, uint64_t address)
{
	GElf_Shdr header;
	Elf_Data *versions = elf_getdata(elf_section(elf, ".gnu.version", &header), NULL);
	Elf_Data *symbols = elf_getdata(elf_section(elf, ".dynsym", &header), NULL);
	size_t length = strcspn(name, "@");
	GElf_Versym version;
	GElf_Sym symbol;
	bool old = false;

	for (int i = 0; gelf_getsym(symbols, i, &symbol) && gelf_getversym(versions, i, &version); i++) {
		const char *own = symbol.st_value == address ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;

		if (!own || strlen(own) != length || strncmp(own, name, length) != 0)
			continue;
		if (!(version & VERSION_HIDDEN))
			return false;
		old = true;
	}
	return old;
}

static enum fit fit_of(struct search *search, const char *name, const GElf_Sym *symbol)
{
	const char *wanted = search->near.wanted, *shown = function_name(name, &search->room);
	size_t length = strlen(wanted);

	search->failed |= search->room.failed;
	if (!has_prefix(name, wanted) || (name[length] && name[length] != '@')) {
		if (strcmp(shown, wanted) != 0) {
			if (!search->fit)
				suggestions_offer(&search->near, shown);
			return FIT_NONE;
		}
		if (strstr(name, ".cold") || strstr(name, ".part."))
			return FIT_PIECE;
	}
	return is_old_version(search->elf, name, symbol->st_value) ? FIT_OLD_VERSION : FIT_WHOLE;
}

static void consider(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;
	struct found_function function = { .size = symbol->st_size };
	enum fit fit = fit_of(search, name, symbol);

	if (!fit || fit < search->fit || !file_offset(search->elf, symbol->st_value, &function.offset))
		return;
	if (fit > search->fit) {
		found_list_fini(search->found);
		search->indirect = search->too_many = false;
		search->fit = fit;
	}
	search->indirect |= GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
	vec_each(known, search->found)
		if (known->offset == function.offset)
			return;
	if (search->found->count == MAX_NAMESAKES) {
		search->too_many = true;
		return;
	}
	function.symbol = strdup(name);
	if (!function.symbol || !vec_push(search->found, function)) {
		free(function.symbol);
		search->failed = true;
	}
}

/* Takes off the quotes, and undoes the escapes that the tables write. */
static const char *plain_name(const char *name, struct buf *out)
{
	size_t length = strlen(name), quoted = length > 1 && name[0] == '"' && name[length - 1] == '"';
	uint64_t byte;

	for (size_t i = quoted; i < length - quoted; i++) {
		if (has_prefix(name + i, "\\x") && i + 4 <= length && parse_digits(name + i + 2, 2, 16, &byte) &&
		    byte) {
			buf_char(out, (char)byte);
			i += 3;
		} else {
			buf_char(out, name[i]);
		}
	}
	return buf_text(out);
}

static int judge(const struct search *search, const char *path, const char *name, struct error *err)
{
	const char *wanted = search->near.wanted;

	if (search->failed)
		return error_oom(err);
	if (search->indirect)
		return error_at(
			err, name, EINVAL,
			"'%.100s' is an indirect function (IFUNC): its symbol is a resolver, which runs once to pick "
			"an implementation for the CPU. Name the implementation, as `samples` shows it; that may "
			"need the debug file of %.200s",
			wanted, path);
	if (search->too_many)
		return error_at(err, name, E2BIG,
				"more than %d functions are called '%.100s'; name one by its symbol, such as %.300s",
				MAX_NAMESAKES, wanted, search->found->items[0].symbol);
	if (search->found->count)
		return 0;
	error_format(err, EINVAL, "%.200s has no function '%.100s'", path, wanted);
	error_blame(err, name);
	if (*wanted && wanted[strlen(wanted) - 1] == ')')
		error_append(err, "; leave out the parameters, or pick one overload by its mangled symbol");
	suggestions_append(&search->near, err);
	return -EINVAL;
}

int functions_find(int fd, const char *path, const char *name, found_list *found, struct error *err)
{
	SCOPED_BUF(wanted);
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	int debug_fd SCOPED(fd_close) = elf ? elf_open_debug_file(elf, "", path) : -1;
	Elf *debug SCOPED(elf_release) = elf_read(debug_fd);
	struct search search = { .elf = elf, .near.wanted = plain_name(name, &wanted), .found = found };

	if (!elf)
		return error_at(err, path, EINVAL, "%.200s is not an ELF file", path);
	search.failed = wanted.failed;
	if (elf_visit_functions(elf, consider, &search))
		search.failed = true;
	if (elf_visit_functions(debug, consider, &search))
		search.failed = true;
	buf_fini(&search.room);
	return judge(&search, path, name, err);
}

int functions_require_one(const found_list *found, const char *name, const char *user, struct error *err)
{
	SCOPED_BUF(wanted);

	if (found->count == 1)
		return 0;
	error_format(err, EINVAL, "%zu functions are called '%.100s', and %s needs one; give its symbol or its offset:",
		     found->count, plain_name(name, &wanted), user);
	error_blame(err, name);
	for (size_t i = 0; i < min_u64(found->count, 4); i++)
		error_append(err, "%s %.90s at %#llx", i ? "," : "", found->items[i].symbol,
			     (unsigned long long)found->items[i].offset);
	return -EINVAL;
}
