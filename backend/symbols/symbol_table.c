#include "backend/symbols/symbol_table.h"

#include "backend/machine/function_name.h"

#define MAX_NAME_BYTES (512 * MIB)
/* A search climbs through at most this many symbols that lie one inside the other. */
#define MAX_NESTING 64
#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name, const char *module)
{
	if (table->names.size > MAX_NAME_BYTES || symbol.end <= symbol.start)
		return;
	symbol.name = (uint32_t)table->names.size;
	buf_add(&table->names, name, strlen(name) + 1);
	buf_add(&table->names, module, strlen(module) + 1);
	if (!table->names.failed && !vec_push(&table->symbols, symbol))
		table->names.failed = true;
}

/* Moves the symbols to `to` in the order of one digit of their addresses. Those that agree in it keep their order. */
static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort, since every reader waits for this, and qsort takes half of the time of loading a large program. */
static void sort_symbols(struct symbol_table *table)
{
	__typeof__(table->symbols) spare = { .count = 0 }, sorted;
	uint64_t varying = 0;

	vec_each(symbol, &table->symbols)
		varying |= symbol->start ^ table->symbols.items->start;
	table->names.failed |= varying && !vec_reserve(&spare, table->symbols.count);
	for (unsigned shift = 0; shift < 64 && !table->names.failed; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGITS))
			continue;
		sort_by_digit(table->symbols.items, spare.items, spare.count = table->symbols.count, shift);
		sorted = spare;
		spare = table->symbols;
		table->symbols = sorted;
	}
	vec_fini(&spare);
}

/* Whether a later alias displaces an earlier one. The rules are perf's, so that both tools give the same name. */
static bool displaces(const struct symbol_table *table, const struct symbol *later, const struct symbol *earlier)
{
	const char *new_name = table->names.data + later->name, *old_name = table->names.data + earlier->name;

	if (later->rank == RANK_JIT || earlier->open_ended)
		return true;
	if (later->open_ended)
		return false;
	if (later->rank != earlier->rank)
		return later->rank > earlier->rank;
	if (strspn(new_name, "_") != strspn(old_name, "_"))
		return strspn(new_name, "_") < strspn(old_name, "_");
	return strlen(new_name) > strlen(old_name);
}

static struct symbol *outer_of(struct symbol *symbol)
{
	return symbol->outer ? symbol - symbol->outer : NULL;
}

/* Links a symbol to the nearest earlier one that it begins in. A label inside a function ends with that function. */
static void link_outer(struct symbol *symbol)
{
	struct symbol *outer = symbol - 1;

	while (outer && outer->end <= symbol->start)
		outer = outer_of(outer);
	symbol->outer = outer && symbol - outer <= UINT16_MAX ? (uint16_t)(symbol - outer) : 0;
	if (outer && symbol->open_ended)
		symbol->end = min_u64(symbol->end, outer->end);
}

void symbol_table_seal(struct symbol_table *table)
{
	struct symbol *items;
	size_t kept = 0;

	sort_symbols(table);
	items = table->symbols.items;
	vec_each(symbol, &table->symbols) {
		struct symbol *last = kept ? &items[kept - 1] : NULL;

		if (last && last->start == symbol->start) {
			if (displaces(table, symbol, last))
				*last = *symbol;
			continue;
		}
		if (last && last->open_ended)
			last->end = min_u64(last->end, symbol->start);
		items[kept++] = *symbol;
	}
	table->symbols.count = kept;
	for (size_t i = 1; i < kept; i++)
		link_outer(&items[i]);
}

void symbol_table_fini(struct symbol_table *table)
{
	vec_each(symbol, &table->symbols)
		if (symbol->shown != table->names.data + symbol->name)
			free(symbol->shown);
	vec_fini(&table->symbols);
	buf_fini(&table->names);
}

struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *before, uint64_t *after)
{
	struct symbol *items = table->symbols.items;
	size_t low = vec_bisect(&table->symbols, start, <=, address);
	struct symbol *symbol = low ? &items[low - 1] : NULL;

	*before = address;
	*after = (low < table->symbols.count ? items[low].start : UINT64_MAX) - address;
	for (int depth = 0; symbol && depth < MAX_NESTING; depth++, symbol = outer_of(symbol)) {
		if (address < symbol->end) {
			*before = min_u64(*before, address - symbol->start);
			*after = min_u64(*after, symbol->end - address);
			return symbol;
		}
		*before = min_u64(*before, address - symbol->end);
	}
	return NULL;
}

struct symbol *symbol_owner(struct symbol *symbol)
{
	struct symbol *outer = symbol->open_ended ? outer_of(symbol) : NULL;

	for (int depth = 0; outer && depth < MAX_NESTING; depth++, outer = outer_of(outer))
		if (!outer->open_ended && symbol->start < outer->end)
			return outer;
	return NULL;
}

/* A JIT's names are free text, in which `@` marks no version. Some JITs do list mangled symbols. */
static bool is_free_text(const struct symbol *symbol, const char *name)
{
	return symbol->rank == RANK_JIT && strpbrk(name, "@ ");
}

const char *symbol_name(const struct symbol_table *table, struct symbol *symbol)
{
	char *name = table->names.data + symbol->name;
	char *known = __atomic_load_n(&symbol->shown, __ATOMIC_ACQUIRE), *made;
	const char *shown;

	if (known)
		return known;
	SCOPED_BUF(room);
	shown = is_free_text(symbol, name) ? name : function_name(name, &room);
	made = shown == name ? name : strdup(shown);
	/* The symbol as it stands is still a right name, and the next call tries again. */
	if (!made || (made == name && room.failed))
		return name;
	if (__atomic_compare_exchange_n(&symbol->shown, &known, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return made;
	if (made != name)
		free(made);
	return known;
}

const char *symbol_module(const struct symbol_table *table, const struct symbol *symbol)
{
	const char *name = table->names.data + symbol->name;

	return name + strlen(name) + 1;
}
