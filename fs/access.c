#include "fs/access.h"

#include <grp.h>
#include <unistd.h>

#define NO_GROUP ((gid_t)-1)

static gid_t members = NO_GROUP, readers = NO_GROUP;

static int find_group(const char *option, const char *name, gid_t *gid, struct error *err)
{
	const struct group *group = name ? getgrnam(name) : NULL;
	uint64_t number = NO_GROUP;

	if (name && !group && (!parse_digits(name, strlen(name), 10, &number) || number >= NO_GROUP))
		return error_set(err, EINVAL, "%s=%.64s names no group", option, name);
	*gid = group ? group->gr_gid : (gid_t)number;
	return 0;
}

int access_init(const struct options *options, struct error *err)
{
	int result = find_group("group", options->group, &members, err);

	return result ? result : find_group("readers", options->readers, &readers, err);
}

bool access_is_shared(void)
{
	return members != NO_GROUP || readers != NO_GROUP;
}

static bool is_in(const struct credentials *user, gid_t group)
{
	for (size_t i = 0; i < user->group_count; i++)
		if (user->groups[i] == group)
			return true;
	return group != NO_GROUP && user->gid == group;
}

int access_check(fuse_req_t request, const struct node *node, bool changes, struct credentials *user)
{
	const struct fuse_ctx *caller = fuse_req_ctx(request);
	int groups;

	user->restricted = access_is_shared() && caller->uid && caller->uid != getuid();
	if (!user->restricted)
		return 0;
	/* Of a caller outside our pid namespace we learn only the primary group. */
	groups = caller->pid ? fuse_req_getgroups(request, MAX_GROUPS, user->groups) : 0;
	user->uid = caller->uid;
	user->gid = caller->gid;
	user->group_count = groups < 0 ? 0 : min_u64((uint64_t)groups, MAX_GROUPS);
	if (is_in(user, members))
		return 0;
	return is_in(user, readers) && !changes && (node_is_folder(node) || node->type->for_readers) ? 0 : -EACCES;
}

void access_describe(const struct node *node, struct stat *status)
{
	bool for_readers = readers != NO_GROUP && (node_is_folder(node) || node->type->for_readers);

	if (members != NO_GROUP) {
		status->st_gid = members;
		status->st_mode |= (status->st_mode & S_IRWXU) >> 3;
	} else if (for_readers) {
		status->st_gid = readers;
		status->st_mode |= (status->st_mode & (S_IRUSR | S_IXUSR)) >> 3;
	}
}
