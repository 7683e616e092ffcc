/* From a function's name, as a user writes it in a probe or an address filter, to its code in an executable. */
#pragma once

#include "base.h"

#define MAX_NAMESAKES 256

struct found_function {
	uint64_t offset, size; /* in the file */
	char *symbol;          /* as the symbol table has it */
};

typedef VEC(struct found_function) found_list;

/*
 * The length of the function's name at the start of `text`. It ends at a character of `stops` that cannot be part of
 * it: brackets, operators, :: and Go's import paths are passed over. Double quotes enclose any name.
 */
size_t function_text_length(const char *text, const char *stops);
/*
 * Finds every function that the tables show under that name, or whose symbol it is. The name may be in double quotes
 * and have \xNN escapes. It reads files, so it belongs on an errand. Returns 0 with at least one function, or -errno.
 */
int functions_find(int fd, const char *path, const char *name, found_list *found, struct error *err);
/* Returns 0 if only one was found. Otherwise it says that `user`, such as "a filter", needs one, and lists them. */
int functions_require_one(const found_list *found, const char *name, const char *user, struct error *err);
void found_list_fini(found_list *found);
