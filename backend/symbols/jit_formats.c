/*
 * A JIT frees code and uses the memory again, so its entries overlap. The table holds what is left of each entry once
 * the later ones are laid over it. A jitdump also says when each was made, so its entries are kept whole as well.
 */
#include "backend/symbols/jit_formats.h"

#include "backend/base/heap.h"
#include "backend/base/map.h"
#include "files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#define DUMP_MAGIC 0x4a695444
#define DUMP_HAS_CPU_CLOCK 1
#define LONGEST_NAME 4096

enum { CODE_LOAD, CODE_MOVE };

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_prefix {
	uint32_t type, size;
	uint64_t time;
};

/* The name and the code follow. */
struct dump_load {
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct dump_move {
	uint32_t pid, tid;
	uint64_t vma, old_address, address, size, index;
};

static int compare_starts(const void *a, const void *b)
{
	return compare_u64(((const struct symbol *)a)->start, ((const struct symbol *)b)->start);
}

/* Names are stored in the file's order, so their offsets tell which entry is the latest. */
static bool is_later(struct symbol a, struct symbol b)
{
	return a.name > b.name;
}

/* A heap with the latest entry on top. */
static void heap_push(struct symbol *heap, size_t *count, struct symbol entry)
{
	heap[(*count)++] = entry;
	heap_added(heap, *count, is_later);
}

static void heap_pop(struct symbol *heap, size_t *count)
{
	heap[0] = heap[--*count];
	heap_first_changed(heap, *count, is_later);
}

/* Sweeps upwards through the addresses. The heap lives in the part of the array that the sweep has passed. */
static void flatten(struct symbol_table *table)
{
	struct symbol *entries = table->symbols.items;
	size_t count = table->symbols.count, next = 0, open = 0;

	vec_sort(&table->symbols, compare_starts);
	memset(&table->symbols, 0, sizeof(table->symbols));
	for (uint64_t at = 0; next < count || open;) {
		struct symbol piece;

		at = open ? at : entries[next].start;
		while (next < count && entries[next].start == at)
			heap_push(entries, &open, entries[next++]);
		piece = entries[0];
		piece.start = at;
		at = piece.end = min_u64(piece.end, next < count ? entries[next].start : UINT64_MAX);
		table->names.failed |= !vec_push(&table->symbols, piece);
		while (open && entries[0].end <= at)
			heap_pop(entries, &open);
	}
	free(entries);
}

/* START SIZE NAME */
static void add_line(void *table, char *line)
{
	uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	line[strcspn(line, "\r")] = '\0';
	if ((*line == ' ' || *line == '\t') && line[1])
		symbol_table_add(table, (struct symbol){ start, start + size, .rank = RANK_JIT }, line + 1, "");
}

void jit_load_map(struct image *image, void *fd)
{
	/* The file keeps growing, so a copy that no reader uses is not worth keeping. */
	image->cached.expires_ns = 1;
	visit_lines(*(int *)fd, add_line, &image->table);
	flatten(&image->table);
}

static void add_code(struct image *image, uint64_t start, uint64_t size, const char *name, uint64_t time_ns)
{
	struct symbol_table *table = &image->table;
	size_t count = table->symbols.count;
	char time[24];

	/* A JIT has no modules, so that place holds the time. */
	snprintf(time, sizeof(time), "%" PRIx64, time_ns);
	symbol_table_add(table, (struct symbol){ start, start + size, .rank = RANK_JIT }, name, time);
	if (table->symbols.count > count && time_ns)
		table->names.failed |=
			!vec_push(&image->history, (struct jit_code){ start, start + size, .time_ns = time_ns,
								      .name = vec_last(&table->symbols)->name });
}

/* `names` leads from a code's index to its name, which a move does not repeat. */
static void add_record(struct image *image, struct map *names, const struct dump_prefix *prefix, const char *body,
		       size_t size)
{
	struct symbol_table *table = &image->table;
	size_t offset = table->names.size;
	struct dump_load load;
	struct dump_move move;

	if (prefix->type == CODE_LOAD && size > sizeof(load) && body[sizeof(load)]) {
		memcpy(&load, body, sizeof(load));
		add_code(image, load.address, load.size, body + sizeof(load), prefix->time);
		table->names.failed |= table->names.size > offset && !map_set_number(names, load.index, offset);
	} else if (prefix->type == CODE_MOVE && size >= sizeof(move)) {
		const struct map_slot *slot;
		char name[LONGEST_NAME];

		memcpy(&move, body, sizeof(move));
		slot = map_find(names, move.index);
		if (!slot)
			return;
		/* Adding may move the table's names. */
		snprintf(name, sizeof(name), "%s", table->names.data + slot->number);
		add_code(image, move.address, move.size, name, prefix->time);
	}
}

static void read_records(struct image *image, FILE *file)
{
	char body[sizeof(struct dump_load) + LONGEST_NAME];
	struct dump_header header;
	struct dump_prefix prefix;
	struct map names = { 0 };

	if (fseeko(file, 0, SEEK_SET) || fread(&header, sizeof(header), 1, file) != 1 || header.magic != DUMP_MAGIC ||
	    header.size < sizeof(header) || fseeko(file, header.size, SEEK_SET))
		return;
	/* The last record may be cut short, since the JIT may still be writing it. */
	while (!image->table.names.failed && fread(&prefix, sizeof(prefix), 1, file) == 1 &&
	       prefix.size >= sizeof(prefix)) {
		size_t whole = prefix.size - sizeof(prefix), size = min_u64(whole, sizeof(body) - 1);

		if (fread(body, 1, size, file) != size)
			break;
		body[size] = '\0';
		prefix.time = header.flags & DUMP_HAS_CPU_CLOCK ? 0 : prefix.time;
		add_record(image, &names, &prefix, body, size);
		if (whole > size && fseeko(file, (off_t)(whole - size), SEEK_CUR))
			break;
	}
	map_fini(&names);
}

static int compare_codes(const void *a, const void *b)
{
	return compare_u64(((const struct jit_code *)a)->start, ((const struct jit_code *)b)->start);
}

void jit_load_dump(struct image *image, void *fd)
{
	int own = fcntl(*(int *)fd, F_DUPFD_CLOEXEC, 0);
	FILE *file = own < 0 ? NULL : fdopen(own, "r");
	uint64_t reach = 0;

	image->cached.expires_ns = 1;
	if (!file) {
		fd_close(&own);
		image->table.names.failed = true;
		return;
	}
	read_records(image, file);
	fclose(file);
	flatten(&image->table);
	vec_sort(&image->history, compare_codes);
	vec_each(code, &image->history)
		code->reach = reach = max_u64(reach, code->end);
}

/* The last code that was put at the address by that time, or else the first: a JIT may list code once it runs. */
static const struct jit_code *code_at(const struct image *image, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *last = NULL, *first = NULL;

	for (size_t i = vec_bisect(&image->history, start, <=, address);
	     i > 0 && image->history.items[i - 1].reach > address; i--) {
		const struct jit_code *code = &image->history.items[i - 1];

		if (code->end <= address)
			continue;
		if (code->time_ns <= time_ns && (!last || code->name > last->name))
			last = code;
		if (!first || code->name < first->name)
			first = code;
	}
	return last ? last : first;
}

const char *jit_name(const struct image *image, uint64_t address, uint64_t time_ns)
{
	uint64_t before, after;
	struct symbol *symbol = symbol_table_find(&image->table, address, &before, &after);
	bool too_new = symbol && time_ns && strtoull(symbol_module(&image->table, symbol), NULL, 16) > time_ns;
	const struct jit_code *code = too_new ? code_at(image, address, time_ns) : NULL;

	if (code && code->name != symbol->name)
		return image->table.names.data + code->name;
	return symbol ? symbol_name(&image->table, symbol) : NULL;
}
