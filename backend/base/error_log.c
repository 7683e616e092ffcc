#include "error_log.h"

#include "credentials.h"
#include "resident.h"
#include "text.h"

#include <ctype.h>
#include <inttypes.h>

#define ENTRIES 32
/* Other users need no right to write for an open to be refused, so such entries cannot push all the rest out. */
#define GUEST_ENTRIES 8
#define CONTEXT_BYTES 100

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
	struct buf text;
	bool from_guest;
} entries[ENTRIES]; /* oldest first */
static size_t count;

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-';
}

const char *error_locate(const struct error *err, const char *text)
{
	const char *first = err->part[0] ? strcasestr(text, err->part) : NULL;

	for (const char *at = first; at; at = strcasestr(at + 1, err->part))
		if ((at == text || !in_word(at[-1])) && !in_word(at[strlen(err->part)]))
			return at;
	return first;
}

/* Adds text that cannot break the log's lines, and gives the columns it takes. */
static size_t add_printable(struct buf *out, const char *text, size_t size)
{
	size_t columns = 0;

	for (size_t i = 0, length; i < size; i += length ? length : 1, columns++) {
		length = iscntrl((unsigned char)text[i]) ? 0 : utf8_length(text + i, size - i);
		buf_add(out, length ? text + i : "?", length ? length : 1);
	}
	return columns;
}

static void add_command(struct buf *out, const char *command, const struct error *err)
{
	const char *part = error_locate(err, command), *at = part ? part : command;
	size_t before = min_u64((size_t)(at - command), CONTEXT_BYTES), after = strnlen(at, CONTEXT_BYTES);
	const char *lead = at - before > command ? "  ..." : "  ";
	size_t column = strlen(lead);

	buf_str(out, lead);
	column += add_printable(out, at - before, before);
	add_printable(out, at, after);
	buf_str(out, at[after] ? "...\n" : "\n");
	buf_fill(out, ' ', column);
	buf_str(out, "^\n");
}

static struct buf *new_entry(bool from_guest)
{
	size_t guests = 0, oldest_guest = 0;

	for (size_t i = count; i > 0; i--)
		if (entries[i - 1].from_guest) {
			guests++;
			oldest_guest = i - 1;
		}
	if (count == ENTRIES || (from_guest && guests == GUEST_ENTRIES)) {
		size_t gone = from_guest && guests == GUEST_ENTRIES ? oldest_guest : 0;

		buf_fini(&entries[gone].text);
		memmove(entries + gone, entries + gone + 1, (--count - gone) * sizeof(*entries));
	}
	entries[count] = (struct entry){ .from_guest = from_guest };
	return &entries[count++].text;
}

void error_log_add(const char *where, const char *command, const struct error *err)
{
	const char *code = strerrorname_np(err->code);
	uint64_t now = now_ns();
	bool guest = !command && acting_user()->restricted;
	struct buf *entry;

	ACTING_FOR(&(const struct credentials){ 0 });
	/* A refusal for want of memory must still be written down. */
	RANKED(RANK_DAEMON);
	GUARD(&lock);
	entry = new_entry(guest);
	buf_printf(entry, "[%" PRIu64 ".%06" PRIu64 "] ", now / NS_PER_S, now % NS_PER_S / 1000);
	add_printable(entry, where, strlen(where));
	buf_printf(entry, ": %s\n", code ? code : "error");
	if (command)
		add_command(entry, command, err);
	buf_str(entry, "  ");
	add_printable(entry, err->text, strlen(err->text));
	buf_char(entry, '\n');
}

void error_log_show(struct buf *out)
{
	GUARD(&lock);
	for (size_t i = 0; i < count; i++)
		buf_add(out, entries[i].text.data, entries[i].text.size);
}
