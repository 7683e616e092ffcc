#include "backend/symbols/kernel.h"
#include "backend/symbols/symbols.h"

#include "backend/recording/recording.h"
#include "backend/symbols/hold.h"
#include "backend/symbols/locate.h"
#include "credentials.h"
#include "errand.h"
#include "files.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* kallsyms gives no sizes, so this limits how far the last symbol before an unused range reaches. */
#define LONGEST_FUNCTION (256 * KIB)
#define RUNNING_LIST_NS (60 * NS_PER_S)

/* ADDRESS TYPE NAME [MODULE] */
static void add_line(void *context, char *line)
{
	uint64_t start = strtoull(line, &line, 16);
	const char *type = take_word(&line), *name = take_word(&line);
	struct symbol symbol = { start, start + min_u64(LONGEST_FUNCTION, UINT64_MAX - start), .open_ended = true };

	if (start && *name && *name != '$' && strchr("TWDB", toupper((unsigned char)*type)))
		symbol_table_add(context, symbol, name, take_word(&line));
}

static void load_list(struct image *image, void *fd)
{
	visit_lines(*(int *)fd, add_line, &image->table);
}

static void load_running_list(struct image *image, void *fd)
{
	image->cached.expires_ns = (now_ns() / RUNNING_LIST_NS + 1) * RUNNING_LIST_NS;
	load_list(image, fd);
}

static void use_list(struct kernel *kernel, int opened, uint64_t key)
{
	int fd SCOPED(fd_close) = opened;

	if (fd < 0)
		return;
	kernel->image = image_get(key ? key : file_cache_key(fd, 1), key ? load_running_list : load_list, &fd);
	kernel->failed = !kernel->image;
}

static int held_list = -1;

void symbols_hold_kernel(void)
{
	if (held_list < 0)
		held_list = open_regular("/proc/kallsyms");
}

/* Modules and BPF programs come and go, so a copy serves new readers only for a while. */
static void use_running_list(struct kernel *kernel, const struct capture *capture)
{
	int fd = held_list >= 0 && !acting_user()->restricted ? fcntl(held_list, F_DUPFD_CLOEXEC, 0)
							      : open_regular("/proc/kallsyms");
	uint64_t key = now_ns() / RUNNING_LIST_NS;
	char start[256] = "";
	struct stat file;
	SCOPED_BUF(modules);

	/* A snapshot gets a copy that never changes, which unlike the kernel's own file has a size. */
	fd = hold_fix_text(capture, NO_PID, fd);
	if (fd >= 0 && !fstat(fd, &file) && file.st_size) {
		use_list(kernel, fd, 0);
		return;
	}
	/* The kernel shows zeros to those who may not know its addresses, and they must not share the others' copy. */
	if (fd >= 0 && pread(fd, start, sizeof(start), 0) <= 0)
		fd_close(&fd);
	key = hash_bytes(start, sizeof(start), hash_bytes(&acting_user()->restricted, sizeof(bool), key));
	file_read(AT_FDCWD, &modules, "/proc/modules");
	use_list(kernel, fd, hash_bytes(modules.data, modules.size, key) | 1);
}

static const struct mapping *main_mapping(const struct space *space)
{
	space_each(mapping, space)
		if (has_prefix(mapping->file->path, KERNEL_MAP_NAME))
			return mapping;
	return NULL;
}

/*
 * Finds how far KASLR moved the kernel. The mapping's name ends in a symbol's name, as in [kernel.kallsyms]_text, and
 * its offset is the address that this symbol had during the capture.
 */
static uint64_t find_shift(const struct symbol_table *table, const struct mapping *text)
{
	const char *reference = text->file->path + strlen(KERNEL_MAP_NAME);

	/* The names still hold the aliases that sealing dropped, so an alias is found by its place among them. */
	for (size_t at = 0; text->offset && *reference && at < table->names.size;) {
		const char *name = table->names.data + at, *module = name + strlen(name) + 1;

		if (!strcmp(name, reference)) {
			vec_each(symbol, &table->symbols)
				if (symbol->name >= at && !*symbol_module(table, symbol))
					return symbol->start - text->offset;
		}
		at = (size_t)(module - table->names.data) + strlen(module) + 1;
	}
	return 0;
}

struct search {
	struct capture *capture;
	const char *given; /* by kallsyms=; the capture owns it */
	struct build_id id;
	struct kernel kernel;
};

