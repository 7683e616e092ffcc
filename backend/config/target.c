/* Whom to observe: reading the words of `target`, and finding what they name. */
#include "backend/config/target.h"

#include "backend/base/map.h"
#include "credentials.h"
#include "errand.h"
#include "files.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

/* NS_GET_PID_FROM_PIDNS, from Linux 6.11. */
#define NS_PID_FROM_NAMESPACE _IOR(0xb7, 0x6, int)

int process_of_thread(pid_t tid)
{
	SCOPED_BUF(status);
	int result = file_read(AT_FDCWD, &status, "/proc/%d/status", tid);
	const char *pid = result ? NULL : keyed_value(status.data, "Tgid");

	return pid ? (int)strtol(pid, NULL, 10) : result == -ENOMEM ? result : -ESRCH;
}

static int open_cgroup_folder(const char *root, const char *path)
{
	char full[PATH_MAX];
	struct statfs filesystem;
	int fd;

	snprintf(full, sizeof(full), "%s/%s", root, path);
	fd = user_open(AT_FDCWD, full, O_RDONLY | O_DIRECTORY, 0);
	if (fd >= 0 && (fstatfs(fd, &filesystem) ||
			(filesystem.f_type != CGROUP2_SUPER_MAGIC && filesystem.f_type != CGROUP_SUPER_MAGIC)))
		fd_close(&fd);
	return fd;
}

struct cgroup_search {
	char path[PATH_MAX];
	int fd;
};

static void find_cgroup(void *data)
{
	/* A full path, or one as /proc/PID/cgroup shows it, under whichever hierarchy has perf_event. */
	static const char *const roots[] = { "", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
					     "/sys/fs/cgroup" };
	struct cgroup_search *search = data;

	for (size_t i = search->path[0] == '/' ? 0 : 1; i < COUNT_OF(roots) && search->fd < 0; i++)
		search->fd = open_cgroup_folder(roots[i], search->path);
}

static void discard_cgroup(void *data)
{
	fd_close(&((struct cgroup_search *)data)->fd);
}

int cgroup_open(const char *path, struct error *err)
{
	const struct errand errand = { find_cgroup, discard_cgroup, .key = hash_bytes(path, strlen(path), 0) };
	struct cgroup_search search = { .fd = -1 };
	int result;

	snprintf(search.path, sizeof(search.path), "%s", path);
	result = errand_run(&errand, &search, sizeof(search));
	if (result)
		return errand_explain(result, path, err);
	if (search.fd >= 0)
		return search.fd;
	return error_at(err, path, ESRCH,
			"%.200s is not a cgroup that can be opened, as it stands or under /sys/fs/cgroup", path);
}

/* Translates an id from the writer's pid namespace to the daemon's. */
static int translate_id(pid_t writer, const char *word, uint64_t *id, struct error *err)
{
	int namespace SCOPED(fd_close) = -1, ours = -1;
	uint32_t unused;
	char path[64];

	if (writer == NO_WRITER ||
	    (writer && thread_namespaces((uint32_t)writer, &unused) == thread_namespaces((uint32_t)getpid(), &unused)))
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", writer);
	namespace = open(path, O_RDONLY | O_CLOEXEC);
	if (namespace >= 0)
		ours = ioctl(namespace, NS_PID_FROM_NAMESPACE, (unsigned long)*id);
	*id = (uint64_t)ours;
	if (ours > 0)
		return 0;
	return error_at(err, word, ESRCH, "the writer is in another pid namespace, and %s",
			namespace >= 0 && errno == ESRCH
				? "nothing there has that id"
				: "its ids cannot be translated; use `target self` or `target cgroup`");
}

static int add_id(struct target *target, pid_t writer, const char *word, struct error *err)
{
	uint64_t number;
	int pid;

	if (!parse_digits(word, strlen(word), 10, &number) || !number || number > INT_MAX)
		return error_at(err, word, EINVAL, "'%.32s' is not a process or thread id", word);
	if (translate_id(writer, word, &number, err))
		return error_result(err);
	pid = process_of_thread((pid_t)number);
	if (pid < 0)
		return pid == -ENOMEM ? error_oom(err) : error_at(err, word, ESRCH, "nothing has the id %s", word);
	number = target->kind == TARGET_PID ? (uint64_t)pid : number;
	for (size_t i = 0; i < target->count; i++)
		if (target->ids[i] == (pid_t)number)
			return 0;
	if (target->count == MAX_TARGETS)
		return error_at(err, word, E2BIG, "a target may have at most %d ids; use `target cgroup`", MAX_TARGETS);
	target->ids[target->count++] = (pid_t)number;
	return 0;
}

static int parse_cgroup(char *path, struct target *target, struct error *err)
{
	int fd SCOPED(fd_close) = -1;
	size_t length = strlen(path);

	if (length > 2 && path[0] == '"' && path[length - 1] == '"') {
		path[length - 1] = '\0';
		path++;
	}
	if (length >= sizeof(target->cgroup))
		return error_at(err, path, EINVAL, "a cgroup's path may have at most %zu bytes",
				sizeof(target->cgroup) - 1);
	target->kind = TARGET_CGROUP;
	snprintf(target->cgroup, sizeof(target->cgroup), "%s", path);
	fd = cgroup_open(path, err);
	return fd < 0 ? fd : 0;
}

int target_parse(char *text, pid_t writer, struct target *target, struct error *err)
{
	const char *kind = take_word(&text);
	bool pids = !strcasecmp(kind, "pid"), tids = !strcasecmp(kind, "tid");
	char self[16];

	*target = (struct target){ .kind = tids ? TARGET_TID : TARGET_PID };
	if (!strcasecmp(kind, "all") && !*text) {
		target->kind = TARGET_ALL;
		return 0;
	}
	if (!strcasecmp(kind, "cgroup") && *text)
		return parse_cgroup(text, target, err);
	if (!strcasecmp(kind, "self") && !*text) {
		snprintf(self, sizeof(self), "%d", writer);
		return writer > 0 ? add_id(target, NO_WRITER, self, err)
				  : error_at(err, kind, ESRCH, "no process that the daemon can see wrote this");
	}
	for (char *word; (pids || tids) && (word = strsep(&text, ", "));)
		if (*word && add_id(target, writer, word, err))
			return error_result(err);
	return target->count ? 0
			     : error_at(err, kind, EINVAL, "usage: target all|pid N[,N]|tid N[,N]|cgroup PATH|self");
}
