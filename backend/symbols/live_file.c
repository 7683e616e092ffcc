#include "backend/symbols/live_file.h"

#include "backend/symbols/image.h"
#include "files.h"
#include "machine.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

bool mapping_names_file(const struct mapped_file *file)
{
	return file->path[0] == '/' && !has_prefix(file->path, "//") && !has_prefix(file->path, "/dev/zero") &&
	       !has_prefix(file->path, "/anon_hugepage") && !has_prefix(file->path, "/SYSV");
}

static uint64_t monotonic(struct timespec time)
{
	int64_t ns = time.tv_sec * (int64_t)NS_PER_S + time.tv_nsec - realtime_offset_ns();

	return ns > 0 ? (uint64_t)ns : 0;
}

static bool is_mapped_inode(int fd, const struct stat *file, const struct file_identity *identity)
{
	struct statfs filesystem;

	if (file->st_ino != identity->inode)
		return false;
	/*
	 * On btrfs, overlayfs and their like, whose major number is 0, stat and a mapping can name different devices.
	 */
	return file->st_dev == makedev(identity->major, identity->minor) ||
	       (!major(file->st_dev) && !fstatfs(fd, &filesystem) && filesystem.f_type != TMPFS_MAGIC);
}

/* The kernel lets nobody write to a program while it runs. */
static bool is_running(uint32_t pid, const struct stat *file)
{
	struct stat program;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/exe", pid);
	return !stat(path, &program) && program.st_dev == file->st_dev && program.st_ino == file->st_ino;
}

/*
 * A live mapping has no build id, so its file is trusted if it has the same inode and has not been touched since.
 * chmod, mv and rm also count as touching it. They are allowed for if the process still has the file mapped at `link`.
 */
static int open_unchanged(const struct mapped_file *file, const char *path, const char *link, struct live_file *found)
{
	int fd = open_regular(path);
	struct stat now, entry;

	if (fd < 0)
		return fd;
	found->state = file_cache_key(fd, 0);
	if (!fstat(fd, &now) && is_mapped_inode(fd, &now, &file->identity)) {
		found->since_ns = min_u64(monotonic(now.st_ctim), file->time_ns);
		if (monotonic(now.st_ctim) <= file->time_ns ||
		    (!lstat(link, &entry) && (monotonic(now.st_mtim) <= file->time_ns || is_running(file->pid, &now))))
			return fd;
	}
	fd_close(&fd);
	return -ESTALE;
}

int live_file_open(const struct mapping *mapping, struct live_file *found)
{
	const struct mapped_file *file = mapping->file;
	char path[PATH_MAX + 64], link[80];
	int fd, first;

	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->pid, mapping->start,
		 mapping->end);
	first = fd = open_unchanged(file, file->path, link, found);
	/* In a container, the path means something else to us. */
	snprintf(path, sizeof(path), "/proc/%u/root%s", file->pid, file->path);
	fd = fd < 0 ? open_unchanged(file, path, link, found) : fd;
	fd = fd < 0 ? open_unchanged(file, link, link, found) : fd;
	/* The process is often gone, so the plain path gives the more telling reason. */
	return fd < 0 ? first : fd;
}

bool live_file_is_unchanged(int fd, const struct live_file *found)
{
	return file_cache_key(fd, 0) == found->state;
}

int live_debug_file_open(const struct mapping *mapping, int fd)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	int debug = elf ? elf_open_debug_file(elf, "", mapping->file->path) : -ENOENT;
	char root[32];

	snprintf(root, sizeof(root), "/proc/%u/root", mapping->file->pid);
	return elf && debug < 0 ? elf_open_debug_file(elf, root, mapping->file->path) : debug;
}

int live_jit_map_open(uint32_t pid)
{
	uint32_t own_pid = pid;
	char path[64];

	/* A process in a PID namespace names the file by its pid in that namespace. */
	thread_namespaces(pid, &own_pid);
	snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", pid, own_pid);
	return open_regular(path);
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
