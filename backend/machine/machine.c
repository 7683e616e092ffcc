#include "machine.h"

#include "backend/machine/topology.h"
#include "files.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_DESCRIPTORS (1 << 20)

static int sysfs_fd = -1, tracing_fd = -ENOENT, cpu_limit;
static pthread_mutex_t cpus_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cpu_map cpus;

static int read_cpus(const char *name, struct cpuset *set)
{
	struct error err;
	char line[4096];
	int result = file_line(sysfs_fd, line, sizeof(line), "devices/system/cpu/%s", name);

	return result ? result : cpuset_parse(set, line, &err);
}

/* This mount is not attached to any path, so nobody else sees it and it disappears when the daemon exits. */
static int mount_tracing(void)
{
	int context SCOPED(fd_close) = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), fd = -1;

	if (context >= 0 && !syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int open_tracing(void)
{
	static const char *const places[] = { "kernel/tracing", "kernel/debug/tracing" };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		int fd = openat(sysfs_fd, places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0 && !faccessat(fd, "events", R_OK, AT_EACCESS))
			return fd;
		fd_close(&fd);
	}
	return mount_tracing();
}

/* Events take descriptors by the CPU and by the thread, so the usual soft limit is soon reached. */
static void raise_limits(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = min_u64(limit.rlim_max, MAX_DESCRIPTORS);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	if (!getrlimit(RLIMIT_MEMLOCK, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

int machine_init(const char *sysfs, struct error *err)
{
	struct cpuset possible = { 0 };

	fd_close(&sysfs_fd);
	fd_close(&tracing_fd);
	sysfs_fd = open(sysfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	cpus = (struct cpu_map){ 0 };
	if (sysfs_fd < 0 || read_cpus("online", &cpus.online) || !cpuset_count(&cpus.online))
		return error_set(err, ENODEV, "cannot read the online CPUs from %s/devices/system/cpu/online", sysfs);
	cpus.known = cpus.online;
	if (read_cpus("possible", &possible))
		possible = cpus.online;
	cpuset_or(&possible, &cpus.online);
	cpuset_each(cpu, &possible)
		cpu_limit = cpu + 1;
	topology_forget();
	topology_learn(&cpus.online);
	tracing_fd = open_tracing();
	raise_limits();
	return 0;
}

int machine_sysfs(void)
{
	return sysfs_fd;
}

int machine_tracing(void)
{
	return tracing_fd;
}

void machine_cpus(struct cpu_map *map)
{
	GUARD(&cpus_lock);
	*map = cpus;
}

void machine_known_cpus(struct cpuset *known)
{
	GUARD(&cpus_lock);
	*known = cpus.known;
}

int machine_cpu_limit(void)
{
	return cpu_limit;
}

bool machine_refresh_cpus(const struct cpuset *went_offline)
{
	struct cpuset online;
	bool changed = false;

	GUARD(&cpus_lock);
	if (read_cpus("online", &online))
		return false;
	for (int cpu = 0; cpu < cpu_limit; cpu++) {
		bool was = cpuset_has(&cpus.online, cpu), is = cpuset_has(&online, cpu);
		bool outage = was && (!is || cpuset_has(went_offline, cpu));

		cpus.outages[cpu] += outage;
		changed |= outage || is != was;
		cpuset_put(&cpus.online, cpu, is);
	}
	cpuset_or(&cpus.known, &cpus.online);
	if (changed)
		topology_learn(&cpus.online);
	return changed;
}

int machine_cpu_node(int cpu)
{
	SCOPED_NAMES(names);
	uint64_t node;

	dir_list(sysfs_fd, &names, "devices/system/cpu/cpu%d", cpu);
	vec_each(name, &names)
		if (has_prefix(*name, "node") && parse_u64(*name + 4, &node))
			return (int)node;
	return 0;
}

uint64_t machine_page_size(void)
{
	return (uint64_t)getpagesize();
}
