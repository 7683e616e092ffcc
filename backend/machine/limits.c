/*
 * What the kernel should allow this process. Only perf_event_open really decides; these figures are used to size the
 * defaults and to explain refusals.
 */
#include "credentials.h"
#include "files.h"
#include "machine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

int64_t machine_sysctl(const char *name, int64_t fallback)
{
	file_number(AT_FDCWD, 10, &fallback, "/proc/sys/kernel/%s", name);
	return fallback;
}

/* Capabilities held inside a user namespace count for nothing with perf. */
static bool in_first_user_namespace(void)
{
	char map[128];

	return file_line(AT_FDCWD, map, sizeof(map), "/proc/self/uid_map") || strstr(map, "4294967295");
}

static uint64_t soft_limit(__rlimit_resource_t resource)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

void machine_permissions(struct permissions *permissions)
{
	uint64_t held = in_first_user_namespace() ? capabilities_effective() : 0, locked = soft_limit(RLIMIT_MEMLOCK);
	bool privileged = (held >> CAP_PERFMON | held >> CAP_SYS_ADMIN) & 1;
	int paranoid = (int)machine_sysctl("perf_event_paranoid", 2);

	if (locked == RLIM_INFINITY || paranoid < 0 || (held >> CAP_IPC_LOCK & 1))
		locked = UINT64_MAX;
	else
		locked += (uint64_t)(machine_sysctl("perf_event_mlock_kb", 516) * sysconf(_SC_NPROCESSORS_ONLN)) * KIB;
	*permissions = (struct permissions){
		.paranoid = paranoid,
		.privileged = privileged,
		.own_tasks = privileged || paranoid <= 2,
		.kernel = privileged || paranoid <= 1,
		.cpu_wide = privileged || paranoid <= 0,
		.locked_bytes = locked,
		.descriptors = soft_limit(RLIMIT_NOFILE),
	};
}

/* The lowest limit on a cgroup and its parents. */
static uint64_t cgroup_limit(const char *root, char *path, const char *file)
{
	uint64_t lowest = UINT64_MAX;

	for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
		int64_t limit;

		*slash = '\0';
		if (!file_number(AT_FDCWD, 10, &limit, "/sys/fs/cgroup%s%s/%s", root, path, file) && limit > 0)
			lowest = min_u64(lowest, (uint64_t)limit);
	}
	return lowest;
}

uint64_t machine_default_memory(void)
{
	uint64_t bytes = machine_identity()->memory_bytes;
	SCOPED_BUF(groups);

	if (file_read(AT_FDCWD, &groups, "/proc/self/cgroup"))
		return bytes / 4;
	for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
		char *version1 = strstr(line, ":memory:");

		if (has_prefix(line, "0::"))
			bytes = min_u64(bytes, cgroup_limit("", line + 3, "memory.max"));
		else if (version1)
			bytes = min_u64(bytes, cgroup_limit("/memory", version1 + 8, "memory.limit_in_bytes"));
	}
	return bytes / 4;
}
