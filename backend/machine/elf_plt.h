/* The stubs through which a program calls into its libraries. No symbol table lists them. */
#pragma once

#include "backend/machine/elf_file.h"

typedef void (*stub_visitor)(void *context, const char *name, uint64_t start, uint64_t end);
/* Visits each stub whose target is known, with a name such as qsort@plt. Returns 0 or -ENOMEM. */
int elf_visit_stubs(Elf *elf, stub_visitor visit, void *context);
