/* What we read from executables, with libelf. */
#pragma once

#include "base.h"

#include <gelf.h>

struct build_id {
	uint8_t size, bytes[20];
};

struct build_id_text {
	char text[41];
};

struct build_id_text build_id_text(const struct build_id *id);
/* Older recordings pad a short id with zeros, and do not give its size. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Like open_regular, for a file that a user named: a failure is also explained in `err`. */
int elf_open_named(const char *path, struct error *err);

/* NULL if it is no ELF file. The file is read, not mapped, so it may shrink without harm. */
Elf *elf_read(int fd);
void elf_release(Elf **elf);
bool elf_build_id(Elf *elf, struct build_id *id);
/* The section of that name, if the file holds its bytes. */
Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header);
/*
 * The separate debug file, found under `root` by build id or by debug link. It has the same build id, or, if either
 * file has none, the link's CRC. Returns a descriptor or -errno.
 */
int elf_open_debug_file(Elf *elf, const char *root, const char *path);

typedef void (*symbol_visitor)(void *context, const char *name, const GElf_Sym *symbol);
/*
 * Visits the symbols that name code: those of the full table, the dynamic one and the MiniDebugInfo. A name is valid
 * only during its visit. Returns 0 or -ENOMEM.
 */
int elf_visit_functions(Elf *elf, symbol_visitor visit, void *context);
