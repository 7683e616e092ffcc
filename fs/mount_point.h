/* The folder that is mounted on, and the kernel's mount there. */
#pragma once

#include "fs/options.h"

#include <limits.h>

/* Gives the folder's real path, after removing a mount that a killed daemon has left there. */
int mount_point_find(const char *given, char path[PATH_MAX], struct error *err);
/* Gives a new mount the flags that libfuse cannot pass. */
int mount_point_set_flags(const char *path, unsigned long flags, struct error *err);
/* Changes the flags of another daemon's mount. */
int mount_point_remount(const struct options *options, struct error *err);
/* Lazily unmounts whatever is there. */
void mount_point_detach(const char *path);
/* The same, but only if that is still the mount with this device number and this descriptor of /dev/fuse. */
void mount_point_detach_own(const char *path, dev_t device, int connection);
