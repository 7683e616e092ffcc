#include "tests/support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/job.h"

int open_file(const char *path, int flags)
{
	int fd = open(expand(path), flags | O_CLOEXEC, 0644);

	check(fd >= 0, "%s: %m", path);
	return fd;
}

char *slurp(const char *path)
{
	int fd = open_file(path, O_RDONLY);
	char block[65536], *content;
	size_t size;
	FILE *sink = open_memstream(&content, &size);
	ssize_t got;

	while ((got = read(fd, block, sizeof(block))) > 0)
		fwrite(block, 1, got, sink);
	check(!got, "reading %s: %m", path);
	fclose(sink);
	close(fd);
	return keep(content);
}

bool exists(const char *path)
{
	return !access(expand(path), F_OK);
}

void put_file(const char *path, const char *content)
{
	char *full = expand(path);

	for (char *slash = full; (slash = strchr(slash + 1, '/'));)
		mkdir(text("%.*s", (int)(slash - full), full), 0755);
	int fd = open_file(full, O_WRONLY | O_CREAT | O_TRUNC);

	assert_number(write_errno(fd, content), ==, 0);
	close(fd);
}

int write_errno(int fd, const char *commands)
{
	const char *bytes = expand(commands);
	ssize_t written = write(fd, bytes, strlen(bytes));

	if (written < 0)
		return errno;
	assert_number(written, ==, strlen(bytes));
	return 0;
}

int open_errno(const char *path, int flags)
{
	int fd = open(expand(path), flags | O_CLOEXEC, 0644);

	return fd < 0 ? errno : close(fd);
}

static void expect_write(const char *path, int want, const char *commands)
{
	int fd = open_file(path, O_WRONLY | O_TRUNC);
	int got = write_errno(fd, text("%s\n", commands));

	close(fd);
	check(got == want, "\"%.200s\" > %s gave %s, not %s; error_log:\n%s", commands, path, strerrorname_np(got),
	      strerrorname_np(want), slurp("$MNT/error_log"));
}

void control_at(const char *path, const char *format, ...)
{
	FORMATTED(commands, format);

	expect_write(path, 0, commands);
}

char *refused_at(const char *path, int code, const char *format, ...)
{
	FORMATTED(commands, format);
	const char *before = slurp("$MNT/error_log");

	expect_write(path, code, commands);
	char *after = slurp("$MNT/error_log");

	/* Old entries may have left the front of the log. */
	while (strncmp(after, before, strlen(before)) != 0)
		before++;
	return after + strlen(before);
}

char *value(const char *path, const char *key)
{
	const char *content = slurp(path);
	size_t length = strlen(key);

	for (char **line = split(content, "\n"); *line; line++)
		if (!strncmp(*line, key, length) && (*line)[length] == ' ')
			return *line + length + strspn(*line + length, " ");
	fail_at(__FILE__, __LINE__, "%s has no %s:\n%s", path, key, content);
}

long number(const char *path, const char *key)
{
	return to_number(value(path, key));
}

bool state_is(const char *path, const char *state)
{
	return !strcmp(value(path, "state"), state);
}

static long index_of(char **pieces, const char *wanted, const char *content)
{
	for (long i = 0; pieces[i]; i++)
		if (!strcmp(pieces[i], wanted))
			return i;
	fail_at(__FILE__, __LINE__, "no %s in:\n%.3000s", wanted, content);
}

/* With no name, the first column. */
static char **column_of(const char *content, const char *name)
{
	char **lines = split(content, "\n");

	check(lines[0], "the table has no header row");
	const char *separator = strchr(lines[0], '\t') ? "\t" : " ";
	char **header = split(lines[0], separator);
	long index = name ? index_of(header, name, content) : 0;

	for (char **line = lines + 1; *line; line++) {
		char **fields = split(*line, separator);

		check(length_of(fields) == length_of(header), "row \"%s\" does not fit \"%s\"", *line, lines[0]);
		*line = fields[index];
	}
	return lines + 1;
}

char **column(const char *path, const char *name)
{
	return column_of(slurp(path), name);
}

char *cell(const char *path, const char *row, const char *name)
{
	const char *content = slurp(path);

	return column_of(content, name)[index_of(column_of(content, NULL), expand(row), content)];
}

long count(const char *path, const char *event)
{
	return to_number(cell(path, event, "value"));
}

char *perf_script(const char *path, const char *fields)
{
	/* perf adds the stack to any list of fields, unless it is told not to. */
	return sh("perf script -i - %s -F %s < %s", strstr(fields, "sym") ? "" : "-G", fields, path);
}

long perf_samples(const char *path)
{
	return occurrences(perf_script(path, "tid"), "\n");
}

char *call_ranges(const char *trace)
{
	char *ranges = text("%s", "");
	long last = -1;

	for (char **line = split(trace, "\n"); *line; line++) {
		const char *hex = strstr(*line, "0x");

		check(hex, "no argument in \"%s\"", *line);
		long call = strtol(hex, NULL, 16);

		if (last < 0)
			ranges = text("%ld", call);
		else if (call != last + 1)
			ranges = text("%s-%ld,%ld", ranges, last, call);
		last = call;
	}
	return last < 0 ? ranges : text("%s-%ld", ranges, last);
}

void assert_calls(const char *path, long first, long last)
{
	assert_same(call_ranges(perf_script(path, "trace")), text("%ld-%ld", first, last));
}

char *snapshot_calls(const char *path)
{
	return call_ranges(sh("perf script -i %s -G -F trace", path));
}
