/* The kernel's part of a cargo: the three files of perf's kcore_dir, and the links by which its cache finds them. */
#include "backend/recording/recording.h"
#include "backend/symbols/builds.h"
#include "backend/symbols/cargo_state.h"
#include "backend/symbols/reader.h"
#include "text.h"

#include <inttypes.h>

/* Code is taken in aligned windows. No run of instructions without a branch is long enough to skip one. */
#define WINDOW_BYTES (256 * KIB)
#define PAGE_BYTES 4096

void kernel_cargo_fini(struct kernel_cargo *kernel)
{
	buf_fini(&kernel->symbols);
	buf_fini(&kernel->modules);
	map_fini(&kernel->seen);
	vec_fini(&kernel->windows);
}

/* The list that the tables use, at the addresses of the capture. `text` is the kernel's own mapping, or NULL. */
static void write_symbols(const struct kernel *kernel, const struct mapping *text, struct buf *out)
{
	const struct symbol_table *table = &kernel->image->table;
	const char *reference = text && text->offset ? text->file->path + strlen(KERNEL_MAP_NAME) : "";

	vec_each(symbol, &table->symbols) {
		const char *module = symbol_module(table, symbol), *name = table->names.data + symbol->name;
		uint64_t address = symbol->start - kernel->shift;

		if (*module && kernel->shift)
			continue;
		buf_printf(out, "%016" PRIx64 " T %s%s%s\n", address, name, *module ? "\t" : "", module);
		/*
		 * perf places the list by this symbol, which the table drops if it has a better name for the address.
		 */
		if (text && *reference && address == text->offset && strcmp(name, reference) != 0)
			buf_printf(out, "%016" PRIx64 " T %s\n", address, reference);
	}
}

/* A line of /proc/modules for a mapping named [snd_pcm] or /lib/modules/.../snd-pcm.ko.xz. */
static void write_module(const struct mapping *mapping, struct buf *out)
{
	const char *path = mapping->file->path, *name = strrchr(path, '/');

	for (name = name ? name + 1 : path + (*path == '['); *name && !strchr(".] \n", *name); name++)
		buf_char(out, (char)(*name == '-' ? '_' : *name));
	buf_printf(out, " %" PRIu64 " 0 - Live 0x%" PRIx64 "\n", mapping->end - mapping->start, mapping->start);
}

static void describe(struct cargo *cargo, const struct tasks *tasks)
{
	const struct space *space = tasks_space(tasks, NO_PID);
	const struct mapping *text = NULL;
	int error = -ENOENT;

	space_each(mapping, space) {
		if (!has_prefix(mapping->file->path, KERNEL_MAP_NAME))
			write_module(mapping, &cargo->kernel.modules);
		else if (!text)
			text = mapping;
	}
	if (text)
		error = symbols_find_kernel(cargo->symbols, tasks, text, &cargo->kernel.id);
	if (error)
		cargo_add_missing(cargo, KERNEL_MAP_NAME, error);
	else
		write_symbols(&cargo->symbols->kernel, text, &cargo->kernel.symbols);
}

void cargo_reach_kernel(struct cargo *cargo, const struct tasks *tasks, const struct mapping *mapping, uint64_t address,
			bool traced)
{
	struct kernel_cargo *kernel = &cargo->kernel;
	uint64_t start = address / WINDOW_BYTES * WINDOW_BYTES, last = start + WINDOW_BYTES - 1;

	if (!kernel->reached && tasks_space(tasks, NO_PID)) {
		kernel->reached = true;
		describe(cargo, tasks);
	}
	if (!mapping)
		return;
	/* perf names nothing outside a kcore that it finds, so that has the sampled places too. */
	kernel->traced |= traced;
	start = max_u64(start, mapping->start);
	last = min_u64(last, mapping->end - 1);
	if (!map_find(&kernel->seen, start))
		cargo->failed |= !map_insert(&kernel->seen, start) ||
				 !vec_push(&kernel->windows, (struct section){ start, last - start + 1 });
}

static int compare_windows(const void *a, const void *b)
{
	return compare_u64(((const struct section *)a)->offset, ((const struct section *)b)->offset);
}

typedef VEC(struct core_part) core_parts;

