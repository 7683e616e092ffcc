#include "files.h"

#include "text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_FILE_BYTES (256 * MIB)
#define LINE_BYTES (64 * KIB)
#define MAX_TEXT_BYTES GIB

/* Opens the path that the calling function's format and arguments give. */
#define OPEN_FORMATTED(fd, dir, flags, format)                                                                         \
	do {                                                                                                           \
		va_list args;                                                                                          \
		va_start(args, format);                                                                                \
		(fd) = open_formatted(dir, flags, format, args);                                                       \
		va_end(args);                                                                                          \
	} while (0)

PRINTF(3, 0) static int open_formatted(int dir, int flags, const char *format, va_list args)
{
	char path[PATH_MAX];
	int fd;

	if (vsnprintf(path, sizeof(path), format, args) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	fd = openat(dir, path, O_RDONLY | O_CLOEXEC | flags);
	return fd < 0 ? -errno : fd;
}

int file_read_all(int opened, struct buf *out)
{
	int fd SCOPED(fd_close) = opened;

	while (fd >= 0) {
		char *room = buf_room(out, 4096);
		ssize_t got;

		if (!room || out->size > MAX_FILE_BYTES)
			return room ? -EFBIG : -ENOMEM;
		got = read(fd, room, out->capacity - out->size - 1);
		if (got <= 0) {
			*room = '\0';
			return got ? -errno : 0;
		}
		out->size += (size_t)got;
	}
	return opened;
}

int file_read(int dir, struct buf *out, const char *path_format, ...)
{
	int fd;

	OPEN_FORMATTED(fd, dir, 0, path_format);
	return file_read_all(fd, out);
}

static int read_line(int opened, char *line, size_t size)
{
	int fd SCOPED(fd_close) = opened;
	ssize_t got = fd < 0 ? -1 : read(fd, line, size - 1);
	const char *text;

	line[got < 0 ? 0 : got] = '\0';
	if (got < 0)
		return fd < 0 ? fd : -errno;
	text = trim(line);
	memmove(line, text, strlen(text) + 1);
	return 0;
}

int file_line(int dir, char *line, size_t size, const char *path_format, ...)
{
	int fd;

	OPEN_FORMATTED(fd, dir, 0, path_format);
	return read_line(fd, line, size);
}

int file_number(int dir, int base, int64_t *value, const char *path_format, ...)
{
	char line[64], *end;
	int fd, result;
	int64_t number;

	OPEN_FORMATTED(fd, dir, 0, path_format);
	result = read_line(fd, line, sizeof(line));
	if (result)
		return result;
	number = line[0] == '-' ? strtoll(line, &end, base) : (int64_t)strtoull(line, &end, base);
	if (end == line)
		return -EINVAL;
	*value = number;
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int dir_list(int dir, name_list *names, const char *path_format, ...)
{
	int fd, result = 0;
	DIR *folder;

	OPEN_FORMATTED(fd, dir, O_DIRECTORY, path_format);
	if (fd < 0)
		return fd;
	folder = fdopendir(fd);
	if (!folder) {
		close(fd);
		return -ENOMEM;
	}
	for (const struct dirent *entry; !result && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			result = name_list_add(names, entry->d_name);
	closedir(folder);
	vec_sort(names, compare_names);
	return result;
}

void visit_lines(int fd, line_visitor visit, void *context)
{
	char text[LINE_BYTES];
	size_t held = 0;
	ssize_t got;

	for (uint64_t total = 0;
	     total < MAX_TEXT_BYTES && (got = pread(fd, text + held, LINE_BYTES - held, (off_t)total)) > 0;
	     total += (uint64_t)got) {
		char *line = text, *end = text + held + got;

		for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
			*newline = '\0';
			visit(context, line);
		}
		held = (size_t)(end - line) % LINE_BYTES;
		memmove(text, line, held);
	}
}

const char *keyed_value(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL) {
		if (has_prefix(line, key)) {
			const char *rest = line + strlen(key) + strspn(line + strlen(key), " \t");

			if (*rest == ':')
				return rest + 1 + strspn(rest + 1, " \t");
		}
	}
	return NULL;
}

size_t thread_namespaces(uint32_t tid, uint32_t *innermost)
{
	SCOPED_BUF(status);
	const char *ids =
		file_read(AT_FDCWD, &status, "/proc/%u/status", tid) ? NULL : keyed_value(status.data, "NSpid");
	size_t depth = 0;

	*innermost = tid;
	for (char *end; ids && *ids >= '0' && *ids <= '9'; ids = end + (*end == '\t'), depth++)
		*innermost = (uint32_t)strtoul(ids, &end, 10);
	return depth;
}

int name_list_add(name_list *names, const char *name)
{
	char *copy = vec_reserve(names, 1) ? strdup(name) : NULL;

	if (copy)
		names->items[names->count++] = copy;
	return copy ? 0 : -ENOMEM;
}

void name_list_fini(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_fini(names);
}

void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
