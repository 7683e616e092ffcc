/* Names by address. One thread fills and seals it; then any may search it. All zeros is an empty one. */
#pragma once

#include "base.h"

/* In the order in which aliases are preferred. Among those of a JIT, the last added wins. */
enum symbol_rank { RANK_WEAK, RANK_LOCAL, RANK_GLOBAL, RANK_JIT };

struct symbol {
	uint64_t start, end;
	char *demangled;
	uint32_t name; /* an offset in `names`, where the module's name follows it */
	uint8_t rank;
	bool open_ended; /* it has no size, and `end` is only a limit */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	struct buf names;
};

/* `module` is "" outside the kernel's modules. */
void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name, const char *module);
void symbol_table_seal(struct symbol_table *table);
void symbol_table_fini(struct symbol_table *table);
/* Also says how many bytes before the address, and from it on, have the same answer. */
struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *before, uint64_t *after);
/* Demangled. */
const char *symbol_name(const struct symbol_table *table, struct symbol *symbol);
const char *symbol_module(const struct symbol_table *table, const struct symbol *symbol);
