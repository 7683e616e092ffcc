#include "contrib/run/table.h"

#include "contrib/run/options.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

/* One long C++ name must not push the other rows' columns off the screen. */
#define MAX_PADDED 60

void *allocated(void *memory)
{
	if (!memory)
		errx(OWN_FAILURE, "out of memory");
	return memory;
}

char *text_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return allocated(text);
}

char *text_read(const char *folder, const char *name)
{
	SCOPED_TEXT(path) = text_format("%s/%s", folder, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC | (strcmp(name, "notices") ? 0 : O_NONBLOCK));
	char *text = NULL, piece[64 * KIB];
	ssize_t got = -1;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));
	bool failed;

	while (fd >= 0 && (got = read(fd, piece, sizeof(piece))) > 0)
		fwrite(piece, 1, (size_t)got, out);
	failed = got < 0 && errno != EAGAIN;
	if (failed)
		warn("cannot read the mount's file %s", name);
	if (fd >= 0)
		close(fd);
	if (fclose(out) || failed)
		text_free(&text);
	return text;
}

void text_free(char **text)
{
	free(*text);
	*text = NULL;
}

struct table table_parse(const char *text, const char *separators)
{
	struct table table = { .text = allocated(strdup(text ? text : "")) };
	size_t most = 1;
	char *lines, *cells;

	for (const char *at = table.text; *at; at++)
		most += *at == '\n';
	table.rows = allocated(calloc(most, sizeof(*table.rows)));
	for (char *line = strtok_r(table.text, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
		struct row *row = &table.rows[table.count++];

		for (size_t i = 0; i < MAX_COLUMNS; i++) {
			const char *cell = strtok_r(i ? NULL : line, separators, &cells);

			row->cells[i] = cell ? cell : "";
		}
	}
	return table;
}

struct table table_read(const char *folder, const char *name, const char *separators)
{
	SCOPED_TEXT(text) = text_read(folder, name);

	return table_parse(text, separators);
}

void table_fini(struct table *table)
{
	free(table->text);
	free(table->rows);
}

const char *table_value(const struct table *table, const char *key)
{
	for (size_t i = 0; i < table->count; i++)
		if (!strcmp(table->rows[i].cells[0], key))
			return table->rows[i].cells[1];
	return "";
}

uint64_t table_number(const struct table *table, const char *key)
{
	return strtoull(table_value(table, key), NULL, 10);
}

static void print_row(const struct row *row, const char *layout, const size_t *widths, FILE *out)
{
	/* Padding is held back until something follows it, so that no line ends in spaces. */
	size_t owed = 0;

	for (size_t i = 0; layout[i]; i++) {
		size_t length = strlen(row->cells[i]), padding = widths[i] - min_u64(widths[i], length);

		if (layout[i] == '-' || !length)
			continue;
		fprintf(out, "%*s%s", (int)(owed + (layout[i] == 'r' ? padding : 0)), "", row->cells[i]);
		owed = 1 + (layout[i] == 'l' ? padding : 0);
	}
	fputc('\n', out);
}

void table_print(const struct table *table, const char *layout, FILE *out)
{
	size_t widths[MAX_COLUMNS] = { 0 };

	for (size_t row = 0; row < table->count; row++)
		for (size_t i = 0; layout[i]; i++)
			widths[i] = max_u64(widths[i], min_u64(strlen(table->rows[row].cells[i]), MAX_PADDED));
	for (size_t row = 0; row < table->count; row++)
		print_row(&table->rows[row], layout, widths, out);
}