static void find_list(void *data)
{
	struct search *search = data;

	if (search->given)
		use_list(&search->kernel, open_regular(search->given), 0);
	else if (search->kernel.running)
		use_running_list(&search->kernel, search->capture);
	else
		use_list(&search->kernel, locate_cached(search->capture, &search->id, "kallsyms"), 0);
}

static void discard_search(void *data)
{
	struct search *search = data;

	image_put(search->kernel.image);
	capture_put(search->capture);
}

void kernel_load(struct kernel *kernel, struct capture *capture, const struct space *space)
{
	if (kernel->loaded)
		return;
	const struct errand errand = { find_list, discard_search, .key = hash_bytes("kallsyms", 8, 0) };
	const struct mapping *text = main_mapping(space);
	struct search search = { .capture = capture_get(capture) };

	search.given = capture_recording(capture) ? recording_kallsyms(capture_recording(capture)) : NULL;
	kernel->loaded = true;
	kernel->running = !search.given && capture_is_of_this_kernel(capture);
	search.kernel = *kernel;
	if (text)
		locate_recorded_id(capture, text->file, &search.id);
	kernel->error = errand_run(&errand, &search, sizeof(search));
	kernel->failed = kernel->error == -ENOMEM;
	if (kernel->error)
		return;
	*kernel = search.kernel;
	capture_put(capture);
	if (kernel->image && text)
		kernel->shift = find_shift(&kernel->image->table, text);
	kernel->running &= !kernel->shift;
}

/* Whether a mapping named [snd_pcm] or /lib/modules/.../snd-pcm.ko.xz is of the module [snd_pcm]. */
static bool is_module(const char *path, const char *module)
{
	const char *name = strrchr(path, '/');

	if (!name || !*module)
		return !strcmp(path, module);
	for (name++, module++; *name && (*name == *module || (*name == '-' && *module == '_')); name++)
		module++;
	return *name == '.' && *module == ']';
}

/* Whether the list still has the mapping's module at the mapping's start, and so describes the same layout. */
static bool is_in_place(const struct symbol_table *table, const struct mapping *mapping)
{
	size_t first = vec_bisect(&table->symbols, start, <, mapping->start);

	return first < table->symbols.count &&
	       is_module(mapping->file->path, symbol_module(table, &table->symbols.items[first]));
}

void kernel_lookup(const struct kernel *kernel, const struct mapping *mapping, uint64_t address,
		   struct location *location, uint64_t *before, uint64_t *after)
{
	bool in_module = mapping && !has_prefix(mapping->file->path, KERNEL_MAP_NAME);
	const struct symbol_table *table = kernel->image ? &kernel->image->table : NULL;
	struct symbol *symbol = table ? symbol_table_find(table, address + kernel->shift, before, after) : NULL;
	const char *module = symbol ? symbol_module(table, symbol) : "";

	location->kernel = true;
	location->dso = in_module ? mapping->file->path : mapping ? KERNEL_MAP_NAME : NULL;
	/* Modules do not move with the kernel, so a list from another boot says nothing about them. */
	if (!symbol || (*module && kernel->shift))
		return;
	/*
	 * A module's mapping can be longer than its code, and cover other modules or BPF programs. The list knows
	 * better, unless the module has gone and something else has taken its place.
	 */
	if (in_module && !is_module(mapping->file->path, module)) {
		if (!*module || symbol->start < mapping->start || !is_in_place(table, mapping))
			return;
		in_module = false;
	}
	location->symbol = symbol_name(table, symbol);
	if (!in_module)
		location->dso = *module ? module : KERNEL_MAP_NAME;
}

void kernel_lookup_code(const struct space *code, uint64_t address, struct location *location, uint64_t *before,
			uint64_t *after)
{
	const struct mapping *found = space_find(code, address), *near = space_from(code, address - *before);

	if (found) {
		location->symbol = found->file->path;
		location->dso = found->file->flags == PERF_RECORD_KSYMBOL_TYPE_BPF ? "[bpf]" : KERNEL_MAP_NAME;
		*before = address - found->start;
		*after = found->end - address;
	} else if (near && (near->start < address || near->start - address < *after)) {
		*before = 0;
		*after = 1;
	}
}

int kernel_open_core(uint64_t address, struct image_segment *segment)
{
	int fd = open_regular("/proc/kcore");
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	GElf_Phdr part;

	for (int i = 0; elf && gelf_getphdr(elf, i, &part); i++) {
		if (part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz) {
			*segment = (struct image_segment){ part.p_offset, part.p_filesz, part.p_vaddr };
			return fd;
		}
	}
	fd_close(&fd);
	return -ENOENT;
}
