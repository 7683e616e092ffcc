#include "fs/session.h"

#include "fs/access.h"
#include "fs/mount_point.h"
#include "fs/privileges.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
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

static void add_escaped(struct buf *flags, const char *text)
{
	for (const char *c = text; *c; c++)
		buf_printf(flags, strchr(",\\", *c) ? "\\%c" : "%c", *c);
}

static int mount_session(const struct options *options, const char *path, struct error *err)
{
	const char *argv[] = { "tracefs", "-o", NULL };
	struct fuse_args args = FUSE_ARGS_INIT(COUNT_OF(argv), (char **)argv);
	SCOPED_BUF(flags);

	buf_printf(&flags, "subtype=tracefs,nosuid,nodev,%s%s,fsname=", options->flags & MS_RDONLY ? "ro" : "rw",
		   access_is_shared() ? ",allow_other" : "");
	add_escaped(&flags, options->source);
	for (size_t i = 0; i < COUNT_OF(options->contexts); i++) {
		if (!options->contexts[i])
			continue;
		buf_char(&flags, ',');
		add_escaped(&flags, options->contexts[i]);
	}
	if (flags.failed)
		return error_oom(err);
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
	if (mount_point_find(options->mountpoint, mountpoint, err) || mount_session(options, mountpoint, err))
		return error_result(err);
	if (!mount_point_set_flags(mountpoint, options->flags, err) && !privileges_reduce(options, true, err) &&
	    !start_serving(err))
		return 0;
	mount_point_detach(mountpoint);
	return error_result(err);
}

void session_extend_file(uint64_t inode, uint64_t size)
{
	struct fuse_bufvec last = FUSE_BUFVEC_INIT(1);
	char byte = '\n';

	last.buf[0].mem = &byte;
	if (size)
		fuse_lowlevel_notify_store(session, inode, (off_t)size - 1, &last, 0);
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
		where_forget_all();
	} else {
		wait_for_readers();
	}
	mount_point_detach_own(mountpoint, device, fuse_session_fd(session));
}
