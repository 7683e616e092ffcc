/*
 * A file is held by an O_PATH descriptor, which keeps its inode without opening it. Each reader opens it again from
 * there with their own rights.
 */
#include "backend/symbols/held_file.h"

#include "backend/base/map.h"
#include "backend/machine/elf_file.h"
#include "backend/symbols/hold.h"
#include "backend/symbols/image.h"
#include "budget.h"
#include "credentials.h"
#include "errand.h"
#include "files.h"
#include "resident.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Held files get at most these shares of the descriptor limit and of memory=. */
#define DESCRIPTOR_SHARE 8
#define MEMORY_SHARE 16
#define MAX_DESCRIPTORS 8192
#define MAX_COPIED_BYTES (256 * MIB)
#define LARGEST_COPIED_PROGRAM (32 * MIB)
#define LARGEST_HASHED (256 * MIB)
#define BLOCK_BYTES (64 * KIB)
#define DELETED " (deleted)"

struct held_file {
	enum held_kind kind;
	int handle, copy; /* either may be -1 */
	uint64_t key, fingerprint, copied_bytes, copy_hash;
	struct stat taken;
	struct stat folder; /* the one that it was in, or zeros if no path of ours led to it */
	/* The lock guards these. */
	int refs;
	struct held_file *next_to_close;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map by_key;
static struct held_file *to_close;
static uint64_t descriptors, copied_bytes;

uint64_t hold_descriptors(void)
{
	GUARD(&lock);
	return descriptors;
}

static bool reserve_descriptor(void)
{
	struct rlimit limit;

	GUARD(&lock);
	if (getrlimit(RLIMIT_NOFILE, &limit) ||
	    descriptors >= min_u64(limit.rlim_cur / DESCRIPTOR_SHARE, MAX_DESCRIPTORS))
		return false;
	descriptors++;
	return true;
}

static void give_descriptor(int *fd)
{
	fd_close(fd);
	*fd = -1;
	GUARD(&lock);
	descriptors--;
}

static bool reserve_bytes(struct held_file *file, uint64_t bytes)
{
	RANKED(RANK_KEPT);
	if (resident_admit(bytes))
		return false;
	GUARD(&lock);
	if (copied_bytes + bytes > min_u64(budget_limit() / MEMORY_SHARE, MAX_COPIED_BYTES))
		return false;
	copied_bytes += bytes;
	file->copied_bytes += bytes;
	resident_add_mapped((int64_t)bytes);
	return true;
}

static void drop_copy(struct held_file *file)
{
	give_descriptor(&file->copy);
	resident_add_mapped(-(int64_t)file->copied_bytes);
	GUARD(&lock);
	copied_bytes -= file->copied_bytes;
	file->copied_bytes = 0;
}

/* `size` is 0 for a file of /proc, whose room is then reserved as it is read. */
static void make_copy(struct held_file *file, int fd, uint64_t size)
{
	char block[BLOCK_BYTES];
	uint64_t done = 0;
	ssize_t got = -1;

	if (!reserve_descriptor())
		return;
	file->copy = reserve_bytes(file, size) ? memfd_create("held", MFD_CLOEXEC) : -1;
	while (file->copy >= 0 && (got = pread(fd, block, sizeof(block), (off_t)done)) > 0) {
		done += (uint64_t)got;
		file->copy_hash = hash_bytes(block, (size_t)got, file->copy_hash);
		if ((done > file->copied_bytes && !reserve_bytes(file, sizeof(block))) ||
		    write(file->copy, block, (size_t)got) != got)
			break;
	}
	if (got)
		drop_copy(file);
}

static void close_file(void *data)
{
	struct held_file **file = data;

	if ((*file)->copy >= 0)
		drop_copy(*file);
	if ((*file)->handle >= 0)
		give_descriptor(&(*file)->handle);
	free(*file);
	*file = NULL;
}

static void close_if_left(void *data)
{
	if (*(struct held_file **)data)
		close_file(data);
}

static struct held_file *next_to_close(void)
{
	GUARD(&lock);
	struct held_file *file = to_close;

