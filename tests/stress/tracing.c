/* What the threads do to an instance with a tracer. Without one, its folder is absent and they find nothing to do. */
#include "tests/stress/stress.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TRACED "instances/traced"
#define PATIENCE_S 30
/* Long enough, at times, for the backlog and the ring to fill behind the reader. */
#define LONGEST_STALL_US 600000

static const char *const snapshots[] = { "snapshots/x", "snapshots/y" };

/* Waits until a figure in `stats` is above zero. Meanwhile it reads from `fd`, unless that is negative. */
static void await_stat(const char *key, int fd)
{
	static char block[1 << 16];

	for (time_t end = time(NULL) + PATIENCE_S; !number(TRACED, "stats", key); usleep(10000)) {
		if (fd >= 0 && read(fd, block, sizeof(block)) < 0 && errno != EAGAIN)
			err(1, "reading the trace");
		if (time(NULL) > end)
			errx(1, "the tracer's %s stays 0", key);
	}
}

/* Each round begins with a stall and a restart, which proves that the stand-in reaches those paths. */
void begin_tracing(void)
{
	if (!getenv("STRESS_TRACER"))
		return;
	if (mkdir(TRACED, 0755))
		err(1, TRACED);
	control(TRACED, "cpus 0; ring 64K; aux 32K; backlog 128K; intel_pt//u");
	int fd = open(TRACED "/cpu0/pt.bin", O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		err(1, "pt.bin");
	await_stat("aux_truncated", -1);
	await_stat("aux_restarts", fd);
	close(fd);
	control(TRACED, "cpus 0-1");
}

void change_a_trace(void)
{
	static const char *const commands[] = {
		"flush",
		"flush",
		"flush",
		"flush",
		"start",
		"start",
		"start",
		"start",
		"stop",
		"cpu1: stop",
		"reset",
		"mode overwrite",
		"mode stream",
		"mode stream",
		("sample intel_pt//u," HIT),
		"events intel_pt//u",
		("trigger " HIT " 100 snapshot"),
		"trigger off",
		"spool traced size=1M keep=2",
		"spool off",
	};
	const char *command = PICK(commands);
	char path[PATH_MAX];
	int error;

	/* A change at every step would leave no time for a ring to fill. */
	usleep(below(60000));
	snprintf(path, sizeof(path), TRACED "/%s", PICK(snapshots));
	if (below(3)) {
		error = try_control(TRACED, command);
		allow(error, error == EINVAL || error == EBUSY, command, TRACED);
	} else if (mkdir(path, 0755)) {
		allow(errno, errno == EEXIST, "mkdir", path);
		allow(rmdir(path) ? errno : 0, false, "rmdir", path);
	}
}

void read_a_trace(void)
{
	static const char *const files[] = {
		"cpu0/pt.bin",    "cpu1/pt.bin",  "perf.data",
		"cpu1/perf.data", "cpu0/packets", "cpu1/instructions",
		"cpu0/calls",     "branches",     "cpu0/sideband.pevent",
		"gaps",           "stats",
	};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), TRACED "/%s/%s", below(3) ? "." : PICK(snapshots), PICK(files));
	read_some_of(path, below(4) ? 0 : below(LONGEST_STALL_US));
}

void end_tracing(void)
{
	allow(rmdir(TRACED) ? errno : 0, false, "rmdir", TRACED);
}
