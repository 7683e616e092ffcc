#include "tests/support/rig.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "tests/tools/rare_calls.h"

/* Holds the lock files. Each test covers it with a tmpfs that only the test can see. */
#define HOME "/run/tracefs-tests"
#define WATCHDOG_S 90

static struct job *daemon_job;
static int door, room;

void skip(const char *reason)
{
	fprintf(stderr, "%s/%s is skipped: %s\n", criterion_current_test->category, criterion_current_test->name,
		reason);
	/* Criterion runs no teardown after a skip. */
	job_kill_all();
	cr_skip_test("%s", reason);
	abort();
}

static void require_machine(void)
{
	cpu_set_t cpus;

	check(getenv("TRACEFS") && getenv("TOOLS") && getenv("SOURCE"), "run these tests with make check-mount");
	if (geteuid() || access("/dev/fuse", R_OK | W_OK))
		skip("it needs root and /dev/fuse");
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || !CPU_ISSET(0, &cpus) || !CPU_ISSET(1, &cpus))
		skip("it needs CPUs 0 and 1");
}

/* The lock lasts as long as this process, and holds against other runs of the suite too. */
static const struct rare_call *borrow_call(void)
{
	for (;; usleep(10000)) {
		for (size_t i = 1; i < RARE_CALLS; i++) {
			int lock = open_file(text(HOME "/%s", rare_calls[i].name), O_RDONLY | O_CREAT);

			if (!flock(lock, LOCK_EX | LOCK_NB))
				return &rare_calls[i];
			close(lock);
		}
	}
}

/* Tests share the room, unless one wants it alone. Queueing at the door keeps that one from waiting for ever. */
static void enter_room(int how)
{
	flock(room, LOCK_UN);
	check(!flock(door, LOCK_EX) && !flock(room, how) && !flock(door, LOCK_UN), "flock: %m");
}

void run_alone(void)
{
	enter_room(LOCK_EX);
}

static void set_environment(const struct rare_call *call)
{
	const char *variables[][2] = {
		{ "TMP", HOME },
		{ "HOME", HOME },
		{ "MNT", HOME "/mnt" },
		{ "PATH", expand("$TOOLS:$TOOLS/../..:$SOURCE/contrib:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin") },
		{ "LC_ALL", "C" },
		{ "MAKEFLAGS", "" },
		{ "RARE_CALL", call->name },
		{ "HIT", text("syscalls:sys_enter_%s", call->name) },
		{ "EXIT", text("syscalls:sys_exit_%s", call->name) },
		{ "FIELD", call->field },
		{ "ASAN_OPTIONS", "log_path=" HOME "/sanitizer" },
		{ "UBSAN_OPTIONS", "log_path=" HOME "/sanitizer:print_stacktrace=1" },
	};

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++)
		setenv(variables[i][0], variables[i][1], 1);
}

static void isolate(void)
{
	check(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "mount namespace: %m");
	check(!mount("tmpfs", HOME, "tmpfs", 0, "size=1G,mode=1777") && !mkdir(HOME "/mnt", 0755), "scratch: %m");
	check(!chdir(HOME) && !prctl(PR_SET_CHILD_SUBREAPER, 1), "%m");
	signal(SIGPIPE, SIG_IGN);
}

/* No signal ends a request that a hung daemon has taken. The daemon's death does, and the test then fails. */
static void *watchdog(void *unused)
{
	sleep(WATCHDOG_S);
	fprintf(stderr, "%s has run for %d s: killing its processes\n", criterion_current_test->name, WATCHDOG_S);
	job_kill_all();
	sleep(5);
	abort();
	return unused;
}

static char *sanitizer_reports(void)
{
	return sh("cd $TMP; shopt -s nullglob; cat sanitizer.* < /dev/null");
}

void rig_run(void (*body)(void), const char *options)
{
	pthread_t thread;

	require_machine();
	mkdir(HOME, 0755);
	set_environment(borrow_call());
	door = open_file(HOME "/door", O_RDONLY | O_CREAT);
	room = open_file(HOME "/room", O_RDONLY | O_CREAT);
	enter_room(LOCK_SH);
	isolate();
	check(!pthread_create(&thread, NULL, watchdog, NULL), "cannot start the watchdog");
	if (options)
		mount_with(options);
	body();
	if (daemon_job)
		unmount();
}

void rig_abandon(void)
{
	job_kill_all();
	if (daemon_job && !chdir(HOME))
		fputs(sanitizer_reports(), stderr);
}

void mount_by(const char *command)
{
	sh("%s", command);
	daemon_job = job_adopt();
	check(!chdir(HOME "/mnt"), "entering the mount: %m");
}

void mount_with(const char *options)
{
	mount_by(text("\"$TRACEFS\" none $MNT -o %s", options));
	if (strstr(options, "engine=io_uring") && !strcmp(value("status", "engine"), "epoll") &&
	    syscall(SYS_io_uring_setup, 0, NULL) < 0 && (errno == EPERM || errno == ENOSYS))
		skip("io_uring is forbidden here");
}

void unmount(void)
{
	check(!chdir(HOME), "%m");
	/* Forcing it cuts off the files that the test has left open. */
	umount2(HOME "/mnt", MNT_FORCE | MNT_DETACH);
	int status = job_wait(daemon_job);
	const char *reports = sanitizer_reports();

	daemon_job = NULL;
	check(!status && !*reports, "the daemon ended with status %d\n%s", status, reports);
}

pid_t daemon_pid(void)
{
	return daemon_job->pid;
}

long daemon_descriptors(const char *kind)
{
	/* A descriptor may close while find looks at it. */
	return occurrences(sh("find /proc/%d/fd -type l -printf '%%l\\n' || true", daemon_pid()), kind);
}

struct job *reader_start(const char *command, const char *path)
{
	struct job *job = job_start("exec 3<&0 < %s; echo opened >&2; exec %s", path, command);

	eventually(*slurp(job->err));
	assert_has(slurp(job->err), "opened");
	return job;
}

struct job *reader_stalled(const char *path)
{
	return reader_start("sh -c 'read -r _ <&3; exec cat'", path);
}

char *instance_new(const char *name)
{
	check(!mkdir(text("instances/%s", name), 0755), "mkdir instances/%s: %m", name);
	return text("instances/%s/control", name);
}
