#include "backend/spool/folder.h"

#include "errand.h"
#include "files.h"
#include "spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static char root[PATH_MAX];

int spool_set_folder(const char *path, struct error *err)
{
	struct stat status;

	if (!realpath(path, root) || stat(root, &status))
		return error_set(err, errno, "cannot use spool=%.200s: %s", path, strerror(errno));
	return S_ISDIR(status.st_mode) ? 0 : error_set(err, ENOTDIR, "spool=%.200s is not a folder", path);
}

/* Numbers go on after those of earlier runs, so that the names stay in time order. */
static void find_last_number(struct spool_folder *folder)
{
	size_t length = strlen(folder->settings.name);
	SCOPED_NAMES(names);

	dir_list(folder->fd, &names, ".");
	vec_each(name, &names) {
		const char *digits =
			has_prefix(*name, folder->settings.name) && (*name)[length] == '.' ? *name + length + 1 : "";
		size_t count = strspn(digits, "0123456789");
		uint64_t number;

		if (count < 10 && !strcmp(digits + count, ".data") && parse_digits(digits, count, 10, &number))
			folder->number = max_u64(folder->number, number);
	}
}

static int open_folder(struct spool_folder *folder, const struct spool_settings *settings, struct error *err)
{
	int trial SCOPED(fd_close) = -1;

	*folder = (struct spool_folder){ .fd = -1, .user = *acting_user(), .settings = *settings };
	if (!root[0])
		return error_at(err, "spool", EACCES, "this mount may write no files; mount it with -o spool=DIR");
	folder->fd = user_open(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0);
	trial = folder->fd < 0 ? folder->fd : user_open(folder->fd, ".", O_TMPFILE | O_WRONLY, 0600);
	if (folder->fd < 0 || trial == -EACCES || trial == -EPERM || trial == -EROFS)
		return error_at(err, "spool", EACCES, "you cannot make files in the spool= folder: %s",
				strerror(-trial));
	find_last_number(folder);
	return 0;
}

struct opening {
	struct spool_folder folder;
	struct spool_settings settings;
	int result;
	struct error err;
};

static void run_opening(void *data)
{
	struct opening *opening = data;

	opening->result = open_folder(&opening->folder, &opening->settings, &opening->err);
}

static void discard_opening(void *data)
{
	spool_folder_close(&((struct opening *)data)->folder);
}

/* This is part of a write to control, which must not hang if the disk does. */
int spool_folder_open(struct spool_folder *folder, const struct spool_settings *settings, struct error *err)
{
	struct opening opening = { .folder.fd = -1, .settings = *settings };
	int result = errand_run(&(struct errand){ run_opening, discard_opening, .key = (uintptr_t)root }, &opening,
				sizeof(opening));

	*folder = result ? (struct spool_folder){ .fd = -1 } : opening.folder;
	if (result)
		return errand_explain(result, root, err);
	if (opening.result)
		*err = opening.err;
	return opening.result;
}

static int open_root(const struct spool_folder *folder)
{
	ACTING_FOR(&folder->user);
	return user_open(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0);
}

/* The open descriptor keeps the old folder's inode number from being used again. */
static bool is_open_folder(const struct spool_folder *folder, int fd)
{
	struct stat ours, named;

	return !fstat(folder->fd, &ours) && !fstat(fd, &named) && ours.st_dev == named.st_dev &&
	       ours.st_ino == named.st_ino;
}

bool spool_folder_is_stale(const struct spool_folder *folder)
{
	int fd SCOPED(fd_close) = open_root(folder);

	return fd < 0 ? fd == -ENOENT || fd == -ENOTDIR : !is_open_folder(folder, fd);
}

int spool_folder_refresh(struct spool_folder *folder)
{
	int fd = open_root(folder);

	if (fd < 0)
		return fd;
	if (is_open_folder(folder, fd)) {
		fd_close(&fd);
		return 0;
	}
	fd_close(&folder->fd);
	folder->fd = fd;
	/* Files of those names in the new folder are not ours to remove. */
	folder->finished.count = 0;
	ACTING_FOR(&folder->user);
	find_last_number(folder);
	return 1;
}

void spool_folder_close(struct spool_folder *folder)
{
	fd_close(&folder->fd);
	vec_fini(&folder->finished);
}

void spool_folder_name(const struct spool_folder *folder, uint64_t number, char name[SPOOL_FILE_NAME_BYTES])
{
	snprintf(name, SPOOL_FILE_NAME_BYTES, "%s.%04" PRIu64 ".data", folder->settings.name, number);
}

static void remove_file(const struct spool_folder *folder, uint64_t number)
{
	char name[SPOOL_FILE_NAME_BYTES];

	ACTING_FOR(&folder->user);
	spool_folder_name(folder, number, name);
	user_unlink(folder->fd, name);
}

int spool_folder_create(struct spool_folder *folder)
{
	char name[SPOOL_FILE_NAME_BYTES];
	int fd = -EEXIST;

	/* Reserved now, so that spool_folder_settle cannot fail to list the file for a later removal. */
	if (folder->settings.keep && !vec_reserve(&folder->finished, 1))
		return -ENOMEM;
	while (folder->settings.keep && folder->finished.count >= folder->settings.keep) {
		remove_file(folder, folder->finished.items[0]);
		vec_remove(&folder->finished, 0, 1);
	}
	ACTING_FOR(&folder->user);
	/* O_EXCL also refuses a symbolic link, wherever it points. */
	while (fd == -EEXIST) {
		spool_folder_name(folder, ++folder->number, name);
		fd = user_open(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	}
	folder->number -= fd < 0;
	return fd;
}

void spool_folder_settle(struct spool_folder *folder, bool keep)
{
	if (!keep)
		remove_file(folder, folder->number--);
	else if (folder->settings.keep)
		folder->finished.items[folder->finished.count++] = folder->number;
}
