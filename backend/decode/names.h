/* The symbol and dso fields of rows, remembered as finished text, since a trace keeps visiting the same code. */
#pragma once

#include "backend/symbols/symbols.h"

struct name_slot;

/* All zeros is an empty one. */
struct names {
	struct symbols *symbols;
	const struct tasks *tasks;
	uint32_t pid;
	uint64_t space_key; /* changes with the process, and with its mappings or the kernel's */
	struct name_slot *slots;
	struct buf text;
};

int names_init(struct names *names, struct capture *capture, const struct tasks *tasks);
void names_fini(struct names *names);
/* Says whose addresses follow. Call it again after the tasks change. */
void names_enter(struct names *names, uint32_t pid);
/* Each adds one field and its tab. */
void names_add_symbol(struct names *names, uint64_t address, struct buf *out);
void names_add_dso(struct names *names, uint64_t address, struct buf *out);
