#include "backend/decode/callees.h"

#include "backend/output/table.h"

/* `text` holds the symbol and the dso, each with a NUL. */
static struct callee *callee_new(struct buf *text, const struct location *location)
{
	size_t names_size = text->size;
	SCOPED_BUF(columns);
	struct callee *callee;
	const char *dso;

	table_name(&columns, text->data);
	table_name(&columns, location->dso);
	table_end(&columns);
	buf_append(text, &columns);
	callee = text->failed || columns.failed ? NULL : calloc(1, sizeof(*callee) + text->size);
	if (!callee)
		return NULL;
	memcpy(callee->text, text->data, text->size);
	dso = callee->text + strlen(callee->text) + 1;
	callee->symbol = *callee->text ? callee->text : NULL;
	callee->dso = *dso ? dso : NULL;
	callee->columns = callee->text + names_size;
	callee->columns_size = (uint32_t)columns.size;
	callee->kernel = location->kernel;
	callee->unwinds = (strstr(callee->text, "longjmp") || has_prefix(callee->text, "_Unwind_")) &&
			  !strstr(callee->text, "@plt");
	return callee;
}

const struct callee *callees_find(struct callees *callees, const struct location *location)
{
	const char *symbol = location->owner ?: location->symbol ?: "";
	const char *suffix = location->cold ? strstr(symbol, COLD_SUFFIX) : NULL;
	struct map_slot *slot;
	struct callee *callee;
	SCOPED_BUF(text);

	buf_add(&text, symbol, suffix ? (size_t)(suffix - symbol) : strlen(symbol));
	buf_char(&text, 0);
	buf_str(&text, location->dso ?: "");
	buf_char(&text, 0);
	if (text.failed)
		return NULL;
	GUARD(&callees->lock);
	slot = map_insert(&callees->by_name, hash_bytes(text.data, text.size, location->kernel));
	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	slot->pointer = callee = callee_new(&text, location);
	if (callee) {
		callee->number = (uint32_t)callees->by_name.count;
		callee->selected = !callees->selection || selection_has_symbol(callees->selection, callee->symbol);
	}
	return callee;
}

void callees_fini(struct callees *callees)
{
	map_each(slot, &callees->by_name)
		free(slot->pointer);
	map_fini(&callees->by_name);
}