	if (file)
		to_close = file->next_to_close;
	return file;
}

/* The last close of a deleted file, or of one on a detached mount, does work on its filesystem. */
static void close_all(struct job *job)
{
	(void)job;
	for (struct held_file *file; (file = next_to_close());)
		errand_run(&(struct errand){ close_file, close_if_left, .key = (uintptr_t)file }, (void *)&file,
			   sizeof(struct held_file *));
}

struct held_file *held_file_get(struct held_file *file)
{
	GUARD(&lock);
	if (file)
		file->refs++;
	return file;
}

void held_file_put(struct held_file *file)
{
	static struct job closer = { .run = close_all };

	GUARD(&lock);
	if (!file || --file->refs)
		return;
	if (map_pointer(&by_key, file->key) == file)
		map_remove(&by_key, file->key);
	file->next_to_close = to_close;
	to_close = file;
	job_post(&closer);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_untouched(const struct held_file *file, int fd)
{
	struct stat now;

	return !fstat(fd, &now) && now.st_size == file->taken.st_size && same_time(now.st_ctim, file->taken.st_ctim);
}

/* Says what an ELF file is: its build id and size, or else a hash of its bytes. 0 if that cannot be told. */
static uint64_t fingerprint(int fd)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	struct build_id id = { 0 };
	char block[BLOCK_BYTES];
	uint64_t hash = 0;
	struct stat file;
	ssize_t got;

	if (!elf || fstat(fd, &file))
		return 0;
	if (elf_build_id(elf, &id))
		return hash_bytes(id.bytes, id.size, (uint64_t)file.st_size) | 1;
	if ((uint64_t)file.st_size > LARGEST_HASHED)
		return 0;
	for (off_t at = 0; at < file.st_size; at += got) {
		got = pread(fd, block, sizeof(block), at);
		if (got <= 0)
			return 0;
		hash = hash_bytes(block, (size_t)got, hash);
	}
	return hash | 1;
}

static bool has_same_contents(const struct held_file *file, int fd)
{
	return file->fingerprint && fingerprint(fd) == file->fingerprint;
}

/* The path that the kernel now gives the file, or "". It may be one of another mount namespace. */
static void present_path(int fd, char path[PATH_MAX])
{
	char link[64];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	length = readlink(link, path, PATH_MAX - 1);
	path[length > 0 ? length : 0] = '\0';
}

static bool user_stat(const char *path, struct stat *found)
{
	int fd SCOPED(fd_close) = user_open(AT_FDCWD, path, O_PATH, 0);

	return fd >= 0 && !fstat(fd, found);
}

/* The path is made to end in "/.", so that looking it up takes the right to search the folder. */
static bool user_stat_folder(char *path, struct stat *found)
{
	char *slash = strrchr(path, '/');

	if (!slash || !slash[1])
		return false;
	memcpy(slash, "/.", sizeof("/."));
	return user_stat(path, found);
}

static bool leads_to(const char *path, const struct held_file *file)
{
	struct stat found;

	return user_stat(path, &found) && same_inode(&found, &file->taken);
}

/*
 * Opening a descriptor again checks the file's own permissions, and not those of the folders above it. So the user
 * must also be able to walk to where it is now or, once it is deleted, into the folder that it was in.
 */
static bool user_can_reach(const struct held_file *file)
{
	char path[PATH_MAX];
	struct stat folder;
	size_t length;

	present_path(file->handle, path);
	length = strlen(path);
	if (leads_to(path, file))
		return true;
	return length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED) &&
	       user_stat_folder(path, &folder) && same_inode(&folder, &file->folder);
}

static struct held_file *file_new(enum held_kind kind)
{
	struct held_file *file = malloc(sizeof(*file));

	if (file)
		*file = (struct held_file){ .kind = kind, .handle = -1, .copy = -1, .refs = 1 };
	return file;
}

/* Returns a reference to the file with that key, which is `fresh` if there was none. */
static struct held_file *share(uint64_t key, struct held_file *fresh)
{
	GUARD(&lock);
	struct held_file *file = map_pointer(&by_key, key);

