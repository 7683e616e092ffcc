#include "fs/mount_point.h"

#include "files.h"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONSTANT_FLAGS (MS_NOSUID | MS_NODEV)

/* fusermount3 has the right to unmount that an ordinary user, or a daemon that has given it up, lacks. */
static void detach_by_helper(const char *path)
{
	const char *const helper[] = { "fusermount3", "-uzq", "--", path, NULL };
	pid_t child;

	if (!posix_spawnp(&child, helper[0], NULL, NULL, (char *const *)helper, environ))
		waitpid(child, NULL, 0);
}

void mount_point_detach(const char *path)
{
	if (umount2(path, MNT_DETACH))
		detach_by_helper(path);
}

static bool is_connected(int connection)
{
	return poll(&(struct pollfd){ .fd = connection }, 1, 0) == 0;
}

/* A mount answers nothing once its daemon was killed, or umount -f has cut its connection. */
static bool is_dead(int folder, const char *path)
{
	struct statx status;

	return statx(folder, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC | AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &status) &&
	       errno == ENOTCONN;
}

/*
 * The device number alone proves nothing, because the kernel gives it to the next mount as soon as ours has gone. While
 * our connection lasts the number is ours, and after that our mount can only be a dead one. The descriptor holds the
 * mount that was checked, so unmounting through it cannot hit one that has taken its place meanwhile.
 */
void mount_point_detach_own(const char *path, dev_t device, int connection)
{
	int root SCOPED(fd_close) = open(path, O_PATH | O_CLOEXEC);
	struct statx status;
	char held[32];

	if (root < 0 || statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != device ||
	    !(is_connected(connection) || is_dead(root, "")))
		return;
	snprintf(held, sizeof(held), "/proc/self/fd/%d", root);
	if (umount2(held, MNT_DETACH) && errno != EINVAL)
		detach_by_helper(path);
}

int mount_point_find(const char *given, char path[PATH_MAX], struct error *err)
{
	struct statx status;

	if (is_dead(AT_FDCWD, given))
		mount_point_detach(given);
	if (!realpath(given, path) || statx(AT_FDCWD, path, AT_NO_AUTOMOUNT, STATX_TYPE, &status))
		return error_set(err, errno, "cannot mount on %.200s: %s", given, strerror(errno));
	return S_ISDIR(status.stx_mode) ? 0
					: error_set(err, ENOTDIR, "cannot mount on %.200s: it is not a folder", given);
}

/*
 * An ordinary user may not do this, and loses nothing by it: the tree has no programs, no symbolic links and no access
 * times for these flags to act on.
 */
int mount_point_set_flags(const char *path, unsigned long flags, struct error *err)
{
	if (!(flags & ~(unsigned long)MS_RDONLY) ||
	    !mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | CONSTANT_FLAGS | flags, NULL) || errno == EPERM)
		return 0;
	return error_set(err, errno, "cannot set the flags of the mount on %.200s: %s", path, strerror(errno));
}

/* Whether the topmost mount on the folder is a tracefs, and if so whether it shows this machine. */
static bool find_mount(const char *path, bool *live)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	bool found = false;

	if (!table)
		return false;
	for (const struct mntent *entry; (entry = getmntent(table));) {
		if (strcmp(entry->mnt_dir, path) != 0)
			continue;
		found = !strcmp(entry->mnt_type, "fuse.tracefs");
		*live = source_is_live(entry->mnt_fsname);
	}
	endmntent(table);
	return found;
}

int mount_point_remount(const struct options *options, struct error *err)
{
	char path[PATH_MAX];
	bool live = false;

	if (!realpath(options->mountpoint, path) || !find_mount(path, &live))
		return error_set(err, EINVAL, "cannot remount %.200s: no tracefs is mounted there",
				 options->mountpoint);
	if (mount(NULL, path, NULL, MS_REMOUNT | CONSTANT_FLAGS | options->flags | (live ? 0 : MS_RDONLY), NULL))
		return error_set(err, errno, "cannot remount %.200s: %s", path,
				 errno == EBUSY ? "a file is open for writing" : strerror(errno));
	return 0;
}
