#include "backend/symbols/builds.h"

#include "backend/symbols/locate.h"
#include "backend/symbols/reader.h"
#include "files.h"

uint64_t symbols_file_key(const struct symbols *symbols, const struct mapping *mapping)
{
	return locate_key(symbols->capture, mapping);
}

int symbols_find_file(struct symbols *symbols, const struct mapping *mapping, struct build_id *id)
{
	int fd SCOPED(fd_close) = locate_file(symbols->capture, mapping);
	Elf *elf SCOPED(elf_release) = elf_read(fd);

	locate_recorded_id(symbols->capture, mapping->file, id);
	if (!id->size)
		elf_build_id(elf, id);
	return fd < 0 ? fd : 0;
}

int symbols_find_kernel(struct symbols *symbols, const struct tasks *tasks, const struct mapping *mapping,
			struct build_id *id)
{
	const struct kernel *kernel = &symbols->kernel;
	bool is_main = has_prefix(mapping->file->path, KERNEL_MAP_NAME);

	locate_recorded_id(symbols->capture, mapping->file, id);
	if (is_main && !capture_recording(symbols->capture))
		live_kernel_build_id(id);
	kernel_load(&symbols->kernel, symbols->capture, tasks_space(tasks, NO_PID));
	if (kernel->failed)
		return -ENOMEM;
	/* A list from another boot can be shifted to fit the kernel, but not its modules. */
	return kernel->image && kernel->image->table.symbols.count && (is_main || !kernel->shift) ? 0 : -ENOENT;
}

int live_file_build_id(const struct mapping *mapping, struct build_id *id)
{
	int fd SCOPED(fd_close) = live_file_open(mapping);
	Elf *elf SCOPED(elf_release) = elf_read(fd);

	elf_build_id(elf, id);
	return fd < 0 ? fd : 0;
}
