/*
 * A private mount stands on its folder only until we have opened it. Detached, it shows in no mount table and needs no
 * namespace, so the program sees nothing of it. The kernel drops it with our descriptor, however we end, and its daemon
 * then exits.
 */
#include "contrib/run/mount.h"

#include "contrib/run/signals.h"
#include "contrib/run/table.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <poll.h>
#include <sys/mount.h>
#include <unistd.h>

#define PRIVATE_NAME "/tracefs-run."
#define DAEMON_EXIT_MS 2000

static bool has_instances(const char *path, int access_mode)
{
	SCOPED_TEXT(instances) = text_format("%s/instances/", path);

	return !faccessat(AT_FDCWD, instances, access_mode, AT_EACCESS);
}

bool mount_given(struct mount *mount, const char *path)
{
	if (!has_instances(path, F_OK)) {
		warnx("%s is not a live tracefs mount that you may use", path);
		return false;
	}
	*mount = (struct mount){ .path = text_format("%s", path) };
	return true;
}

/* A mounted recording has no instances, and another user's mount hides them. */
static bool find(struct mount *mount)
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	*mount = (struct mount){ 0 };
	for (const struct mntent *entry; table && !mount->path && (entry = getmntent(table));) {
		const char *name = strrchr(entry->mnt_dir, '/');

		if (!strcmp(entry->mnt_type, "fuse.tracefs") && name &&
		    strncmp(name, PRIVATE_NAME, strlen(PRIVATE_NAME)) != 0 && has_instances(entry->mnt_dir, W_OK))
			mount->path = text_format("%s", entry->mnt_dir);
	}
	if (table)
		endmntent(table);
	return mount->path;
}

/* It gets none of the terminal's signals, and no other file to hold open than `held`, which may be -1. */
static bool run_tool(const char *const *words, int held)
{
	pid_t pid = fork();
	int last = STDERR_FILENO;

	if (pid)
		return await_helper(pid, false);
	setsid();
	signals_restore();
	if (held >= 0)
		last = dup2(held, last + 1);
	closefrom(last + 1);
	/* The standard ones too may be placeholders that an exec would close. */
	for (int fd = 0; fd <= last; fd++)
		fcntl(fd, F_SETFD, 0);
	execvp(words[0], (char *const *)words);
	warn("cannot run %s", words[0]);
	_exit(EXIT_FAILURE);
}

/* The daemon is built and installed beside this program. */
static char *daemon_path(void)
{
	char self[PATH_MAX] = "", *slash;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 || !(slash = strrchr(self, '/')))
		return text_format("tracefs");
	return text_format("%.*s/tracefs", (int)(slash - self), self);
}

static void detach(const char *folder)
{
	if (umount2(folder, MNT_DETACH))
		run_tool((const char *const[]){ "fusermount3", "-uz", "--", folder, NULL }, -1);
	if (rmdir(folder))
		warn("cannot remove %s", folder);
}

/* Returns the lifeline, or -1. */
static int start_daemon(const char *source, const char *folder)
{
	SCOPED_TEXT(daemon) = daemon_path();
	bool started;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		warn("cannot make a pipe");
		return -1;
	}
	started = run_tool((const char *const[]){ daemon, source, folder, NULL }, ends[1]);
	close(ends[1]);
	if (!started)
		close(ends[0]);
	return started ? ends[0] : -1;
}

static bool make(struct mount *mount, const char *source, bool lasting)
{
	const char *parent = getenv("TMPDIR");
	SCOPED_TEXT(folder) = text_format("%s" PRIVATE_NAME "XXXXXX", parent && *parent ? parent : "/tmp");

	if (!mkdtemp(folder)) {
		warn("cannot make the folder %s", folder);
		return false;
	}
	*mount = (struct mount){ .own = true, .attached = lasting, .lifeline = start_daemon(source, folder) };
	if (mount->lifeline < 0) {
		rmdir(folder);
		return false;
	}
	if (lasting) {
		mount->path = text_format("%s", folder);
		return true;
	}
	mount->root = open(folder, O_PATH | O_CLOEXEC);
	if (mount->root < 0)
		warn("cannot open %s", folder);
	else
		mount->path = text_format("/proc/self/fd/%d", mount->root);
	detach(folder);
	return mount->path;
}

bool mount_find_or_make(struct mount *mount, bool lasting)
{
	if (find(mount) || make(mount, "none", lasting))
		return true;
	warnx("no tracefs is mounted that you may use, and a private one could not be made");
	return false;
}

bool mount_recording(struct mount *mount, const char *file)
{
	return make(mount, file, false);
}

void mount_release(struct mount *mount, bool keep)
{
	if (mount->own && !(mount->attached && keep)) {
		if (mount->attached)
			detach(mount->path);
		else
			close(mount->root);
		/* Until it has gone, the daemon keeps files open, and so their filesystems busy. */
		poll(&(struct pollfd){ .fd = mount->lifeline }, 1, DAEMON_EXIT_MS);
		close(mount->lifeline);
	}
	text_free(&mount->path);
}
