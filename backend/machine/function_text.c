/* Where a function's name ends in a command, although it may hold the commas, spaces and slashes that end others. */
#include "backend/machine/function_search.h"

#include "text.h"

#define WORD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool is_one_of(const char *text, const char *const *words)
{
	size_t length = strspn(text, WORD_LETTERS);

	for (; *words; words++)
		if (strlen(*words) == length && has_prefix(text, *words))
			return true;
	return false;
}

/* Whether a space before this word is inside a name, as in `operator unsigned long` or `f() const::local`. */
static bool continues_type(const char *text)
{
	static const char *const words[] = { "const", "volatile", "char",     "short", "int",
					     "long",  "double",   "__int128", NULL };

	return is_one_of(text, words);
}

/* The length of the C++ operator's name at `at`, up to any type that it converts to, or 0. */
static size_t operator_length(const char *text, const char *at)
{
	static const char *const signs[] = {
		"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
		"||",  "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "\"\" "
	};
	static const char *const words[] = { "new", "delete", "co_await", NULL };
	size_t length = strlen("operator");
	bool member = at > text && at[-1] == ':';

	if (!has_prefix(at, "operator") || (at > text && strchr(WORD_LETTERS, at[-1])))
		return 0;
	if (at[length] == ' ')
		return length + (member || is_one_of(at + length + 1, words));
	for (size_t i = 0; i < COUNT_OF(signs) && length == strlen("operator"); i++)
		length += has_prefix(at + length, signs[i]) ? strlen(signs[i]) : 0;
	if (length == strlen("operator") && at[length] &&
	    strchr(member ? "<>+-*/%&|^~!=," : "<>+-*/%&|^~!=", at[length]))
		length++;
	return length + (at[length - 1] == '<' && has_prefix(at + length, " <"));
}

/* A slash in a Go name is followed by the rest of an import path and a dot. No term's name has a dot. */
static bool continues_import_path(const char *slash)
{
	return slash[strspn(slash, WORD_LETTERS "/-~%")] == '.';
}

size_t function_text_length(const char *text, const char *stops)
{
	const char *at = text, *quote = *text == '"' ? strchr(text + 1, '"') : NULL;
	int brackets = 0, angles = 0;

	if (quote)
		return (size_t)(quote + 1 - text);
	while (*at) {
		size_t whole = has_prefix(at, "::") || has_prefix(at, "->") ? 2 : operator_length(text, at);
		bool nested = brackets || angles;

		if (whole) {
			at += whole;
			continue;
		}
		/* Other braces are a group's. */
		if (*at == '(' || *at == '[' || (*at == '{' && (nested || (at > text && at[-1] == ':'))))
			brackets++;
		else if (brackets)
			brackets -= strchr(")]}", *at) != NULL;
		else if (*at == '<' || (*at == '>' && angles))
			angles += *at == '<' ? 1 : -1;
		else if (!nested && strchr(stops, *at) && !(*at == '/' && continues_import_path(at)) &&
			 !(*at == ' ' && at > text && continues_type(at + 1)))
			break;
		at++;
	}
	return (size_t)(at - text);
}