/* Finds the windows in the kernel's core file, and joins those that touch, since an instruction may lie in both. */
static int find_code(struct cargo *cargo, core_parts *parts)
{
	const struct recording *recording = capture_recording(cargo->capture);
	int result = -ENOENT;

	if (!cargo->symbols->kernel.running && !(recording && recording_kcore(recording)))
		return -ENOENT;
	vec_sort(&cargo->kernel.windows, compare_windows);
	vec_each(window, &cargo->kernel.windows) {
		struct mapping *before = parts->count ? &vec_last(parts)->mapping : NULL;
		struct core_part part;

		result = carried_find_core(cargo->capture, window->offset, &part);
		if (result == -ENOENT)
			continue;
		if (result)
			return result;
		part.mapping.offset += window->offset - part.mapping.start;
		part.mapping.start = window->offset;
		part.mapping.end = min_u64(part.mapping.end, window->offset + window->size);
		if (before && before->end == part.mapping.start &&
		    before->offset + (before->end - before->start) == part.mapping.offset)
			before->end = part.mapping.end;
		else if (parts->count == PN_XNUM - 1 || !vec_push(parts, part))
			return -ENOMEM;
	}
	return parts->count ? 0 : result;
}

static void write_core(struct cargo *cargo, const core_parts *parts, struct cargo_item *item)
{
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB,
					   EV_CURRENT },
			      .e_type = ET_CORE,
			      .e_machine = parts->items[0].machine,
			      .e_version = EV_CURRENT,
			      .e_phoff = sizeof(header),
			      .e_ehsize = sizeof(header),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = (uint16_t)parts->count };
	uint64_t first = round_up(sizeof(header) + parts->count * sizeof(Elf64_Phdr), PAGE_BYTES), at = first;

	item->is_private = true;
	item->mapping = parts->items[0].mapping;
	buf_add(&item->text, &header, sizeof(header));
	vec_each(part, parts) {
		uint64_t size = part->mapping.end - part->mapping.start;
		Elf64_Phdr load = { PT_LOAD, PF_R | PF_W | PF_X, at, part->mapping.start, 0, size, size, 1 };

		buf_add(&item->text, &load, sizeof(load));
		cargo->failed |= !vec_push(&item->extents, (struct section){ part->mapping.offset, size });
		at += size;
	}
	buf_fill(&item->text, 0, first - item->text.size);
}

static void add_text(struct cargo *cargo, const char *name, struct buf *text)
{
	struct cargo_item *item = cargo_add(cargo, "/kcore_dir/%s", name);

	if (!item)
		return;
	item->is_private = true;
	item->text = *text;
	*text = (struct buf){ 0 };
}

static void set_link(struct cargo_item *item, const char *target)
{
	if (!item)
		return;
	item->is_link = true;
	buf_str(&item->text, target);
}

static void list_code(struct cargo *cargo)
{
	core_parts parts = { 0 };
	int error = find_code(cargo, &parts);
	struct cargo_item *item = error || !parts.count ? NULL : cargo_add(cargo, "/kcore_dir/kcore");

	cargo->failed |= error == -ENOMEM;
	if (error)
		cargo_add_missing(cargo, KCORE_NAME, error);
	if (item)
		write_core(cargo, &parts, item);
	if (item && cargo->kernel.id.size)
		set_link(cargo_add(cargo, "/" KCORE_NAME "/%s/0", build_id_text(&cargo->kernel.id).text),
			 "../../kcore_dir");
	vec_fini(&parts);
}

void cargo_list_kernel(struct cargo *cargo)
{
	struct kernel_cargo *kernel = &cargo->kernel;

	cargo->failed |= kernel->symbols.failed;
	if (kernel->traced)
		list_code(cargo);
	if (!kernel->symbols.size)
		return;
	add_text(cargo, "kallsyms", &kernel->symbols);
	add_text(cargo, "modules", &kernel->modules);
	if (!kernel->id.size)
		return;
	set_link(cargo_add(cargo, "/" KERNEL_MAP_NAME "/%s", build_id_text(&kernel->id).text), "../kcore_dir");
	cargo_add_build(cargo, KERNEL_MAP_NAME, "/" KERNEL_MAP_NAME, &kernel->id);
}
