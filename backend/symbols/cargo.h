/*
 * What a capture needs to be decoded elsewhere, laid out as perf's build-id cache. It is told each address that the
 * capture reaches, and then lists the files. Everything is looked up as the acting user, the way that the tables do it,
 * so it holds nothing that this reader could not have read. One thread at a time may use it.
 */
#pragma once

#include "backend/machine/elf_file.h"
#include "backend/perfdata/file.h"
#include "backend/symbols/symbols.h"

/* A link, or a file whose contents are `text` and then the `extents` of a mapped file. */
struct cargo_item {
	struct buf name; /* from the top of the bundle */
	struct buf text; /* for a link, its target */
	bool is_link, is_private, is_debug_file;
	struct mapping mapping;
	uint64_t source_bytes; /* the size that the mapped file must still have, or 0 for any */
	VEC(struct section) extents;
};

/* A path that perf.data must list, for perf to look in the cache. */
struct cargo_build {
	const char *path;
	struct build_id id;
};

struct cargo_list {
	VEC(struct cargo_item) items;
	VEC(struct cargo_build) builds;
};

struct cargo;

/* NULL without memory. */
struct cargo *cargo_new(struct capture *capture);
void cargo_free(struct cargo *cargo);
/* For unwinding, so that files are loaded once. */
struct symbols *cargo_symbols(const struct cargo *cargo);
/* Takes what names an address. `traced` says that a decoder needs the code there too. 0 or -ENOMEM. */
int cargo_reach(struct cargo *cargo, const struct tasks *tasks, uint32_t pid, uint64_t address, bool traced);
/* Ends the gathering. The list belongs to the cargo, and is NULL without memory. */
const struct cargo_list *cargo_finish(struct cargo *cargo);
/* Appends a range of the item's mapped file, whole or not at all. 0 or -errno. */
int cargo_read(struct cargo *cargo, const struct cargo_item *item, struct section range, struct buf *out);
