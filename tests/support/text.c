#include "tests/support/text.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps every allocation reachable, which is all that LeakSanitizer asks. */
static struct kept {
	struct kept *next;
	void *memory;
} *volatile kept;

void fail_at(const char *file, int line, const char *format, ...)
{
	FORMATTED(message, format);

	cr_assert_fail("%s:%d: %s", file, line, message);
	abort();
}

void *keep(void *memory)
{
	struct kept *entry = malloc(sizeof(*entry));

	if (!entry || !memory)
		abort();
	*entry = (struct kept){ kept, memory };
	kept = entry;
	return memory;
}

char *text_v(const char *format, va_list args)
{
	char *result;

	return keep(vasprintf(&result, format, args) < 0 ? NULL : result);
}

char *text(const char *format, ...)
{
	FORMATTED(result, format);

	return result;
}

char *expand(const char *source)
{
	char *result = text("%s", "");

	for (const char *dollar; (dollar = strchr(source, '$'));) {
		size_t length = strspn(dollar + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
		const char *value = getenv(text("%.*s", (int)length, dollar + 1));

		check(value, "no such variable: %s", dollar);
		result = text("%s%.*s%s", result, (int)(dollar - source), source, value);
		source = dollar + 1 + length;
	}
	return text("%s%s", result, source);
}

char **split(const char *source, const char *separators)
{
	char **pieces = keep(calloc(strlen(source) / 2 + 2, sizeof(*pieces)));
	char *rest = text("%s", source);

	for (size_t i = 0; (pieces[i] = strtok_r(rest, separators, &rest)); i++)
		;
	return pieces;
}

long length_of(char **pieces)
{
	long length = 0;

	while (pieces[length])
		length++;
	return length;
}

long occurrences(const char *source, const char *part)
{
	const char *wanted = expand(part);
	size_t length = strlen(wanted);
	long found = 0;

	for (; *source; source++)
		found += !strncmp(source, wanted, length);
	return found;
}

long to_number(const char *source)
{
	char *end;
	long number = strtol(source, &end, 10);

	check(end != source && !end[strspn(end, " \n")], "\"%s\" is not a number", source);
	return number;
}
