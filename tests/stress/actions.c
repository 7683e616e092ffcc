/* What the threads do. They tread on each other, so a folder may vanish under any of them. */
#include "tests/stress/stress.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALL "ring 64K; backlog 256K; "

static const char *const changed[] = { ".", "instances/a", "instances/b" };
static const char *const watched[] = { ".", "instances/a", "instances/b", "instances/ledger" };
static const char *const snapshots[] = { "snapshots/x", "snapshots/y", "snapshots/trigger-1", "snapshots/trigger-2" };

void allow(int error, bool expected, const char *action, const char *path)
{
	if (error && error != ENOENT && error != ENODEV && !expected)
		errx(1, "%s, %s: %s", path, action, strerror(error));
}

void change_something(void)
{
	/* Only ever our own stacks. */
	static const char *const commands[] = {
		SMALL "stack off; target all; sample " HIT,
		SMALL "target self; stack fp; sample cpu-clock," HIT,
		SMALL "target self; stack dwarf,512; sample " HIT,
		SMALL "mode overwrite; sample " HIT,
		SMALL "mode stream; events {task-clock,page-faults}",
		SMALL "cpu1: sample " HIT,
		SMALL "trigger " HIT " 50 snapshot",
		SMALL "trigger " HIT " 200 stop",
		SMALL "sample " HIT "; spool NAME size=1M keep=2",
		SMALL "spool NAME size=1M keep=2 zstd",
		SMALL "aux 32K; stack off; target all; sample intel_pt//u," HIT,
		"spool off",
		"trigger off",
		"add context-switches",
		"remove context-switches",
		"interval 10ms",
		"interval off",
		"window 1s",
		"cpus 1",
		"cpus all",
		"cpu0: stop",
		"stop",
		"start",
		"start",
		"flush",
		"reset",
		"clear",
	};
	long which = below(COUNT_OF(changed));
	char command[256];

	snprintf(command, sizeof(command), "%s", PICK(commands));
	char *name = strstr(command, "NAME");

	if (name)
		*name = (char)('a' + which);
	int error = try_control(changed[which], command);

	/* Not every command makes sense in every state. */
	allow(error, error == EINVAL || error == EBUSY, command, changed[which]);
}

static void read_a_while(int fd, const char *path)
{
	static __thread char block[1 << 17];
	struct pollfd file = { fd, POLLIN, 0 };

	for (long reads = below(12); reads > 0; reads--) {
		ssize_t got = read(fd, block, below(2) ? sizeof(block) : 1000);

		allow(got < 0 ? errno : 0, errno == EAGAIN || errno == EINTR, "read", path);
		if (!got)
			return;
		if (got < 0)
			poll(&file, 1, 10);
		else if (!below(4))
			lseek(fd, -below(got), below(4) ? SEEK_CUR : SEEK_END);
	}
}

void read_some_of(const char *path, long stall_us)
{
	int fd = open(path, O_RDONLY | (below(2) ? O_NONBLOCK : 0));

	allow(fd < 0 ? errno : 0, errno == EINTR, "open", path);
	if (fd < 0)
		return;
	usleep(stall_us);
	/* Each question for a table's size makes the daemon work harder. */
	for (long questions = below(3); questions > 0; questions--)
		fstat(fd, &(struct stat){ 0 });
	read_a_while(fd, path);
	close(fd);
}

void read_something(void)
{
	static const char *const files[] = {
		"perf.data",     "cpu0/perf.data", "cpu1/perf.data", "samples",   "cpu1/samples",  "dsos",
		"folded",        "report",         "lines",          "flame.svg", "profile.pb.gz", "timeline.json",
		"notices",       "intervals",      "status",         "stats",     "gaps",          "counters",
		"cpu0/counters", "control",        "metrics.prom",   "error_log", "cpu0/pt.bin",
	};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", PICK(watched), below(4) ? "." : PICK(snapshots), PICK(files));
	read_some_of(path, 0);
}

void make_or_remove_something(void)
{
	char path[PATH_MAX];

	if (below(4))
		snprintf(path, sizeof(path), "%s/%s", PICK(watched), PICK(snapshots));
	else
		snprintf(path, sizeof(path), "%s", changed[1 + below(2)]);
	if (!below(3))
		allow(rmdir(path) ? errno : 0, false, "rmdir", path);
	else if (mkdir(path, 0755))
		allow(errno, errno == EEXIST, "mkdir", path);
}

void audit_a_capture(void)
{
	long calls = 1 + below(3000);

	control("instances/audit", "ring 16K; backlog 64K; target tid %d; sample " HIT, gettid());
	make_calls(calls);
	audit("instances/audit", calls, 0);
}

static void remove_snapshots(const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/snapshots", folder);
	DIR *list = opendir(path);

	if (!list)
		err(1, "%s", path);
	for (const struct dirent *entry; (entry = readdir(list));)
		if (entry->d_name[0] != '.' && unlinkat(dirfd(list), entry->d_name, AT_REMOVEDIR))
			err(1, "rmdir %s/%s", path, entry->d_name);
	closedir(list);
}

void tidy_up(void)
{
	control(".", "clear");
	control("instances/audit", "clear");
	remove_snapshots(".");
	remove_snapshots("instances/ledger");
	for (size_t i = 1; i < COUNT_OF(changed); i++)
		allow(rmdir(changed[i]) ? errno : 0, false, "rmdir", changed[i]);
}
