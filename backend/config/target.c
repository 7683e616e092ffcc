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

/* NS_GET_PID_FROM_PIDNS and NS_GET_PID_IN_PIDNS, from Linux 6.11. */
#define NS_PID_FROM_NAMESPACE _IOR(0xb7, 0x6, int)
#define NS_PID_IN_NAMESPACE _IOR(0xb7, 0x8, int)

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

static bool shares_namespace(pid_t writer)
{
	uint32_t unused;

	return writer == NO_WRITER || (writer && thread_namespaces((uint32_t)writer, &unused) ==
							 thread_namespaces((uint32_t)getpid(), &unused));
}

static int open_namespace(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Translates an id from the writer's pid namespace to the daemon's. */
static int translate_id(pid_t writer, const char *word, uint64_t *id, struct error *err)
{
	int namespace SCOPED(fd_close) = -1, ours = -1;

	if (shares_namespace(writer))
		return 0;
	namespace = open_namespace(writer);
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
	number = target->kind == TARGET_TID ? number : (uint64_t)pid;
	for (size_t i = 0; i < target->count; i++)
		if (target->ids[i] == (pid_t)number)
			return 0;
	if (target->count == MAX_TARGETS)
		return error_at(err, word, E2BIG, "a target may have at most %d ids; use `target cgroup`", MAX_TARGETS);
	target->ids[target->count++] = (pid_t)number;
	return 0;
}

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static int parse_cgroup(const char *path, struct target *target, struct error *err)
{
	int fd SCOPED(fd_close) = -1;

	if (strlen(path) >= sizeof(target->name))
		return error_at(err, path, EINVAL, "a cgroup's path may have at most %zu bytes",
				sizeof(target->name) - 1);
	target->kind = TARGET_CGROUP;
	snprintf(target->name, sizeof(target->name), "%s", path);
	fd = cgroup_open(path, err);
	return fd < 0 ? fd : 0;
}

int target_open_namespace(const struct target *target)
{
	return target->init ? open_namespace(target->init) : -1;
}

/*
 * Two programs whose long names begin alike have one name in the kernel. The command line tells them apart, unless it
 * was rewritten. Its first word is the program, but for a script that is the interpreter, so all words are tried.
 */
static bool was_started_as_another(pid_t pid, const char *name)
{
	bool another = false;
	SCOPED_BUF(words);

	if (file_read(AT_FDCWD, &words, "/proc/%d/cmdline", pid))
		return false;
	for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1) {
		const char *file = basename(words.data + at);

		if (has_prefix(file, name) && strchr(": ", file[strlen(name)]))
			return false;
		another |= !strncmp(file, name, COMM_BYTES) && file[COMM_BYTES];
	}
	return another;
}

static bool is_visible(const struct target *target, int namespace, pid_t pid, const struct process_stat *stat)
{
	return (!stat->zombie || stat->threads > 1) &&
	       (!target->init || ioctl(namespace, NS_PID_IN_NAMESPACE, (unsigned long)pid) > 0);
}

bool target_names_process(const struct target *target, int namespace, pid_t pid, const struct process_stat *stat)
{
	bool named = !strcmp(stat->name, target->name) ||
		     (strlen(stat->name) == COMM_BYTES && has_prefix(target->name, stat->name) &&
		      !was_started_as_another(pid, target->name));

	return named && is_visible(target, namespace, pid, stat);
}

/* The processes are taken when the events open, but a name that fits none is refused at once, as an id is. */
static int check_name(const struct target *target, const char *typed, struct error *err)
{
	int namespace SCOPED(fd_close) = target_open_namespace(target);
	struct suggestions near = { .wanted = basename(target->name) };
	struct process_stat stat;
	SCOPED_NAMES(pids);
	SCOPED_BUF(shown);
	bool ours = false;

	if (dir_list(AT_FDCWD, &pids, "/proc"))
		return error_oom(err);
	vec_each(number, &pids) {
		pid_t pid = (pid_t)strtol(*number, NULL, 10);
		int result = pid > 0 ? process_stat((uint32_t)pid, &stat) : -ESRCH;

		if (result == -ENOMEM)
			return error_oom(err);
		if (result || !is_visible(target, namespace, pid, &stat))
			continue;
		if (target_names_process(target, namespace, pid, &stat)) {
			if (pid != getpid())
				return 0;
			ours = true;
		}
		shown.size = 0;
		buf_escaped(&shown, stat.name, strlen(stat.name), "");
		suggestions_offer(&near, buf_text(&shown));
	}
	if (ours)
		return error_at(err, typed, ESRCH,
				"only the daemon has that name; to observe it, write `target pid %d`", getpid());
	error_format(err, ESRCH, "no process is named '%.200s'; give one name, as `ps -e -o comm` shows it", typed);
	error_blame(err, typed);
	suggestions_append(&near, err);
	return error_result(err);
}

static int parse_comm(const char *typed, pid_t writer, struct target *target, struct error *err)
{
	uint64_t init = 1;

	target->kind = TARGET_COMM;
	snprintf(target->name, sizeof(target->name), "%s", typed);
	if (unescape(target->name, err))
		return error_result(err);
	if (strlen(typed) >= sizeof(target->name) || strlen(target->name) > NAME_MAX)
		return error_at(err, typed, EINVAL, "a name may have at most %d bytes", NAME_MAX);
	if (!shares_namespace(writer)) {
		if (translate_id(writer, typed, &init, err))
			return error_result(err);
		target->init = (pid_t)init;
	}
	return check_name(target, typed, err);
}

int target_parse(char *text, pid_t writer, struct target *target, struct error *err)
{
	const char *kind = take_word(&text);
	bool tids = !strcasecmp(kind, "tid"), tree = !strcasecmp(kind, "tree");
	bool ids = tids || tree || !strcasecmp(kind, "pid");
	char self[16];

	*target = (struct target){ .kind = tids ? TARGET_TID : tree ? TARGET_TREE : TARGET_PID };
	if (!strcasecmp(kind, "all") && !*text) {
		target->kind = TARGET_ALL;
		return 0;
	}
	if (!strcasecmp(kind, "cgroup") && *(text = unquote(text)))
		return parse_cgroup(text, target, err);
	if (!strcasecmp(kind, "comm") && *(text = unquote(text)))
		return parse_comm(text, writer, target, err);
	if (!strcasecmp(kind, "self") && !*text) {
		snprintf(self, sizeof(self), "%d", writer);
		return writer > 0 ? add_id(target, NO_WRITER, self, err)
				  : error_at(err, kind, ESRCH, "no process that the daemon can see wrote this");
	}
	for (char *word; ids && (word = strsep(&text, ", "));)
		if (*word && add_id(target, writer, word, err))
			return error_result(err);
	return target->count ? 0 : error_at(err, kind, EINVAL, "usage: " TARGET_USAGE);
}
