/* Near names for a misspelt one. */
#include "text.h"

#include <ctype.h>
#include <stdio.h>

#define LONGEST 127

/* libpfm4 takes '.' for ':', and people mix up '-' and '_'. */
static int fold(char c)
{
	return c == '.' ? ':' : c == '-' ? '_' : tolower((unsigned char)c);
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t row[LONGEST + 1];

	for (size_t j = 0; j <= LONGEST; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			size_t replaced = diagonal + (fold(a[i]) != fold(b[j]));

			diagonal = row[j + 1];
			row[j + 1] = min_u64(replaced, min_u64(row[j], diagonal) + 1);
		}
	}
	return row[b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
	size_t wanted = strlen(suggestions->wanted), length = strlen(name), limit = 2 + wanted / 5, distance, at = 0;
	const char *colon = strchr(name, ':');

	if (wanted > LONGEST || length > LONGEST)
		return;
	/* A tracepoint written without its system. */
	if (colon && !strcasecmp(colon + 1, suggestions->wanted))
		distance = 1;
	else if (length > wanted + limit || wanted > length + limit)
		return;
	else
		distance = edit_distance(suggestions->wanted, wanted, name, length);
	for (; at < suggestions->count && suggestions->best[at].distance <= distance; at++)
		if (!strcasecmp(suggestions->best[at].name, name))
			return;
	if (distance > limit || distance >= wanted || at == COUNT_OF(suggestions->best))
		return;
	suggestions->count = min_u64(suggestions->count + 1, COUNT_OF(suggestions->best));
	memmove(&suggestions->best[at + 1], &suggestions->best[at],
		(suggestions->count - 1 - at) * sizeof(suggestions->best[0]));
	suggestions->best[at].distance = distance;
	snprintf(suggestions->best[at].name, sizeof(suggestions->best[at].name), "%s", name);
	/* libpfm4 lists perf's own names in capitals, which nobody writes. */
	for (char *c = suggestions->best[at].name; strchr(name, '-') && !strchr(name, '/') && *c; c++)
		*c = (char)tolower((unsigned char)*c);
}

void suggestions_append(const struct suggestions *suggestions, struct error *err)
{
	for (size_t i = 0; i < suggestions->count; i++)
		error_append(err, "%s%s", i ? ", " : "; near names: ", suggestions->best[i].name);
}
