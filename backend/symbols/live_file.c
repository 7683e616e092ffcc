#include "backend/symbols/live_file.h"

#include "files.h"
#include "machine.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

bool mapping_names_file(const struct mapped_file *file)
{
	return file->path[0] == '/' && !has_prefix(file->path, "//") && !has_prefix(file->path, "/dev/zero") &&
	       !has_prefix(file->path, "/anon_hugepage") && !has_prefix(file->path, "/SYSV");
}

/* A live mapping has no build id, so a file is trusted if it has the same inode and has not been touched since. */
static int open_unchanged(const struct mapped_file *file, const char *path, bool still_mapped)
{
	int fd = open_regular(path);
	struct timespec changed;
	struct stat now;

	if (fd < 0)
		return fd;
	if (!fstat(fd, &now) && now.st_ino == file->identity.inode) {
		/* Unlinking a file changes its ctime, but not the bytes that a process still has. */
		changed = still_mapped && !now.st_nlink ? now.st_mtim : now.st_ctim;
		if (changed.tv_sec * (int64_t)NS_PER_S + changed.tv_nsec <=
		    (int64_t)file->time_ns + realtime_offset_ns())
			return fd;
	}
	fd_close(&fd);
	return -ESTALE;
}

int live_file_open(const struct mapping *mapping)
{
	const struct mapped_file *file = mapping->file;
	char path[PATH_MAX + 64];
	int fd = open_unchanged(file, file->path, false);
	int first = fd;

	/* In a container, the path means something else to us. */
	snprintf(path, sizeof(path), "/proc/%u/root%s", file->pid, file->path);
	fd = fd < 0 ? open_unchanged(file, path, false) : fd;
	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->pid, mapping->start,
		 mapping->end);
	fd = fd < 0 ? open_unchanged(file, path, true) : fd;
	/* The process is often gone, so the plain path gives the more telling reason. */
	return fd < 0 ? first : fd;
}

int live_kernel_build_id(struct build_id *id)
{
	SCOPED_BUF(notes);
	Elf32_Nhdr note;

	*id = (struct build_id){ 0 };
	file_read(machine_sysfs(), &notes, "kernel/notes");
	for (size_t at = 0; at + sizeof(note) <= notes.size;) {
		size_t description;

		memcpy(&note, notes.data + at, sizeof(note));
		description = at + sizeof(note) + round_up(note.n_namesz, 4);
		if (description + note.n_descsz <= notes.size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    !memcmp(notes.data + at + sizeof(note), "GNU", 4)) {
			id->size = (uint8_t)min_u64(note.n_descsz, sizeof(id->bytes));
			memcpy(id->bytes, notes.data + description, id->size);
			return 0;
		}
		at = description + round_up(note.n_descsz, 4);
	}
	return -ENOENT;
}
