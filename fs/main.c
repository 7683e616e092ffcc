#include "budget.h"
#include "fs/access.h"
#include "fs/mount_point.h"
#include "fs/privileges.h"
#include "fs/script.h"
#include "fs/session.h"
#include "machine.h"
#include "resident.h"
#include "spool.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIVE_NICE (-10)

/* Ring mappings do not survive a fork, so this comes first. The parent leaves when the child has mounted or failed. */
static int fork_daemon(int *ready, struct error *err)
{
	int ends[2], status = 0;
	pid_t child;
	char byte;

	if (pipe2(ends, O_CLOEXEC) || (child = fork()) < 0)
		return error_set(err, errno, "cannot start the daemon: %s", strerror(errno));
	close(ends[!!child]);
	if (!child) {
		*ready = ends[1];
		return 0;
	}
	if (read(ends[0], &byte, 1) == 1)
		_exit(EXIT_SUCCESS);
	if (waitpid(child, &status, 0) > 0 && WIFSIGNALED(status))
		fprintf(stderr, "tracefs: the daemon died of signal %d before it had mounted\n", WTERMSIG(status));
	_exit(EXIT_FAILURE);
}

/*
 * The new session must wait until now. Autofs knows the automounter by its process group, and makes anyone else who
 * touches the folder wait for the mount, which would be ourselves.
 */
static void detach(int ready)
{
	int null SCOPED(fd_close) = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	for (int fd = 0; fd <= STDERR_FILENO && null >= 0; fd++)
		dup2(null, fd);
	if (write(ready, "", 1) < 0)
		errno = 0; /* the parent has gone, and the mount stands all the same */
	close(ready);
}

/* Reading one byte past the limit is enough to refuse the file, however long it is. */
static int read_config(const char *path, struct buf *text, struct error *err)
{
	FILE *file = buf_room(text, MAX_SCRIPT_BYTES + 1) ? fopen(path, "re") : NULL;
	int failure;

	text->size = file ? fread(text->data, 1, MAX_SCRIPT_BYTES + 1, file) : 0;
	failure = !file || ferror(file) ? errno : 0;
	if (file)
		fclose(file);
	if (failure)
		return error_set(err, failure, "cannot read %.200s: %s", path, strerror(failure));
	if (text->size > MAX_SCRIPT_BYTES)
		return error_set(err, E2BIG, "%.200s: a config= file may have at most 65536 bytes", path);
	return 0;
}

static int apply_config(const char *path, struct error *err)
{
	SCOPED_SCENE(root) = scene_by_id(ROOT_SCENE);
	struct error cause;
	SCOPED_BUF(text);
	int result = read_config(path, &text, err);

	if (result)
		return result;
	result = script_run(root, text.data, text.size, &(struct origin){ ALL_CPUS, NO_WRITER }, path, &cause);
	return result ? error_set(err, -result, "%.100s: %.530s", path, cause.text) : 0;
}

static int start_backend(const struct options *options, struct error *err)
{
	const struct recording_options recording = { options->source, options->symfs, options->kallsyms,
						     options->event };

	/* A recording can do without /sys. */
	if (machine_init(options->sysfs, err) && options->live)
		return error_result(err);
	if (access_init(options, err) || privileges_reduce(options, false, err))
		return error_result(err);
	budget_init(options->memory_bytes ? options->memory_bytes : machine_default_memory());
	if (resident_watch_self())
		return error_set(err, errno, "cannot open /proc/self/statm, which memory= needs: %s", strerror(errno));
	if (!options->live)
		return scenes_start_recording(&recording, err);
	/*
	 * Run at a higher priority than the programs that fill the rings, if that is allowed. Decoders lower their own.
	 */
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, LIVE_NICE);
	if ((options->spool && spool_set_folder(options->spool, err)) ||
	    loops_start(options->engine, options->loops, err) || scenes_start_live(err))
		return error_result(err);
	return options->config ? apply_config(options->config, err) : 0;
}

static int run(const struct options *options, struct error *err)
{
	int ready = -1, result;

	if (!options->foreground && fork_daemon(&ready, err))
		return error_result(err);
	/*
	 * By default glibc raises both thresholds to the largest block freed so far, and each thread's arena then keeps
	 * that much memory.
	 */
	mallopt(M_MMAP_THRESHOLD, 512 * KIB);
	mallopt(M_TRIM_THRESHOLD, MIB);
	session_block_signals();
	result = start_backend(options, err);
	result = result ? result : session_start(options, err);
	if (!result && chdir("/"))
		errno = 0; /* harmless: it only keeps the current folder busy */
	if (!result && ready >= 0)
		detach(ready);
	if (!result)
		session_run();
	scenes_finish();
	return result;
}

/* mount(8) repeats the options of fstab at a remount, so ours cannot be refused. */
static int remount(const struct options *options, struct error *err)
{
	if (mount_point_remount(options, err))
		return error_result(err);
	if (options->own_option)
		fprintf(stderr, "tracefs: a remount changes only generic options; to change %s=, unmount first\n",
			options->own_option);
	return 0;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err;
	SCOPED_BUF(text);

	if (options_parse(argc, argv, &options, &err) || (options.action == ACTION_MOUNT && run(&options, &err)) ||
	    (options.action == ACTION_REMOUNT && remount(&options, &err))) {
		fprintf(stderr, "tracefs: %s\n", err.text);
		return EXIT_FAILURE;
	}
	if (options.action == ACTION_HELP)
		options_help(&text);
	if (options.action == ACTION_VERSION)
		buf_str(&text, "tracefs " TRACEFS_VERSION "\n");
	return fputs(buf_text(&text), stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
