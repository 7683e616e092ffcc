/*
 * Finding a file among a capture's holdings, or adding it. A reader who comes before the worker takes hold of the file
 * itself, so no answer depends on which of them was first.
 */
#include "backend/symbols/hold.h"

#include "backend/symbols/holdings.h"
#include "backend/symbols/live_file.h"
#include "credentials.h"
#include "files.h"
#include "text.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct credentials daemon_itself;

static struct holdings *holdings_of(const struct capture *capture)
{
	struct keeper *keeper = capture_keeper(capture);

	return keeper ? CONTAINER_OF(keeper, struct holdings, keeper) : NULL;
}

static void release(struct held_file **file)
{
	held_file_put(*file);
}

/* Needs the lock. The build that the file had when it was mapped, or else the last one known before that. */
static struct held_build *build_at(struct holdings *holdings, const struct mapped_file *file)
{
	struct held_build *best = NULL;

	for (struct held_build *build = map_pointer(&holdings->builds, file->key); build; build = build->next) {
		if (build->from_ns > file->time_ns)
			continue;
		/* After a chmod two builds can overlap, and the answer must stay with the one that was held first. */
		if (!best || (best->until_ns < file->time_ns
				      ? build->until_ns > best->until_ns
				      : build->until_ns >= file->time_ns && build->until_ns < best->until_ns))
			best = build;
	}
	return best;
}

uint64_t hold_build_key(const struct capture *capture, const struct mapped_file *file)
{
	struct holdings *holdings = holdings_of(capture);

	if (!holdings)
		return file->key;
	GUARD(&holdings->lock);
	const struct held_build *build = build_at(holdings, file);

	return file->key + (build && file->time_ns <= build->until_ns ? build->from_ns : file->time_ns);
}

/* Notes that the mapped file was `held` for all of that time. False without memory. */
static bool note_build(struct holdings *holdings, const struct mapped_file *file, struct held_file *held,
		       uint64_t from_ns, uint64_t until_ns)
{
	GUARD(&holdings->lock);
	struct held_build *first = map_pointer(&holdings->builds, file->key), *build = first;

	while (build && build->file != held)
		build = build->next;
	if (build) {
		build->from_ns = min_u64(build->from_ns, from_ns);
		build->until_ns = max_u64(build->until_ns, until_ns);
		return true;
	}
	build = malloc(sizeof(*build));
	if (!build || !map_set_pointer(&holdings->builds, file->key, build)) {
		free(build);
		return false;
	}
	*build = (struct held_build){ file->identity.inode, from_ns, until_ns, held_file_get(held), NULL, first };
	return true;
}

static struct held_file *find_held(struct holdings *holdings, const struct mapped_file *file)
{
	uint64_t now = now_ns();

	pthread_mutex_lock(&holdings->lock);
	const struct held_build *build = build_at(holdings, file);
	struct held_file *held = build ? held_file_get(build->file) : NULL;
	bool known = build && file->time_ns <= build->until_ns;

	pthread_mutex_unlock(&holdings->lock);
	if (!held || known || (held_file_is_current(held) && note_build(holdings, file, held, file->time_ns, now)))
		return held;
	held_file_put(held);
	return NULL;
}

/* A package manager renames a new file over the old one, which leaves the old one whole without a copy. */
static bool is_packaged(const char *path)
{
	return (has_prefix(path, "/usr/") && !has_prefix(path, "/usr/local/")) || has_prefix(path, "/lib") ||
	       has_prefix(path, "/bin/") || has_prefix(path, "/sbin/");
}

/* Files are held with the daemon's rights, since they are held for all readers. */
static struct held_file *find_or_take(struct holdings *holdings, const struct mapping *mapping)
{
	ACTING_FOR(&daemon_itself);
	const struct mapped_file *file = mapping->file;
	struct held_file *held = find_held(holdings, file);
	uint64_t now = now_ns();
	struct live_file found;

	if (held)
		return held;
	int fd SCOPED(fd_close) = live_file_open(mapping, &found);

	held = held_file_take(fd, is_packaged(file->path) ? HELD_ELF : HELD_COPIED);
	if (held && live_file_is_unchanged(fd, &found) && note_build(holdings, file, held, found.since_ns, now))
		return held;
	held_file_put(held);
	return NULL;
}

/* Returns the mapping's debug file. If it has none yet, `offered` becomes it. */
static struct held_file *debug_file(struct holdings *holdings, const struct mapped_file *file,
				    struct held_file *offered)
{
	GUARD(&holdings->lock);
	struct held_build *build = build_at(holdings, file);

