#include "backend/symbols/dwarf_index.h"

#include "backend/symbols/dwarf_name.h"
#include "resident.h"
#include "text.h"

#include <dwarf.h>

#define NONE UINT32_MAX
/* Entries that are nested deeper than this are left out. */
#define MAX_DEPTH 1024

/* A function's own code, or one inlined copy of it. */
struct function {
	Dwarf_Die die;
	uint32_t caller; /* the function that it was inlined into, or NONE */
	/* The rest is filled in at first use. */
	bool described;
	uint32_t call_line;
	const char *name, *call_file;
};

struct dwarf_unit {
	Dwarf_Die die;
	bool indexed;
	/*
	 * A linker moves the functions that it discards to address 0, and libdw mixes their lines with those of the
	 * real code there. So no line below this address can be trusted.
	 */
	uint64_t discarded_end;
	VEC(struct function) functions;
	dwarf_span_list spans;
};

/* Returns whether the entry has any code. */
static bool add_spans(struct dwarf_index *index, dwarf_span_list *spans, Dwarf_Die *die, size_t owner,
		      uint64_t *discarded_end)
{
	size_t before = spans->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (!start)
			*discarded_end = max_u64(*discarded_end, end);
		else if (start < end)
			index->failed |= !vec_push(spans, (struct dwarf_span){ start, end, (uint32_t)owner, NONE });
	}
	return spans->count > before;
}

/* A function is numbered before what is inlined into it, so of two spans that start together the inner comes last. */
static int compare_spans(const void *a, const void *b)
{
	const struct dwarf_span *x = a, *y = b;

	return x->start != y->start ? compare_u64(x->start, y->start) : compare_u64(x->owner, y->owner);
}

/* Goes outwards from a span to the first one that has not ended at the address. */
static uint32_t open_span(const dwarf_span_list *spans, uint32_t at, uint64_t address)
{
	while (at != NONE && spans->items[at].end <= address)
		at = spans->items[at].outer;
	return at;
}

static void seal_spans(dwarf_span_list *spans)
{
	vec_sort(spans, compare_spans);
	for (uint32_t i = 1; i < spans->count; i++)
		spans->items[i].outer = open_span(spans, i - 1, spans->items[i].start);
}

/* The owner of the innermost span at the address, or NONE. */
static uint32_t owner_at(const dwarf_span_list *spans, uint64_t address)
{
	size_t count = vec_bisect(spans, start, <=, address);
	uint32_t at = count ? open_span(spans, (uint32_t)count - 1, address) : NONE;

	return at == NONE ? NONE : spans->items[at].owner;
}

int dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf)
{
	struct dwarf_unit unit = { 0 };

	/* Asking for no split unit keeps libdw from opening .dwo files. */
	for (Dwarf_CU *cu = NULL; !index->failed && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit.die, NULL);) {
		unit.discarded_end = 0;
		if (unit.die.addr &&
		    add_spans(index, &index->spans, &unit.die, index->units.count, &unit.discarded_end))
			index->failed |= !vec_push(&index->units, unit);
	}
	seal_spans(&index->spans);
	return index->failed ? -ENOMEM : 0;
}

static void unit_fini(struct dwarf_unit *unit)
{
	vec_fini(&unit->functions);
	vec_fini(&unit->spans);
}

void dwarf_index_fini(struct dwarf_index *index)
{
	vec_each(unit, &index->units)
		unit_fini(unit);
	map_each(slot, &index->strings)
		free(slot->pointer);
	vec_fini(&index->units);
	vec_fini(&index->spans);
	map_fini(&index->strings);
}

/* Adds the entry if it is a function with code. Returns the function that its children are inlined into. */
static uint32_t add_function(struct dwarf_index *index, struct dwarf_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	int tag = dwarf_tag(die);
	size_t number = unit->functions.count;

	if (tag != DW_TAG_subprogram && (tag != DW_TAG_inlined_subroutine || caller == NONE))
		return caller;
	if (!add_spans(index, &unit->spans, die, number, &unit->discarded_end))
		return tag == DW_TAG_subprogram ? NONE : caller;
	index->failed |= !vec_push(
		&unit->functions, (struct function){ .die = *die, .caller = tag == DW_TAG_subprogram ? NONE : caller });
	return (uint32_t)number;
}

