/*
 * mirror-fs FOLDER MOUNTPOINT: shows a folder through FUSE. A test stalls it with SIGSTOP. The kernel caches
 * none of its names, so every path into it then waits.
 */
#ifndef FUSE_USE_VERSION
#define FUSE_USE_VERSION 31
#endif

#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <unistd.h>

static int folder;

static int mirror_getattr(const char *path, struct stat *status, struct fuse_file_info *info)
{
	(void)info;
	return fstatat(folder, path + 1, status, AT_EMPTY_PATH) ? -errno : 0;
}

static int mirror_read(const char *path, char *bytes, size_t size, off_t offset, struct fuse_file_info *info)
{
	int fd = openat(folder, path + 1, O_RDONLY);
	ssize_t got = fd < 0 ? -1 : pread(fd, bytes, size, offset);

	(void)info;
	if (fd >= 0)
		close(fd);
	return got < 0 ? -EIO : (int)got;
}

static void *mirror_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	(void)connection;
	config->use_ino = 1;
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = { .init = mirror_init,
							   .getattr = mirror_getattr,
							   .read = mirror_read };
	char *arguments[] = { argv[0], (char[]){ "-f" }, (char[]){ "-oentry_timeout=0,attr_timeout=0" }, argv[argc - 1],
			      NULL };

	folder = argc == 3 ? open(argv[1], O_PATH | O_DIRECTORY) : -1;
	return folder < 0 ? 2 : fuse_main(4, arguments, &operations, NULL);
}
