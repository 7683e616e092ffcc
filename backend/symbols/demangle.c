#include "backend/symbols/demangle.h"

#include "text.h"

#include <ctype.h>
#include <dlfcn.h>

/* The demangler recurses, and keeps its work on the stack. */
#define LONGEST_MANGLED 1024

static char *(*cxa_demangle)(const char *name, char *out, size_t *size, int *status);

/* Loaded at first need, so that a mount that meets no C++ does not carry the library. */
static void load_library(void)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);

	if (library)
		*(void **)&cxa_demangle = dlsym(library, "__cxa_demangle");
}

static void cut_parameters(char *text)
{
	char *at = strrchr(text, ')');
	int depth = 0;

	/* Text after the parameters is a qualifier such as const, unless the name is local to a function. */
	if (!at || at[1 + strspn(at + 1, " &abcdefghijklmnopqrstuvwxyz")])
		return;
	for (; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

/*
 * Only a template's name includes a return type. It ends at the last space that is outside brackets and before any
 * operator's name.
 */
static void cut_return_type(char *text)
{
	const char *name = text;
	int depth = 0;

	if (!*text || text[strlen(text) - 1] != '>')
		return;
	for (const char *at = text; *at; at++) {
		if (!depth && has_prefix(at, "operator") && (at == text || at[-1] == ':' || at[-1] == ' ') &&
		    !isalnum((unsigned char)at[8]) && at[8] != '_')
			break;
		depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
		if (!depth && *at == ' ' && !has_prefix(at, " const::"))
			name = at + 1;
	}
	memmove(text, name, strlen(name) + 1);
}

char *demangle(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t length = strcspn(name, ".@");
	char bare[LONGEST_MANGLED + 1], *text;
	struct buf whole = { 0 };
	int status;

	if (!has_prefix(name, "_Z") || length > LONGEST_MANGLED)
		return NULL;
	pthread_once(&once, load_library);
	memcpy(bare, name, length);
	bare[length] = '\0';
	text = cxa_demangle ? cxa_demangle(bare, NULL, NULL, &status) : NULL;
	if (!text)
		return NULL;
	/* Thunks and guards keep their parameters. */
	if (name[2] != 'T' && name[2] != 'G') {
		cut_parameters(text);
		cut_return_type(text);
	}
	buf_printf(&whole, "%s%s", text, strchrnul(name, '@'));
	free(text);
	if (whole.failed)
		buf_fini(&whole);
	return whole.data;
}
