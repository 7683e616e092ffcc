#include "backend/symbols/locate.h"

#include "backend/recording/recording.h"
#include "backend/symbols/carried.h"
#include "backend/symbols/hold.h"
#include "files.h"

#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

bool capture_is_of_this_host(const struct capture *capture)
{
	return !strcmp(capture_identity(capture)->host, machine_identity()->host);
}

bool capture_is_of_this_kernel(const struct capture *capture)
{
	struct build_id recorded, ours;

	if (!capture_recording(capture))
		return true;
	if (recording_build_id(capture_recording(capture), KERNEL_MAP_NAME, &recorded) && !live_kernel_build_id(&ours))
		return build_id_equal(&recorded, &ours);
	return capture_is_of_this_host(capture) &&
	       !strcmp(capture_identity(capture)->release, machine_identity()->release);
}

uint64_t locate_key(const struct capture *capture, const struct mapping *mapping)
{
	const struct mapped_file *file = mapping->file;

	if (file->path[0] != '/')
		return file->key + (mapping->start > UINT32_MAX);
	/* Live, a file may be rewritten in place between two mappings of it. */
	return capture_recording(capture) ? file->key : file->key + file->time_ns;
}

bool locate_recorded_id(const struct capture *capture, const struct mapped_file *file, struct build_id *id)
{
	const uint8_t *bytes = (const uint8_t *)&file->identity;

	*id = (struct build_id){ 0 };
	if (file->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && bytes[0]) {
		id->size = (uint8_t)min_u64(bytes[0], sizeof(id->bytes));
		memcpy(id->bytes, bytes + MMAP_BUILD_ID_AT, id->size);
		return true;
	}
	return capture_recording(capture) &&
	       recording_build_id(capture_recording(capture),
				  has_prefix(file->path, KERNEL_MAP_NAME) ? KERNEL_MAP_NAME : file->path, id);
}

static int open_under(const char *root, const char *path)
{
	char whole[2 * PATH_MAX];

	snprintf(whole, sizeof(whole), "%s%s", root, path);
	return open_regular(whole);
}

int locate_cached(const struct capture *capture, const struct build_id *id, const char *kind)
{
	const char *roots[] = { capture_recording(capture) ? recording_symfs(capture_recording(capture)) : NULL,
				getenv("HOME") };
	struct build_id_text hex = build_id_text(id);
	char path[128];
	int fd = carried_open_build(capture, hex.text, kind);

	snprintf(path, sizeof(path), "/.debug/.build-id/%.2s/%s/%s", hex.text, hex.text + 2, kind);
	for (size_t i = 0; i < COUNT_OF(roots) && fd < 0 && id->size; i++)
		if (roots[i] && *roots[i])
			fd = open_under(roots[i], path);
	return fd;
}

/* Passes the descriptor on if the file is that build, and otherwise closes it. */
static int if_build(int fd, const struct build_id *wanted)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	struct build_id id;

	if (fd < 0 || (elf_build_id(elf, &id) && build_id_equal(&id, wanted)))
		return fd;
	close(fd);
	return -ESTALE;
}

/* Inode numbers are soon used again; the generation, where there is one, tells the uses apart. */
static int if_inode(int fd, const struct file_identity *identity)
{
	unsigned long generation = 0;
	struct stat file;

	if (fd < 0 || (!fstat(fd, &file) && file.st_ino == identity->inode &&
		       (!identity->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
			(uint32_t)generation == (uint32_t)identity->generation)))
		return fd;
	close(fd);
	return -ESTALE;
}

static int locate_vdso(const struct capture *capture, const struct mapping *mapping)
{
	struct build_id id;
	int fd;

	if (!vdso_is_native(mapping->start))
		return -ENOENT;
	if (!locate_recorded_id(capture, mapping->file, &id))
		return capture_is_of_this_kernel(capture) ? vdso_open() : -ENOENT;
	fd = if_build(vdso_open(), &id);
	return fd < 0 ? if_build(locate_cached(capture, &id, "vdso"), &id) : fd;
}

/* Nothing can confirm such a file, so it is taken on the word of whoever put it there, as one at its full path is. */
static int open_by_base_name(const char *symfs, const char *path, int error)
{
	int fd = open_under(symfs, strrchr(path, '/'));

	return fd < 0 ? error : fd;
}

static int locate_recorded(const struct capture *capture, const struct mapped_file *file)
{
	const char *symfs = recording_symfs(capture_recording(capture));
	struct build_id id;
	int fd = open_under(symfs, file->path), other;

	if (!locate_recorded_id(capture, file, &id)) {
		bool has_inode = file->identity.inode && !(file->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);

		if (fd < 0 && *symfs)
			return open_by_base_name(symfs, file->path, fd);
		return has_inode && !*symfs && capture_is_of_this_host(capture) ? if_inode(fd, &file->identity) : fd;
	}
	fd = if_build(fd, &id);
	if (fd >= 0)
		return fd;
	other = *symfs ? if_build(open_under(symfs, strrchr(file->path, '/')), &id) : -ENOENT;
	other = other < 0 ? if_build(locate_cached(capture, &id, "elf"), &id) : other;
	return other < 0 ? fd : other;
}

int locate_file(const struct capture *capture, const struct mapping *mapping)
{
	int carried = carried_open(capture, mapping->file, "elf");

	if (carried >= 0 || !strcmp(mapping->file->path, KCORE_NAME))
		return carried;
	if (!strcmp(mapping->file->path, VDSO_NAME))
		return locate_vdso(capture, mapping);
	if (!mapping_names_file(mapping->file))
		return -ENOENT;
	return capture_recording(capture) ? locate_recorded(capture, mapping->file) : hold_open_file(capture, mapping);
}

int locate_debug_file(const struct capture *capture, const struct mapping *mapping, int fd)
{
	int carried = carried_open(capture, mapping->file, "debug");

	if (carried >= 0)
		return carried;
	if (!capture_recording(capture))
		return hold_open_debug_file(capture, mapping, fd);
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	const char *path = mapping->file->path;
	struct build_id id;
	int debug;

	if (!elf)
		return -ENOENT;
	debug = elf_open_debug_file(elf, "", path);
	if (debug < 0)
		debug = elf_open_debug_file(elf, recording_symfs(capture_recording(capture)), path);
	return debug < 0 && elf_build_id(elf, &id) ? if_build(locate_cached(capture, &id, "debug"), &id) : debug;
}
