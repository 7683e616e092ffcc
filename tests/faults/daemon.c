#include "tests/faults/daemon.h"

#include <sys/mman.h>

#include "tests/support/rig.h"

struct faults *mount_faulty(const char *options)
{
	int fd = open_file("$TMP/faults", O_RDWR | O_CREAT);
	struct faults *faults;

	check(!ftruncate(fd, sizeof(*faults)), "%m");
	faults = mmap(NULL, sizeof(*faults), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	check(faults != MAP_FAILED, "%m");
	mount_by(text("FAULTS=$TMP/faults \"$TRACEFS\" none $MNT -o %s", options));
	return faults;
}
