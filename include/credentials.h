/* Opening files with a user's rights rather than the daemon's, and giving up the rights that we do not need. */
#pragma once

#include "base.h"

#include <sys/types.h>

#define MAX_GROUPS 256

struct credentials {
	bool restricted; /* else they are the daemon's own, and the rest is unused */
	uid_t uid;
	gid_t gid, groups[MAX_GROUPS];
	size_t group_count;
};

/* Says whom this thread works for until the end of the scope. Only the user_ functions act on it. */
const struct credentials *acting_begin(const struct credentials *user);
void acting_end(const struct credentials **previous);
#define ACTING_FOR(user)                                                                                               \
	const struct credentials *acting_previous SCOPED(acting_end) __attribute__((unused)) = acting_begin(user)
/* Never NULL. */
const struct credentials *acting_user(void);

/* openat, for a path that a user chose or that their reading leads to. A descriptor, or -errno. */
int user_open(int dir, const char *path, int flags, mode_t mode);
/* Opens in earnest what an O_PATH descriptor names. */
int user_reopen(int fd, int flags);
int user_unlink(int dir, const char *path);

/* A bit for each capability. Threads made later inherit the result. */
uint64_t capabilities_effective(void);
int capabilities_keep(uint64_t kept);
