/*
 * A table of symbols, searched by address. It starts zeroed. One thread fills it and calls symbol_table_seal; after
 * that any thread may search it. If memory runs out while it is filled, `names.failed` is set.
 */
#pragma once

#include "base.h"

/* Of several symbols at one address, the one of highest rank is used. Among a JIT's, the last one added is. */
enum symbol_rank { RANK_WEAK, RANK_LOCAL, RANK_GLOBAL, RANK_JIT };

struct symbol {
	uint64_t start, end;
	char *shown;   /* set by the first symbol_name; allocated, unless it is the name in `names` */
	uint32_t name; /* an offset in `names`, where the module's name follows it */
	uint8_t rank;
	bool open_ended; /* it has no size, and `end` is only a limit */
	uint16_t outer;  /* how many places back the symbol is that this one begins in; 0 for none */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	struct buf names;
};

/* `module` is "" outside the kernel's modules. */
void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name, const char *module);
void symbol_table_seal(struct symbol_table *table);
void symbol_table_fini(struct symbol_table *table);
/*
 * Returns the symbol that holds the address, or NULL. The same answer holds for `*before` bytes below the address and
 * `*after` bytes from it on, which lets callers cache it.
 */
struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *before, uint64_t *after);
/* If the symbol is only a label inside a function, as assembly has them, returns that function. Otherwise NULL. */
struct symbol *symbol_owner(struct symbol *symbol);
/* The symbol's name, as function_name spells it. */
const char *symbol_name(const struct symbol_table *table, struct symbol *symbol);
const char *symbol_module(const struct symbol_table *table, const struct symbol *symbol);
