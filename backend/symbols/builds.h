/* Which build of an executable a mapping holds, and whether this machine has that build. */
#pragma once

#include "backend/machine/elf_file.h"
#include "backend/symbols/symbols.h"

/* Whether the mapping's name is a path, rather than [vdso], //anon or the like. */
bool mapping_names_file(const struct mapped_file *file);
/* Whether the mapping is neither a file nor the vDSO. Code made by a JIT compiler lies in such mappings. */
bool mapping_is_anonymous(const struct mapping *mapping);

/* Two mappings get the same key if they are of the same build of the same file. */
uint64_t symbols_file_key(const struct symbols *symbols, const struct mapping *mapping);
/*
 * Both return 0 if this machine has what is needed to name the mapping's addresses, and -errno if not. Either way
 * they set `id` to its build id, whose size is 0 if it is unknown. The second is for the kernel and its modules.
 */
int symbols_find_file(struct symbols *symbols, const struct mapping *mapping, struct build_id *id);
int symbols_find_kernel(struct symbols *symbols, const struct tasks *tasks, const struct mapping *mapping,
			struct build_id *id);

/*
 * The build id of the file that a live capture's process mapped; its size is 0 if the file has none. Returns 0, or
 * -errno if that file can no longer be opened.
 */
int live_file_build_id(struct capture *capture, const struct mapping *mapping, struct build_id *id);
/* These append the path at which a mapping's file was found, and its bytes, to at most a limit. 0 or -errno. */
int mapped_file_place(struct capture *capture, const struct mapping *mapping, struct buf *path);
int mapped_file_bytes(struct capture *capture, const struct mapping *mapping, size_t limit, struct buf *bytes);
/* The build id of the running kernel. Returns 0, or -ENOENT if the kernel shows none. */
int live_kernel_build_id(struct build_id *id);
/* The word that tables give for a failure to find a file, or NULL for 0. */
const char *symbols_reason(int error);