static void add_functions(struct dwarf_index *index, struct dwarf_unit *unit)
{
	struct level {
		Dwarf_Die die;
		uint32_t caller;
	} next = { .caller = NONE };
	VEC(struct level) path = { 0 };
	Dwarf_Off reached = 0;

	if (!dwarf_child(&unit->die, &next.die))
		index->failed |= !vec_push(&path, next);
	while (path.count && !index->failed) {
		struct level *level = vec_last(&path);
		bool descends = path.count < MAX_DEPTH && !dwarf_child(&level->die, &next.die);

		/* In a damaged file a sibling may lie among the children, and the walk would repeat itself. */
		if (dwarf_dieoffset(&level->die) <= reached)
			break;
		reached = dwarf_dieoffset(&level->die);
		next.caller = add_function(index, unit, &level->die, level->caller);
		if (dwarf_siblingof(&level->die, &level->die))
			path.count--;
		if (descends)
			index->failed |= !vec_push(&path, next);
	}
	vec_fini(&path);
}

static void index_unit(struct dwarf_index *index, struct dwarf_unit *unit)
{
	Dwarf_Lines *lines;
	size_t count;

	/* libdw allocates without asking, so we ask before and after it reads the line table. */
	index->failed |= resident_admit(0) != 0;
	if (!index->failed && !dwarf_getsrclines(&unit->die, &lines, &count))
		index->failed |= resident_admit(0) != 0;
	add_functions(index, unit);
	seal_spans(&unit->spans);
	unit->indexed = !index->failed;
	if (index->failed)
		unit_fini(unit);
}

/* Keeps a copy of the text for as long as the index. NULL if it is empty. */
static const char *remember(struct dwarf_index *index, const void *key, struct buf *text)
{
	char *copy = text->size ? strdup(buf_text(text)) : NULL;

	if (!text->failed && (!text->size || (copy && map_set_pointer(&index->strings, (uintptr_t)key, copy))))
		return copy;
	free(copy);
	index->failed = true;
	return NULL;
}

/* libdw leaves some paths relative to the folder in which the compiler ran. */
static const char *full_path(struct dwarf_index *index, struct dwarf_unit *unit, const char *path)
{
	const char *known = !path || *path == '/' ? path : map_pointer(&index->strings, (uintptr_t)path), *folder;
	Dwarf_Attribute attribute;
	SCOPED_BUF(text);

	if (known || !path)
		return known;
	folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
	if (folder && *folder && !(has_prefix(path, folder) && path[strlen(folder)] == '/'))
		buf_printf(&text, "%s/", folder);
	buf_str(&text, path);
	return remember(index, path, &text);
}

static const char *name_of(struct dwarf_index *index, Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	const char *known;
	SCOPED_BUF(text);

	/* All inlined copies of a function have one origin, and so share one string. */
	if (dwarf_attr(&die, DW_AT_abstract_origin, &attribute) && !dwarf_formref_die(&attribute, &die))
		return NULL;
	known = map_pointer(&index->strings, (uintptr_t)die.addr);
	if (known)
		return known;
	dwarf_function_name(&die, &text);
	return remember(index, die.addr, &text);
}

static void describe(struct dwarf_index *index, struct dwarf_unit *unit, struct function *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	function->name = name_of(index, function->die);
	if (!dwarf_formudata(dwarf_attr(&function->die, DW_AT_call_line, &attribute), &number))
		function->call_line = (uint32_t)number;
	if (!dwarf_formudata(dwarf_attr(&function->die, DW_AT_call_file, &attribute), &number) &&
	    !dwarf_getsrcfiles(&unit->die, &files, NULL))
		function->call_file = full_path(index, unit, dwarf_filesrc(files, number, NULL, NULL));
	function->described = !index->failed;
}

int dwarf_index_find(struct dwarf_index *index, uint64_t address, source_frame_list *frames)
{
	uint32_t at = owner_at(&index->spans, address);
	struct source_frame frame = { 0 };
	struct dwarf_unit *unit;
	Dwarf_Line *row;
	int line;

	if (at == NONE)
		return 0;
	unit = &index->units.items[at];
	index->failed = false;
	if (!unit->indexed)
		index_unit(index, unit);
	if (index->failed)
		return -ENOMEM;
	row = address < unit->discarded_end ? NULL : dwarf_getsrc_die(&unit->die, address);
	if (row && !dwarf_lineno(row, &line)) {
		frame.file = full_path(index, unit, dwarf_linesrc(row, NULL, NULL));
		frame.line = (uint32_t)line;
	}
	at = owner_at(&unit->spans, address);
	if (at == NONE && frame.file)
		index->failed |= !vec_push(frames, frame);
	while (at != NONE) {
		struct function *function = &unit->functions.items[at];

		if (!function->described)
			describe(index, unit, function);
		frame.function = function->name;
		index->failed |= !vec_push(frames, frame);
		frame = (struct source_frame){ .file = function->call_file, .line = function->call_line };
		at = function->caller;
	}
	return index->failed ? -ENOMEM : 0;
}
