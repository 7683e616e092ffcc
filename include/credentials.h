/* Opening files with a user's rights rather than the daemon's, and giving up the rights that we do not need. */
#pragma once

#include "base.h"

#include <sys/types.h>

#define MAX_GROUPS 256

struct credentials {
	bool restricted; /* if false, the daemon's own rights apply and the other fields are unused */
	uid_t uid;
	gid_t gid, groups[MAX_GROUPS];
	size_t group_count;
};

/*
 * ACTING_FOR names the user on whose behalf this thread works, until the end of the scope. It changes no rights by
 * itself: only the user_ functions below switch to that user, for the length of one call.
 */
const struct credentials *acting_begin(const struct credentials *user);
void acting_end(const struct credentials **previous);
#define ACTING_FOR(user)                                                                                               \
	const struct credentials *acting_previous SCOPED(acting_end) __attribute__((unused)) = acting_begin(user)
/* Never NULL. */
const struct credentials *acting_user(void);

/*
 * openat with the acting user's rights. Use it for any path that a user chose, or that is opened to serve their read.
 * Returns a descriptor or -errno.
 */
int user_open(int dir, const char *path, int flags, mode_t mode);
/* Opens the file behind an O_PATH descriptor for real I/O, with the acting user's rights. */
int user_reopen(int fd, int flags);
int user_unlink(int dir, const char *path);

/*
 * Capability sets are masks with one bit for each CAP_ number. capabilities_keep drops all others from this thread and
 * from those that it starts later, and returns 0 or -errno.
 */
uint64_t capabilities_effective(void);
int capabilities_keep(uint64_t kept);
