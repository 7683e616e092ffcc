#include "fs/session.h"

#include "fs/access.h"
#include "fs/privileges.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 64
#define MAX_IDLE_THREADS 4
#define READER_PATIENCE_NS (2 * NS_PER_S)
#define UNMOUNTED_SIGNAL SIGUSR1

static struct fuse_session *session;
static char mountpoint[PATH_MAX];
static dev_t device;
static bool unmounted;
static char library_message[256];

/* libfuse's message is kept and made part of ours, so that a failed mount prints one sentence. */
PRINTF(2, 0) static void keep_message(enum fuse_log_level level, const char *format, va_list args)
{
	if (level <= FUSE_LOG_ERR && !library_message[0])
		vsnprintf(library_message, sizeof(library_message), format, args);
}

static sigset_t ending_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, UNMOUNTED_SIGNAL);
	return signals;
}

void session_block_signals(void)
{
	sigset_t signals = ending_signals();

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static void *serve(void *argument)
{
	struct fuse_loop_config *config = argument;

	fuse_session_loop_mt(session, config);
	fuse_loop_cfg_destroy(config);
	__atomic_store_n(&unmounted, true, __ATOMIC_RELEASE);
	kill(getpid(), UNMOUNTED_SIGNAL);
	return NULL;
}

/* fusermount3 has the right to unmount that an ordinary user, or a daemon that has given it up, lacks. */
static void detach_mount(const char *path)
{
	const char *const helper[] = { "fusermount3", "-uzq", "--", path, NULL };
	pid_t child;

	if (umount2(path, MNT_DETACH) && !posix_spawnp(&child, helper[0], NULL, NULL, (char *const *)helper, environ))
		waitpid(child, NULL, 0);
}

/* A daemon that was killed leaves a mount that answers nothing. */
static void remove_dead_mount(const char *path)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) && errno == ENOTCONN)
		detach_mount(path);
}

/* After a lazy unmount, the path may be somebody else's mount by now. */
static void unmount(void)
{
	struct statx status;

	if (!statx(AT_FDCWD, mountpoint, AT_STATX_DONT_SYNC, 0, &status) &&
	    makedev(status.stx_dev_major, status.stx_dev_minor) == device)
		detach_mount(mountpoint);
}

static int find_mountpoint(const char *given, char path[PATH_MAX], struct error *err)
{
	struct stat status;

	remove_dead_mount(given);
	if (!realpath(given, path) || stat(path, &status))
		return error_set(err, errno, "cannot mount on %.200s: %s", given, strerror(errno));
	return S_ISDIR(status.st_mode) ? 0
				       : error_set(err, ENOTDIR, "cannot mount on %.200s: it is not a folder", given);
}

static int mount_session(const struct options *options, const char *path, struct error *err)
{
	const char *argv[] = { "tracefs", "-o", NULL };
	struct fuse_args args = FUSE_ARGS_INIT(COUNT_OF(argv), (char **)argv);
	SCOPED_BUF(flags);

	buf_printf(&flags, "subtype=tracefs,nosuid,nodev,%s%s,fsname=", options->read_only ? "ro" : "rw",
		   access_is_shared() ? ",allow_other" : "");
	for (const char *c = options->source; *c; c++)
		buf_printf(&flags, strchr(",\\", *c) ? "\\%c" : "%c", *c);
	argv[2] = buf_text(&flags);
	fuse_set_log_func(keep_message);
	session = fuse_session_new(&args, &operations, sizeof(operations), NULL);
	fuse_opt_free_args(&args);
	if (session && !fuse_session_mount(session, path))
		return 0;
	return error_set(err, EIO, "cannot mount on %.200s: %s", path,
			 library_message[0] ? trim(library_message)
					    : "it takes root, or fusermount3 and a folder of your own");
}

static int start_serving(struct error *err)
{
	struct fuse_loop_config *config = fuse_loop_cfg_create();
	struct stat root;
	int result;

	if (!config)
		return error_oom(err);
	fuse_loop_cfg_set_max_threads(config, MAX_THREADS);
	fuse_loop_cfg_set_idle_threads(config, MAX_IDLE_THREADS);
	result = thread_start("tracefs-fuse", serve, config);
	result = result ? result : stat(mountpoint, &root) ? -errno : 0;
	if (result)
		return error_set(err, -result, "the mount on %.200s does not answer: %s", mountpoint,
				 strerror(-result));
	device = root.st_dev;
	scenes_set_own_device(device);
	return 0;
}

int session_start(const struct options *options, struct error *err)
{
	if (find_mountpoint(options->mountpoint, mountpoint, err) || mount_session(options, mountpoint, err))
		return error_result(err);
	if (!privileges_reduce(options, true, err) && !start_serving(err))
		return 0;
	detach_mount(mountpoint);
	return error_result(err);
}

/* Waits for the readers of streams for as long as they make progress. Another signal ends the wait. */
static void wait_for_readers(void)
{
	const struct timespec pause = { 0, 5 * NS_PER_MS };
	sigset_t signals = ending_signals();
	uint64_t progress, seen = 0, deadline = now_ns() + READER_PATIENCE_NS;

	while (streams_open(&progress) && now_ns() < deadline && sigtimedwait(&signals, NULL, &pause) < 0) {
		deadline = progress == seen ? deadline : now_ns() + READER_PATIENCE_NS;
		seen = progress;
	}
}

void session_run(void)
{
	sigset_t signals = ending_signals();

	for (int number = -1;
	     number < 0 || (number == UNMOUNTED_SIGNAL && !__atomic_load_n(&unmounted, __ATOMIC_ACQUIRE));)
		number = sigwaitinfo(&signals, NULL);
	scenes_shut_down();
	if (__atomic_load_n(&unmounted, __ATOMIC_ACQUIRE)) {
		handles_release_all();
	} else {
		wait_for_readers();
	}
	unmount();
}
