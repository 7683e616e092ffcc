/* Opening a path that we do not control, without the waits or side effects of opening a FIFO or a device. */
#include "credentials.h"
#include "files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static uint64_t own_device;

void open_regular_exclude(uint64_t device)
{
	__atomic_store_n(&own_device, device, __ATOMIC_RELAXED);
}

int open_regular(const char *path)
{
	/* O_PATH first: merely opening a device or a FIFO can block or act. */
	int handle SCOPED(fd_close) = user_open(AT_FDCWD, path, O_PATH, 0);
	struct statx file;

	/* Our own mount answers our threads with EDEADLK. */
	if (handle < 0)
		return handle == -EDEADLK ? -EINVAL : handle;
	if (statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file))
		return -errno;
	if (!S_ISREG(file.stx_mode) ||
	    makedev(file.stx_dev_major, file.stx_dev_minor) == __atomic_load_n(&own_device, __ATOMIC_RELAXED))
		return -EINVAL;
	return user_reopen(handle, O_RDONLY | O_NONBLOCK);
}
