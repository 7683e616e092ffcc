#include "backend/machine/function_name.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back references let a short symbol stand for gigabytes of text. A name that would be longer stays mangled. */
#define LONGEST_NAME (64 * KIB)
#define STUB_SUFFIX "@plt"
#define VERSION_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

typedef int (*demangler)(const char *symbol, int options, demangle_callbackref add, void *context);

struct demangling {
	struct buf *out;
	jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;

	/* The demanglers have no other way to be stopped. They keep their state on the stack. */
	if (demangling->out->size + size > LONGEST_NAME || demangling->out->failed)
		longjmp(demangling->too_long, 1);
	buf_add(demangling->out, piece, size);
}

static bool demangle_with(demangler demangle, const char *symbol, struct buf *out)
{
	struct demangling demangling = { .out = out };

	out->size = 0;
	if (setjmp(demangling.too_long))
		return false;
	return demangle(symbol, DMGL_NO_OPTS, add_piece, &demangling) && out->size;
}

/* Only a full symbol table spells out versions, so with them a name would depend on what is installed. */
static size_t unversioned_length(const char *symbol)
{
	const char *at = strchr(symbol, '@'), *version = at ? at + 1 + (at[1] == '@') : "";

	return at != symbol && *version && !version[strspn(version, VERSION_LETTERS)] ? (size_t)(at - symbol)
										      : strlen(symbol);
}

const char *function_name(const char *symbol, struct buf *room)
{
	size_t length = unversioned_length(symbol);
	const char *suffix = strcmp(symbol + length, STUB_SUFFIX) ? "" : STUB_SUFFIX, *text;
	SCOPED_BUF(bare);

	room->size = 0;
	if (symbol[0] != '_' && !symbol[length])
		return symbol;
	buf_add(&bare, symbol, length);
	text = buf_text(&bare);
	/* Rust goes first, because its older mangling is also valid as C++. */
	if (!demangle_with(rust_demangle_callback, text, room) &&
	    !demangle_with(cplus_demangle_v3_callback, text, room)) {
		room->size = 0;
		buf_append(room, &bare);
	}
	buf_str(room, suffix);
	text = buf_text(room);
	room->failed |= bare.failed;
	return room->failed || !strcmp(text, symbol) ? symbol : text;
}
