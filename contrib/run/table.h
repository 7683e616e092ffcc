/* The mount's small files, as text and as tables. Running out of memory ends the process. */
#pragma once

#include "base.h"

#include <stdio.h>

#define MAX_COLUMNS 16

/* Columns past the row's last are "". */
struct row {
	const char *cells[MAX_COLUMNS];
};

struct table {
	char *text;
	struct row *rows;
	size_t count;
};

#define SCOPED_TEXT(name) char *name SCOPED(text_free) /* NOLINT(bugprone-macro-parentheses) */
#define SCOPED_TABLE(name) struct table name SCOPED(table_fini)

void *allocated(void *memory) __attribute__((returns_nonnull));

char *text_format(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
/* The file's contents; of a stream, what it has now. NULL, with a message, if it cannot be read. */
char *text_read(const char *folder, const char *name);
void text_free(char **text);

/* Cuts a copy of the text into lines, and those at runs of the separators. NULL gives no rows. */
struct table table_parse(const char *text, const char *separators);
struct table table_read(const char *folder, const char *name, const char *separators);
void table_fini(struct table *table);

/* In a table of keys and values: the value, or "". */
const char *table_value(const struct table *table, const char *key);
uint64_t table_number(const struct table *table, const char *key);

/* Prints aligned columns. `layout` has a letter for each: l for left, r for right, or - to leave it out. */
void table_print(const struct table *table, const char *layout, FILE *out);
