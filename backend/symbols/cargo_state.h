/* The inside of a struct cargo, for cargo.c and cargo_kernel.c. */
#pragma once

#include "backend/symbols/cargo.h"
#include "backend/symbols/carried.h"

struct kernel_cargo {
	bool reached, traced;
	struct build_id id;
	struct buf symbols, modules;
	struct map seen;
	VEC(struct section) windows; /* of addresses */
};

struct cargo {
	struct capture *capture;
	struct symbols *symbols;
	struct map seen;  /* by symbols_file_key */
	struct map files; /* by mapped_file.key */
	struct map jit_names;
	struct map names; /* of the items */
	struct kernel_cargo kernel;
	struct cargo_list list;
	struct buf missing;
	bool failed;
};

/* Adds an empty item under .debug. NULL if it is there already, or without memory. Valid until the next is added. */
struct cargo_item *cargo_add(struct cargo *cargo, const char *format, ...) PRINTF(2, 3);
/* Adds the link by which perf finds the folder of a build. */
void cargo_add_build(struct cargo *cargo, const char *path, const char *folder, const struct build_id *id);
void cargo_add_missing(struct cargo *cargo, const char *path, int error);

/* `mapping` may be NULL. */
void cargo_reach_kernel(struct cargo *cargo, const struct tasks *tasks, const struct mapping *mapping, uint64_t address,
			bool traced);
void cargo_list_kernel(struct cargo *cargo);
void kernel_cargo_fini(struct kernel_cargo *kernel);
