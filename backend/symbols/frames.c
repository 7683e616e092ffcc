#include "backend/symbols/frames.h"

#include "backend/symbols/builds.h"
#include "backend/symbols/fetch.h"
#include "backend/symbols/reader.h"
#include "resident.h"

#define MAX_TABLES 512

/* libdw changes these as it reads them, so each reader has its own. */
struct frame_tables {
	Elf *elf, *debug;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf;
};

static void tables_fini(void *result)
{
	struct frame_tables *tables = result;

	dwarf_cfi_end(tables->eh_frame);
	dwarf_end(tables->dwarf);
	elf_release(&tables->elf);
	elf_release(&tables->debug);
}

void symbols_drop_frames(struct symbols *symbols)
{
	map_each(slot, &symbols->frames) {
		tables_fini(slot->pointer);
		free(slot->pointer);
	}
	map_fini(&symbols->frames);
}

/* Opening it reads every debug section, so only where there is something to gain. */
static Dwarf *open_debug_frame(Elf *elf)
{
	GElf_Shdr header;

	return elf_section(elf, ".debug_frame", &header) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static void tables_load(int fd, int debug_fd, void *result)
{
	struct frame_tables *tables = result;

	tables->elf = elf_read(fd);
	tables->debug = elf_read(debug_fd);
	tables->eh_frame = tables->elf ? dwarf_getcfi_elf(tables->elf) : NULL;
	tables->dwarf = open_debug_frame(tables->elf);
	if (!tables->dwarf)
		tables->dwarf = open_debug_frame(tables->debug);
	elf_cntl(tables->elf, ELF_C_FDDONE);
	elf_cntl(tables->debug, ELF_C_FDDONE);
}

static struct frame_tables *tables_of(struct symbols *symbols, const struct mapping *mapping, uint64_t key)
{
	static const struct file_use use = { tables_load, tables_fini, sizeof(struct frame_tables),
					     .wants_debug_file = true };
	struct frame_tables *tables = map_pointer(&symbols->frames, key);

	if (tables)
		return tables;
	if (symbols->frames.count >= MAX_TABLES)
		symbols_drop_frames(symbols);
	tables = map_add_zeroed(&symbols->frames, key, sizeof(*tables));
	symbols->failed |= !tables || fetch_mapped(symbols->capture, mapping, &use, tables) == -ENOMEM;
	/* libdw allocates without asking. */
	if (tables && resident_admit(0)) {
		tables_fini(tables);
		*tables = (struct frame_tables){ 0 };
		symbols->failed = true;
	}
	return tables;
}

Dwarf_Frame *symbols_frame(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address)
{
	const struct mapping *mapping = space_find(tasks_space(tasks, pid), address);
	const struct image *image = mapping && !mapping_is_anonymous(mapping) ? symbols_image(symbols, mapping) : NULL;
	uint64_t offset = image ? address - mapping->start + mapping->offset : 0;
	const struct image_segment *segment = image ? image_segment(image, offset) : NULL;
	const struct frame_tables *tables = segment ? tables_of(symbols, mapping, image->cached.key) : NULL;
	Dwarf_Frame *frame;

	if (!tables)
		return NULL;
	address = offset - segment->offset + segment->address;
	if (!dwarf_cfi_addrframe(tables->eh_frame, address, &frame) ||
	    !dwarf_cfi_addrframe(dwarf_getcfi(tables->dwarf), address, &frame))
		return frame;
	return NULL;
}
