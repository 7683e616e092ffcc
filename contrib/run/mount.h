/* Finding a mount, or making one of our own. */
#pragma once

#include <stdbool.h>

struct mount {
	char *path;
	bool own;      /* we made it */
	bool attached; /* our own still stands on a folder, which is `path` */
	int root;      /* holds our own once it is detached */
	int lifeline;  /* a pipe that our own daemon holds open until it exits */
};

/* These explain a failure on standard error. */
bool mount_given(struct mount *mount, const char *path);
/* The first live mount that we may use, or else a private one. One that is `lasting` can outlive us. */
bool mount_find_or_make(struct mount *mount, bool lasting);
bool mount_recording(struct mount *mount, const char *file);

/* Removes the mount if it is our own, unless it is lasting and `keep` is set. */
void mount_release(struct mount *mount, bool keep);
