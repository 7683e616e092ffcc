#include "credentials.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct credentials daemon_itself;
static __thread const struct credentials *acting = &daemon_itself;

const struct credentials *acting_begin(const struct credentials *user)
{
	const struct credentials *previous = acting;

	acting = user;
	return previous;
}

void acting_end(const struct credentials **previous)
{
	acting = *previous;
}

const struct credentials *acting_user(void)
{
	return acting;
}

struct capability_sets {
	uint64_t effective, permitted;
};

static struct capability_sets get_sets(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);
	return (struct capability_sets){ (uint64_t)data[1].effective << 32 | data[0].effective,
					 (uint64_t)data[1].permitted << 32 | data[0].permitted };
}

static bool set_sets(uint64_t effective, uint64_t permitted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { { (uint32_t)effective, (uint32_t)permitted, 0 },
						  { (uint32_t)(effective >> 32), (uint32_t)(permitted >> 32), 0 } };

	return !syscall(SYS_capset, &header, data);
}

uint64_t capabilities_effective(void)
{
	return get_sets().effective;
}

int capabilities_keep(uint64_t kept)
{
	struct capability_sets sets = get_sets();

	return set_sets(sets.effective & kept, sets.permitted & kept) ? 0 : -errno;
}

struct disguise {
	bool worn, complete;
	struct capability_sets sets;
	gid_t groups[MAX_GROUPS];
	int group_count;
};

/* Switches to the acting user. Raw system calls change only this thread; the C library's would change every thread. */
static void disguise_begin(struct disguise *own)
{
	own->worn = acting->restricted;
	own->complete = !own->worn;
	if (!own->worn)
		return;
	own->sets = get_sets();
	own->group_count = getgroups(MAX_GROUPS, own->groups);
	if (syscall(SYS_setgroups, acting->group_count, acting->groups))
		return;
	setfsgid(acting->gid);
	setfsuid(acting->uid);
	own->complete = (uid_t)setfsuid((uid_t)-1) == acting->uid && (gid_t)setfsgid((gid_t)-1) == acting->gid &&
			set_sets(0, own->sets.permitted);
}

static void disguise_end(struct disguise *own)
{
	if (!own->worn)
		return;
	set_sets(own->sets.effective, own->sets.permitted);
	setfsuid(geteuid());
	setfsgid(getegid());
	syscall(SYS_setgroups, own->group_count < 0 ? 0 : own->group_count, own->groups);
	set_sets(own->sets.effective, own->sets.permitted);
}

int user_open(int dir, const char *path, int flags, mode_t mode)
{
	/* /proc/self/fd and its like would lead to what the daemon has open, past any folder's permissions. */
	struct open_how how = { (uint64_t)(flags | O_CLOEXEC), mode, RESOLVE_NO_MAGICLINKS };
	struct disguise own SCOPED(disguise_end);
	int fd;

	disguise_begin(&own);
	if (!own.complete)
		return -EACCES;
	fd = own.worn ? (int)syscall(SYS_openat2, dir, path, &how, sizeof(how))
		      : openat(dir, path, flags | O_CLOEXEC, mode);
	return fd >= 0 ? fd : own.worn && errno == ELOOP ? -EACCES : -errno;
}

int user_reopen(int fd, int flags)
{
	struct disguise own SCOPED(disguise_end);
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	disguise_begin(&own);
	if (!own.complete)
		return -EACCES;
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int user_unlink(int dir, const char *path)
{
	struct disguise own SCOPED(disguise_end);

	disguise_begin(&own);
	return !own.complete ? -EACCES : unlinkat(dir, path, 0) ? -errno : 0;
}
