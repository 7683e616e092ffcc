/* Cutting a list of events into names. */
#include "backend/events/resolve.h"
#include "backend/machine/function_search.h"

#include <ctype.h>
#include <stdio.h>

size_t probe_function_length(const char *text)
{
	return function_text_length(text, ":+/, {}");
}

size_t name_literal_length(const char *text)
{
	size_t length = strcspn(text, ":/, {}");

	if (has_prefix_nocase(text, "uprobe:") || has_prefix_nocase(text, "uretprobe:")) {
		length += 1 + strcspn(text + length + 1, ":, {}");
		return text[length] == ':' ? length + 1 + probe_function_length(text + length + 1) : length;
	}
	if (has_prefix_nocase(text, "mem:")) {
		length += 1 + strcspn(text + length + 1, ":/, {}");
		return length + (text[length] == '/' && isdigit((unsigned char)text[length + 1]));
	}
	return 0;
}

size_t event_probe_length(const char *name)
{
	return name_literal_length(name);
}

char *event_take_word(char **text)
{
	char *word = *text + strspn(*text, " "), *end = strchrnul(word + name_literal_length(word), ' ');

	*text = end + strspn(end, " ");
	*end = '\0';
	return word;
}

/* Copies one name, without the spaces inside its slashes, and moves past it. */
static int take_name(const char **text, char name[MAX_NAME_BYTES], struct error *err)
{
	const char *start = *text, *at = start;
	size_t literal = name_literal_length(at), length = 0;
	bool in_terms = false;

	for (; *at && (in_terms || at < start + literal || !strchr(", {}", *at)); at++) {
		in_terms ^= *at == '/' && at >= start + literal;
		if (length == MAX_NAME_BYTES - 1)
			return error_at(err, start, EINVAL, "an event's name may have at most %d bytes",
					MAX_NAME_BYTES - 1);
		if (*at != ' ' || at < start + literal)
			name[length++] = *at;
		else if (!strchr(",=/ ", at[-1]) && !strchr(",=/ ", at[1]))
			name[length++] = ',';
	}
	name[length] = '\0';
	*text = at;
	if (in_terms)
		return error_at(err, start, EINVAL, "the terms of '%.80s' have no closing /", start);
	return 0;
}

static int add_word(word_list *words, const char *name, int group, struct error *err)
{
	struct event_word word = { .group = group };

	if (words->count == MAX_EVENTS)
		return error_at(err, name, E2BIG, "a list may have at most %d events", MAX_EVENTS);
	if (!vec_reserve(words, 1) || !(word.text = strdup(name)))
		return error_oom(err);
	words->items[words->count++] = word;
	return 0;
}

/* `text` is just past the closing brace, where ":u" may follow. */
static int close_group(const char **text, word_list *words, size_t first, struct error *err)
{
	size_t length = strcspn(*text, ", ");
	char letters[16];

	if (first == words->count)
		return error_at(err, "{", EINVAL, "a group needs at least one event");
	if (!length)
		return 0;
	snprintf(letters, sizeof(letters), "%.*s", (int)length - 1, *text + 1);
	if (**text != ':' || length > sizeof(letters) || !modifiers_valid(letters))
		return error_at(err, *text, EINVAL, "only modifiers such as :u may follow a group");
	*text += length;
	for (size_t i = first; i < words->count; i++) {
		char *name = words->items[i].text, *joined;

		if (asprintf(&joined, "%s%s%s", name, name[strlen(name) - 1] == '/' ? "" : ":", letters) < 0)
			return error_oom(err);
		free(name);
		words->items[i].text = joined;
	}
	return 0;
}

int event_split(const char *text, word_list *words, struct error *err)
{
	int groups = 0, group = 0, result = 0;
	char name[MAX_NAME_BYTES];
	size_t first = 0;

	while (!result && *(text += strspn(text, ", "))) {
		if (*text == (group ? '{' : '}'))
			return error_at(err, text, EINVAL, group ? "groups cannot nest" : "this } closes no group");
		if (*text == '{') {
			text++;
			group = ++groups;
			first = words->count;
		} else if (*text == '}') {
			text++;
			group = 0;
			result = close_group(&text, words, first, err);
		} else {
			result = take_name(&text, name, err);
			result = result ? result : add_word(words, name, group, err);
		}
	}
	if (!result && group)
		return error_at(err, "{", EINVAL, "this group has no closing }");
	return result;
}

void word_list_fini(word_list *words)
{
	vec_each(word, words)
		free(word->text);
	vec_fini(words);
}
