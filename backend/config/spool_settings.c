/* The words of the `spool` command. */
#include "config.h"

#include <stdio.h>
#include <strings.h>

#define SMALLEST_FILE (64 * KIB)
#define MAX_KEPT 1000000

static int check_name(const char *name, struct error *err)
{
	SCOPED_BUF(shown);

	buf_escaped(&shown, name, strlen(name), "/\"=");
	if (shown.failed)
		return error_oom(err);
	if (name[0] != '.' && shown.size == strlen(name) && shown.size < SPOOL_NAME_BYTES)
		return 0;
	return error_at(err, name, EINVAL,
			"a spool's name is a plain file name of under %d bytes: no / or =, and no leading dot",
			SPOOL_NAME_BYTES);
}

static bool is_option(const char *text)
{
	return has_prefix_nocase(text, "size=") || has_prefix_nocase(text, "keep=") || has_prefix_nocase(text, "zstd");
}

static int parse_option(char **text, struct spool_settings *settings, struct error *err)
{
	const char *word = take_word(text);
	char size[64];

	if (!strcasecmp(word, "zstd")) {
		settings->zstd = true;
		return 0;
	}
	if (has_prefix_nocase(word, "keep=")) {
		if (!parse_u64(word + 5, &settings->keep) || !settings->keep || settings->keep > MAX_KEPT)
			return error_at(err, word, EINVAL, "keep= takes a number from 1 to %d", MAX_KEPT);
		return 0;
	}
	if (!has_prefix_nocase(word, "size="))
		return error_at(err, word, EINVAL, "usage: spool NAME [size=SIZE] [keep=N] [zstd], spool off");
	/* A unit may stand apart from its number. */
	snprintf(size, sizeof(size), "%.30s %.30s", word + 5, is_option(*text) ? "" : take_word(text));
	if (parse_size(trim(size), &settings->size_bytes, err))
		return error_result(err);
	return settings->size_bytes < SMALLEST_FILE ? error_at(err, word, EINVAL, "size= must be at least 64K") : 0;
}

int spool_settings_parse(char *text, struct spool_settings *settings, struct error *err)
{
	const char *name = take_word(&text);

	memset(settings, 0, sizeof(*settings));
	if (!strcasecmp(name, "off"))
		return *text ? error_at(err, text, EINVAL, "nothing may follow `spool off`") : 0;
	if (check_name(name, err))
		return error_result(err);
	snprintf(settings->name, sizeof(settings->name), "%s", name);
	while (*text)
		if (parse_option(&text, settings, err))
			return error_result(err);
	return 0;
}
