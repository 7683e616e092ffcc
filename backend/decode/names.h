/* A cache of the symbol and dso columns as finished text. It pays because a trace keeps visiting the same code. */
#pragma once

#include "backend/symbols/symbols.h"

struct name_slot;

/* names_fini is safe on a zeroed struct, and after names_init has failed. */
struct names {
	struct symbols *symbols;
	const struct tasks *tasks;
	uint64_t serial;
	uint32_t pid;
	uint64_t space_key; /* differs for each input and process, and changes with its mappings or the kernel's */
	struct name_slot *slots;
	struct buf text;
};

int names_init(struct names *names, struct capture *capture, const struct tasks *tasks);
void names_fini(struct names *names);
/* Sets the process whose addresses will be looked up. Call it again whenever the tasks have changed. */
void names_enter(struct names *names, uint32_t pid);
/* Each appends one column and its tab. Without memory they set `out->failed`. */
void names_add_symbol(struct names *names, uint64_t address, struct buf *out);
void names_add_dso(struct names *names, uint64_t address, struct buf *out);