	if (file)
		file->refs++;
	else if (fresh && map_set_pointer(&by_key, key, fresh))
		(file = fresh)->key = key;
	return file;
}

static bool fill_in(struct held_file *file, int fd)
{
	char path[PATH_MAX];

	if (fstat(fd, &file->taken) || !reserve_descriptor())
		return false;
	file->handle = user_reopen(fd, O_PATH);
	if (file->handle < 0) {
		give_descriptor(&file->handle);
		return false;
	}
	present_path(fd, path);
	if (leads_to(path, file))
		user_stat_folder(path, &file->folder);
	if (file->kind == HELD_GROWING)
		return true;
	file->fingerprint = fingerprint(fd);
	if (file->kind == HELD_COPIED && (uint64_t)file->taken.st_size <= LARGEST_COPIED_PROGRAM)
		make_copy(file, fd, (uint64_t)file->taken.st_size);
	return is_untouched(file, fd);
}

/* Other mapped files, such as a JIT's shared memory, can be huge, and have no names to keep. */
static bool is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

struct held_file *held_file_take(int fd, enum held_kind kind)
{
	struct held_file *file, *fresh;
	char path[PATH_MAX];
	struct stat now;
	uint64_t key;

	ACTING_FOR(&(const struct credentials){ 0 });
	if (fd < 0 || fstat(fd, &now) || (kind != HELD_GROWING && !is_elf(fd)))
		return NULL;
	/* Who may read it depends on the way to it, so each of a file's paths is held by itself. */
	present_path(fd, path);
	key = hash_bytes(path, strlen(path), kind);
	key = kind == HELD_GROWING ? hash_bytes(&now.st_ino, sizeof(now.st_ino), key + now.st_dev)
				   : file_cache_key(fd, key);
	file = share(key, NULL);
	fresh = file ? NULL : file_new(kind);
	if (fresh && fill_in(fresh, fd))
		file = share(key, fresh);
	if (file != fresh)
		held_file_put(fresh);
	return file;
}

struct held_file *held_file_copy(int fd)
{
	struct held_file *file = file_new(HELD_GROWING), *shared;

	if (file && !fstat(fd, &file->taken))
		make_copy(file, fd, (uint64_t)file->taken.st_size);
	/* Most snapshots see the same kernel symbols, and can share one copy. */
	shared = file && file->copy >= 0 ? share(file->copy_hash, file) : NULL;
	if (shared != file)
		held_file_put(file);
	return shared;
}

/* Not a dup, so that each reader has an offset of their own. */
static int open_copy(const struct held_file *file)
{
	ACTING_FOR(&(const struct credentials){ 0 });
	return user_reopen(file->copy, O_RDONLY);
}

int held_file_open(const struct held_file *file)
{
	bool restricted = acting_user()->restricted;
	int fd;

	if (file->handle < 0)
		return open_copy(file);
	if (restricted && !user_can_reach(file))
		return -EACCES;
	fd = user_reopen(file->handle, O_RDONLY | O_NONBLOCK);
	/* A network filesystem does not keep a file that another machine has deleted. */
	if (fd < 0)
		return !restricted && file->copy >= 0 ? open_copy(file) : fd;
	if (file->kind == HELD_GROWING || is_untouched(file, fd) || (file->copy < 0 && has_same_contents(file, fd)))
		return fd;
	close(fd);
	return file->copy >= 0 ? open_copy(file) : -ESTALE;
}

bool held_file_is_current(const struct held_file *file)
{
	struct stat now;

	if (is_untouched(file, file->handle))
		return true;
	/* The time of the last write can be set back, as by cp -p, so the contents must agree too. */
	int fd SCOPED(fd_close) = user_reopen(file->handle, O_RDONLY | O_NONBLOCK);

	return fd >= 0 && !fstat(fd, &now) && same_time(now.st_mtim, file->taken.st_mtim) &&
	       has_same_contents(file, fd);
}
