/*
 * While the program runs, the instance's stream is copied to the file, which is then a recording in perf's pipe format
 * whatever becomes of us. But perf 6.1 cannot read a trace from such a file by its name, and ignores --children. So at
 * the end the file is mounted, and replaced by that mount's perf.data, which is in the file format.
 */
#include "contrib/run/data_file.h"

#include "contrib/run/build_ids.h"
#include "contrib/run/findings.h"
#include "contrib/run/mount.h"
#include "contrib/run/signals.h"
#include "contrib/run/table.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

static bool cannot_write(const struct data_file *file)
{
	warn("cannot write %s", file->name);
	return false;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. The daemon takes ./none for a file. */
static char *follow_links(const char *name)
{
	char *path = text_format("%s%s", name[0] == '/' ? "" : "./", name), target[PATH_MAX];
	ssize_t size;

	for (int i = 0; i < MAX_LINKS && (size = readlink(path, target, sizeof(target))) > 0; i++) {
		SCOPED_TEXT(link) = path;
		int kept = target[0] == '/' ? 0 : (int)(strrchr(link, '/') + 1 - link);

		path = text_format("%.*s%.*s", kept, link, (int)size, target);
	}
	return path;
}

bool data_file_init(struct data_file *file, const char *name)
{
	struct stat status;

	*file = (struct data_file){ .name = name, .fd = -1 };
	if (stat(name, &status) ? errno == ENOENT : S_ISREG(status.st_mode)) {
		file->path = follow_links(name);
		return true;
	}
	file->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return file->fd >= 0 || cannot_write(file);
}

/* A new file in the same folder, with mode 0600. Its name is short, since the file's own may be as long as any can. */
static int make_neighbour(const struct data_file *file, char **path)
{
	*path = text_format("%.*s/tracefs-run.XXXXXX", (int)(strrchr(file->path, '/') - file->path), file->path);
	return mkostemp(*path, O_CLOEXEC);
}

static bool set_previous_aside(struct data_file *file)
{
	int old = open(file->path, O_WRONLY | O_CLOEXEC), aside;
	bool busy;

	if (old < 0)
		return errno == ENOENT || cannot_write(file);
	busy = flock(old, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	close(old);
	if (busy) {
		warnx("cannot write %s: another run is writing it", file->name);
		return false;
	}
	aside = make_neighbour(file, &file->previous);
	if (aside < 0 || close(aside) || rename(file->path, file->previous)) {
		cannot_write(file);
		if (aside >= 0)
			unlink(file->previous);
		text_free(&file->previous);
	}
	return file->previous;
}

static bool make_empty(struct data_file *file)
{
	if (file->fd >= 0)
		return (!ftruncate(file->fd, 0) && !lseek(file->fd, 0, SEEK_SET)) || cannot_write(file);
	if (!set_previous_aside(file))
		return false;
	/* Samples hold addresses and parts of the program's memory, so the file is its owner's alone. */
	file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return cannot_write(file);
	flock(file->fd, LOCK_EX | LOCK_NB);
	return true;
}

static int open_perf_data(const char *folder)
{
	SCOPED_TEXT(path) = text_format("%s/perf.data", folder);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* False with errno set. */
static bool copy(int from, int to)
{
	static char bytes[MIB];
	ssize_t got, put;

	while ((got = read(from, bytes, sizeof(bytes))) > 0)
		for (ssize_t done = 0; done < got; done += put)
			if ((put = write(to, bytes + done, (size_t)(got - done))) < 0)
				return false;
	return !got;
}

bool data_file_start(struct data_file *file, const char *instance)
{
	int stream;

	if (file->path && !make_empty(file))
		return false;
	stream = open_perf_data(instance);
	file->copier = stream < 0 ? -1 : fork_helper();
	if (!file->copier) {
		if (copy(stream, file->fd))
			_exit(EXIT_SUCCESS);
		warn("the rest of the recording is lost: cannot write %s", file->name);
		_exit(EXIT_FAILURE);
	}
	if (file->copier < 0)
		warn("cannot follow the instance's perf.data");
	if (stream >= 0)
		close(stream);
	return file->copier > 0;
}

void data_file_drain(struct data_file *file)
{
	/* A pipe's reader may never take the rest, so there a further signal ends the wait. */
	signals_received();
	file->whole = await_helper(file->copier, !file->path);
	file->copier = 0;
}

static bool is_in_place(const struct data_file *file)
{
	struct stat ours, named;

	return !fstat(file->fd, &ours) && !stat(file->path, &named) && ours.st_dev == named.st_dev &&
	       ours.st_ino == named.st_ino;
}

static void keep_previous(struct data_file *file)
{
	SCOPED_TEXT(old) = text_format("%s.old", file->path);
	struct stat status;

	if (!file->previous || stat(file->previous, &status))
		return;
	/* An empty one, as mktemp leaves it, is not worth the older recording that it would replace. */
	if (status.st_size ? rename(file->previous, old) : unlink(file->previous))
		warn("the previous %s is now %s, and not %s", file->name, file->previous, old);
}

static bool replace_from(const struct data_file *file, const char *folder)
{
	SCOPED_TEXT(path) = NULL;
	int from = open_perf_data(folder), to = from < 0 ? -1 : make_neighbour(file, &path);
	bool done = to >= 0 && copy(from, to);

	done = to >= 0 && !close(to) && done && !rename(path, file->path);
	if (!done)
		warn("cannot rewrite %s", file->name);
	if (!done && to >= 0)
		unlink(path);
	if (from >= 0)
		close(from);
	return done;
}

static void convert(const struct data_file *file, bool report)
{
	struct mount recording;
	bool mounted = mount_recording(&recording, file->path);

	if (!mounted || !replace_from(file, recording.path))
		warnx("warning: %s stays in perf's pipe format; if it holds a trace, give it to perf through cat and "
		      "-i -",
		      file->name);
	if (mounted && report)
		findings_print_report(recording.path);
	if (mounted)
		mount_release(&recording, false);
}

bool data_file_finish(struct data_file *file, const char *instance, bool report)
{
	struct stat status;
	bool in_place = !file->path || is_in_place(file);

	keep_previous(file);
	text_free(&file->previous);
	if (!in_place)
		warnx("the recording is lost: %s was removed or replaced while the program ran", file->name);
	else if (!file->whole)
		warnx("warning: %s is incomplete, and holds only the start of the run", file->name);
	else if (file->path && instance && !build_ids_append(instance, file->fd))
		warn("warning: %s stays in perf's pipe format, without its build ids", file->name);
	else if (file->path)
		convert(file, report);
	if (in_place && file->path && !stat(file->path, &status))
		warnx("wrote %s (%jd bytes)", file->name, (intmax_t)status.st_size);
	text_free(&file->path);
	return in_place && file->whole;
}

void data_file_fini(struct data_file *file)
{
	if (file->path && file->fd >= 0 && is_in_place(file))
		unlink(file->path);
	if (file->path && file->previous && rename(file->previous, file->path))
		warn("the previous %s is now %s", file->name, file->previous);
	if (file->fd >= 0)
		close(file->fd);
	text_free(&file->path);
	text_free(&file->previous);
}
