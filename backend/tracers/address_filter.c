/* perf's address filters: ACTION START [/ SIZE] [@ FILE], where START and SIZE may be symbols. */
#include "backend/base/map.h"
#include "backend/machine/elf_file.h"
#include "backend/machine/function_search.h"
#include "backend/tracers/tracer.h"
#include "errand.h"
#include "files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

struct range {
	uint64_t start, size;
};

/* A kernel symbol runs up to the next one. */
static int locate_in_kernel(const char *symbol, struct range *range, struct error *err)
{
	SCOPED_BUF(symbols);
	bool found = false;

	if (file_read_all(open_regular("/proc/kallsyms"), &symbols))
		return error_at(err, symbol, ENODEV, "cannot read /proc/kallsyms to find '%.64s'", symbol);
	for (char *rest = symbols.data, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(take_word(&line), NULL, 16);

		if (found && address > range->start) {
			range->size = address - range->start;
			return 0;
		}
		take_word(&line);
		if (!found && address && !strcmp(take_word(&line), symbol)) {
			found = true;
			range->start = address;
		}
	}
	return error_at(err, symbol, EINVAL,
			"/proc/kallsyms gives no address for '%.64s'; for a program's symbol, add @FILE", symbol);
}

static int locate(const char *word, int fd, const char *path, struct range *range, struct error *err)
{
	found_list found SCOPED(found_list_fini) = { 0 };
	struct stat file;

	*range = (struct range){ 0 };
	if (parse_u64(word, &range->start))
		return 0;
	if (fd < 0)
		return locate_in_kernel(word, range, err);
	if (!strcmp(word, "*") && !fstat(fd, &file)) {
		range->size = (uint64_t)file.st_size;
		return 0;
	}
	if (functions_find(fd, path, word, &found, err) ||
	    functions_require_one(&found, word, "an address filter", err))
		return error_result(err);
	*range = (struct range){ found.items[0].offset, found.items[0].size };
	return 0;
}

/* Decoders find the file among the mappings by its path, and those have no symbolic links in them. */
static void add_path(const char *path, int fd, struct buf *out)
{
	struct stat opened, resolved;
	char real[PATH_MAX];
	bool same = realpath(path, real) && !strpbrk(real, " ,") && !fstat(fd, &opened) && !stat(real, &resolved) &&
		    opened.st_dev == resolved.st_dev && opened.st_ino == resolved.st_ino;

	buf_printf(out, "@%s", same ? real : path);
}

static int translate_one(const char *action, char *rest, struct buf *out, struct error *err)
{
	char *size = strsep(&rest, "@"), *start = trim(strsep(&size, "/")), *path = rest ? trim(rest) : NULL;
	int fd SCOPED(fd_close) = path ? elf_open_named(path, err) : -1;
	char *slash = size ? NULL : strstr(start, "\\x2f");
	struct range range, end;
	struct error ignored;

	if (path && fd < 0)
		return error_result(err);
	if (locate(start, fd, path, &range, err)) {
		if (!slash || err->code != EINVAL)
			return error_result(err);
		/* What looked like a Go name may be START/SIZE, as in f/g.part.0. */
		*slash = '\0';
		size = slash + strlen("\\x2f");
		if (locate(start, fd, path, &range, &ignored))
			return error_result(err);
	}
	if (size && !parse_u64(trim(size), &range.size)) {
		if (locate(trim(size), fd, path, &end, err))
			return error_result(err);
		range.size = end.start >= range.start ? end.start + end.size - range.start : 0;
	}
	/* Only "filter" and "tracestop" are ranges; the other two are points. */
	if (!size && (!strcasecmp(action, "start") || !strcasecmp(action, "stop")))
		range.size = 0;
	else if (!range.size)
		return error_at(err, start, EINVAL, "the range at '%.64s' is empty; write START / SIZE", start);
	buf_printf(out, "%s%s 0x%" PRIx64, out->size ? "," : "",
		   !strcasecmp(action, "filter")  ? "filter"
		   : !strcasecmp(action, "start") ? "start"
						  : "stop",
		   range.start);
	if (range.size)
		buf_printf(out, "/0x%" PRIx64, range.size);
	if (path && strpbrk(path, " ,"))
		return error_at(err, path, EINVAL, "the kernel takes no path with a space or a comma in a filter");
	if (path)
		add_path(path, fd, out);
	return 0;
}

static bool is_action(const char *word)
{
	return !strcasecmp(word, "filter") || !strcasecmp(word, "start") || !strcasecmp(word, "stop") ||
	       !strcasecmp(word, "tracestop");
}

/* Copies the text with spaces for its commas. Inside a function's name, what would divide it is written as \xNN. */
static void protect_names(const char *text, struct buf *out)
{
	while (*text) {
		size_t length = function_text_length(text, "/@, ");

		for (; length; length--, text++)
			buf_printf(out, strchr("/@, ", *text) ? "\\x%02x" : "%c", *text);
		length = *text != '\0';
		if (*text == '@') {
			length += strspn(text + 1, " ");
			length += strcspn(text + length, ", ");
		}
		buf_add(out, *text == ',' ? " " : text, length);
		text += length;
	}
}

static int translate_all(const char *text, struct buf *out, struct error *err)
{
	SCOPED_BUF(copy);
	char *rest, *word;

	protect_names(text, &copy);
	if (!*buf_text(&copy) || copy.failed)
		return error_oom(err);
	rest = copy.data;
	for (word = take_word(&rest); *word;) {
		const char *action = word;
		char item[PATH_MAX] = "";

		if (!is_action(action))
			return error_at(err, action, EINVAL,
					"write an address filter as filter|tracestop START [/ SIZE] [@ FILE]");
		/* An action's word may also be a symbol's name, where one is due. */
		for (word = take_word(&rest); *word && !(*item && is_action(word)); word = take_word(&rest))
			snprintf(item + strlen(item), sizeof(item) - strlen(item), "%s ", word);
		if (translate_one(action, item, out, err))
			return error_result(err);
	}
	return buf_text(out)[0] ? 0 : error_oom(err);
}

struct translation {
	char *text;
	struct buf out;
	int result;
	struct error err;
};

static void translate(void *data)
{
	struct translation *translation = data;

	translation->result = translate_all(translation->text, &translation->out, &translation->err);
}

static void translation_fini(void *data)
{
	struct translation *translation = data;

	free(translation->text);
	buf_fini(&translation->out);
}

/* A filter may name files, so the work is an errand. */
int address_filter_translate(const char *text, struct buf *out, struct error *err)
{
	const struct errand errand = { translate, translation_fini, .key = hash_bytes(text, strlen(text), 0) };
	struct translation translation = { .text = strdup(text) };
	int result = translation.text ? errand_run(&errand, &translation, sizeof(translation)) : -ENOMEM;

	if (result)
		return errand_explain(result, strchr(text, '@') ? strchr(text, '@') + 1 : text, err);
	buf_append(out, &translation.out);
	if (translation.result)
		*err = translation.err;
	translation_fini(&translation);
	return translation.result;
}
