/* Finds the separate debug file of a program. */
#include "backend/machine/elf_file.h"

#include "files.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_BYTES (64 * KIB)

/* What a program says of its debug file. */
struct debug_wanted {
	struct build_id id;
	const char *link;
	GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word wanted)
{
	uint8_t block[BLOCK_BYTES];
	uLong crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		crc = crc32(crc, block, (uInt)got);
	return !got && crc == wanted;
}

PRINTF(2, 3) static int open_if_wanted(const struct debug_wanted *wanted, const char *format, ...)
{
	Elf *elf SCOPED(elf_release) = NULL;
	char path[2 * PATH_MAX];
	struct build_id id;
	va_list args;
	int fd;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	fd = open_regular(path);
	elf = elf_read(fd);
	if (elf_build_id(elf, &id) && wanted->id.size ? !memcmp(&id, &wanted->id, sizeof(id))
						      : elf && wanted->link && has_crc(fd, wanted->crc))
		return fd;
	fd_close(&fd);
	return -ENOENT;
}

int elf_open_debug_file(Elf *elf, const char *root, const char *path)
{
	const char *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0, fd = -ENOENT;
	struct debug_wanted wanted = { 0 };

	wanted.link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.crc) : NULL;
	if (elf_build_id(elf, &wanted.id)) {
		struct build_id_text hex = build_id_text(&wanted.id);

		fd = open_if_wanted(&wanted, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, hex.text, hex.text + 2);
	}
	if (!wanted.link)
		return fd;
	/* A debug file in another folder may have the program's own name, and the program must not pass for it. */
	if (fd < 0 && strcmp(wanted.link, slash ? slash + 1 : path) != 0)
		fd = open_if_wanted(&wanted, "%s%.*s/%s", root, folder, path, wanted.link);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s%.*s/.debug/%s", root, folder, path, wanted.link);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s/usr/lib/debug%.*s/%s", root, folder, path, wanted.link);
	return fd;
}