	if (!build || build->until_ns < file->time_ns)
		return NULL;
	if (!build->debug)
		build->debug = held_file_get(offered);
	return held_file_get(build->debug);
}

static struct held_file *find_or_take_debug(struct holdings *holdings, const struct mapping *mapping, int fd)
{
	ACTING_FOR(&daemon_itself);
	struct held_file *held = debug_file(holdings, mapping->file, NULL);

	if (held)
		return held;
	int debug_fd SCOPED(fd_close) = live_debug_file_open(mapping, fd);
	struct held_file *taken SCOPED(release) = held_file_take(debug_fd, HELD_ELF);

	return taken ? debug_file(holdings, mapping->file, taken) : NULL;
}

void holdings_take_file(struct holdings *holdings, const struct mapping *mapping)
{
	struct held_file *held SCOPED(release) = find_or_take(holdings, mapping);
	int fd SCOPED(fd_close) = held ? held_file_open(held) : -1;

	if (fd >= 0)
		held_file_put(find_or_take_debug(holdings, mapping, fd));
}

int hold_open_file(const struct capture *capture, const struct mapping *mapping)
{
	struct holdings *holdings = holdings_of(capture);
	struct held_file *held SCOPED(release) = holdings ? find_or_take(holdings, mapping) : NULL;
	struct live_file found;
	int fd = held ? held_file_open(held) : -ENOENT, other = fd < 0 ? live_file_open(mapping, &found) : fd;

	return other < 0 && fd == -EACCES ? fd : other;
}

int hold_open_debug_file(const struct capture *capture, const struct mapping *mapping, int fd)
{
	struct holdings *holdings = holdings_of(capture);
	struct held_file *held SCOPED(release) = holdings ? find_or_take_debug(holdings, mapping, fd) : NULL;
	int debug_fd = held ? held_file_open(held) : -ENOENT;

	return debug_fd >= 0 ? debug_fd : live_debug_file_open(mapping, fd);
}

/* Returns the file under that key, after storing `offered` there if there is none or `replace` is set. */
static struct held_file *exchange(struct holdings *holdings, struct map *files, uint64_t key, struct held_file *offered,
				  bool replace)
{
	GUARD(&holdings->lock);
	struct held_file *old = map_pointer(files, key);

	if (!offered || (old && !replace) || !map_set_pointer(files, key, offered))
		return held_file_get(old);
	held_file_put(old);
	return held_file_get(held_file_get(offered));
}

static int jit_map(struct holdings *holdings, uint32_t pid, int fd)
{
	struct held_file *taken SCOPED(release) = held_file_take(fd, HELD_GROWING);
	struct held_file *held SCOPED(release) = exchange(holdings, &holdings->jits, pid, taken, !holdings->frozen);

	if (!held || held == taken || (fd >= 0 && !holdings->frozen))
		return fd;
	fd_close(&fd);
	return held_file_open(held);
}

/* The kernel shows zeros to those who may not know its addresses, so a list is known by how it begins. */
static uint64_t text_key(uint32_t pid, int fd)
{
	char start[256] = "";
	struct stat file;

	if (pid == NO_PID)
		return pread(fd, start, sizeof(start), 0) > 0
			       ? hash_bytes(start, sizeof(start), acting_user()->restricted)
			       : 0;
	return fstat(fd, &file) ? 0 : hash_bytes(&file.st_ino, sizeof(file.st_ino), (file.st_dev << 32) + pid);
}

/* Having `fd` open shows that the reader may read the text. */
static int fixed_text(struct holdings *holdings, uint32_t pid, int fd)
{
	uint64_t key = holdings->frozen && fd >= 0 ? text_key(pid, fd) : 0;
	struct held_file *held SCOPED(release) = key ? exchange(holdings, &holdings->texts, key, NULL, false) : NULL;

	if (key && !held) {
		struct held_file *copy SCOPED(release) = held_file_copy(fd);

		held = exchange(holdings, &holdings->texts, key, copy, false);
	}
	if (!held)
		return fd;
	close(fd);
	return held_file_open(held);
}

void holdings_take_jit_map(struct holdings *holdings, uint32_t pid)
{
	int fd = fixed_text(holdings, pid, jit_map(holdings, pid, live_jit_map_open(pid)));

	fd_close(&fd);
}

int hold_jit_map(const struct capture *capture, uint32_t pid, int fd)
{
	return holdings_of(capture) ? jit_map(holdings_of(capture), pid, fd) : fd;
}

int hold_fix_text(const struct capture *capture, uint32_t pid, int fd)
{
	return holdings_of(capture) ? fixed_text(holdings_of(capture), pid, fd) : fd;
}
