/* perf's address filters: ACTION START [/ SIZE] [@ FILE], where START and SIZE may be symbols. */
#include "backend/base/map.h"
#include "backend/machine/elf_file.h"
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
	return elf_locate_function(fd, path, word, &range->start, &range->size, err);
}

static int translate_one(const char *action, char *rest, struct buf *out, struct error *err)
{
	char *size = strsep(&rest, "@"), *start = trim(strsep(&size, "/")), *path = rest ? trim(rest) : NULL;
	int fd SCOPED(fd_close) = path ? elf_open_named(path, err) : -1;
	struct range range, end;

	if ((path && fd < 0) || locate(start, fd, path, &range, err))
		return error_result(err);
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
		buf_printf(out, "@%s", path);
	return 0;
}

static bool is_action(const char *word)
{
	return !strcasecmp(word, "filter") || !strcasecmp(word, "start") || !strcasecmp(word, "stop") ||
	       !strcasecmp(word, "tracestop");
}

static int translate_all(const char *text, struct buf *out, struct error *err)
{
	SCOPED_BUF(copy);
	char *rest, *word;

	buf_str(&copy, text);
	if (!*buf_text(&copy))
		return error_oom(err);
	for (char *comma; (comma = strchr(copy.data, ','));)
		*comma = ' ';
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
