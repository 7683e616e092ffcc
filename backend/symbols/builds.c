#include "backend/symbols/builds.h"

#include "backend/symbols/fetch.h"
#include "backend/symbols/locate.h"
#include "backend/symbols/reader.h"
#include "files.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

uint64_t symbols_file_key(const struct symbols *symbols, const struct mapping *mapping)
{
	return locate_key(symbols->capture, mapping);
}

static void read_build_id(int fd, int debug_fd, void *id)
{
	Elf *elf SCOPED(elf_release) = elf_read(fd);

	(void)debug_fd;
	elf_build_id(elf, id);
}

int symbols_find_file(struct symbols *symbols, const struct mapping *mapping, struct build_id *id)
{
	/* The debug file is looked for too, since the tables have no names if that search stalls. */
	static const struct file_use use = { read_build_id, NULL, sizeof(*id), .wants_debug_file = true };
	struct build_id own = { 0 };
	int result = fetch_mapped(symbols->capture, mapping, &use, &own);

	if (!locate_recorded_id(symbols->capture, mapping->file, id) || !id->size)
		*id = own;
	return result;
}

int symbols_find_kernel(struct symbols *symbols, const struct tasks *tasks, const struct mapping *mapping,
			struct build_id *id)
{
	const struct kernel *kernel = &symbols->kernel;
	bool is_main = has_prefix(mapping->file->path, KERNEL_MAP_NAME);

	locate_recorded_id(symbols->capture, mapping->file, id);
	if (is_main && !capture_recording(symbols->capture))
		live_kernel_build_id(id);
	kernel_load(&symbols->kernel, symbols->capture, tasks_space(tasks, NO_PID));
	if (kernel->failed)
		return -ENOMEM;
	if (kernel->error)
		return kernel->error;
	/* A list from another boot can be shifted to fit the kernel, but not its modules. */
	return kernel->image && kernel->image->table.symbols.count && (is_main || !kernel->shift) ? 0 : -ENOENT;
}

int live_file_build_id(struct capture *capture, const struct mapping *mapping, struct build_id *id)
{
	static const struct file_use use = { read_build_id, NULL, sizeof(*id), .wants_debug_file = false };

	*id = (struct build_id){ 0 };
	return fetch_mapped(capture, mapping, &use, id);
}

struct fetched {
	size_t limit;
	struct buf bytes;
};

static void fetched_fini(void *fetched)
{
	buf_fini(&((struct fetched *)fetched)->bytes);
}

static void read_place(int fd, int debug_fd, void *result)
{
	struct fetched *fetched = result;
	char link[32], *room = buf_room(&fetched->bytes, fetched->limit);
	ssize_t size;

	(void)debug_fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	size = room ? readlink(link, room, fetched->limit) : 0;
	fetched->bytes.size = size > 0 ? (size_t)size : 0;
}

static void read_bytes(int fd, int debug_fd, void *result)
{
	struct fetched *fetched = result;
	Elf *elf SCOPED(elf_release) = elf_read(fd);
	/* A recording may say that any file was mapped, and only executables are handed on. */
	char *room = elf ? buf_room(&fetched->bytes, fetched->limit) : NULL;
	ssize_t size = room ? pread(fd, room, fetched->limit, 0) : 0;

	(void)debug_fd;
	fetched->bytes.size = size > 0 ? (size_t)size : 0;
}

static int fetch_into(struct capture *capture, const struct mapping *mapping, const struct file_use *use, size_t limit,
		      struct buf *out)
{
	struct fetched fetched = { .limit = limit };
	int result = fetch_mapped(capture, mapping, use, &fetched);

	buf_append(out, &fetched.bytes);
	result = result ? result : out->failed ? -ENOMEM : fetched.bytes.size ? 0 : -EIO;
	fetched_fini(&fetched);
	return result;
}

int mapped_file_place(struct capture *capture, const struct mapping *mapping, struct buf *path)
{
	static const struct file_use use = { read_place, fetched_fini, sizeof(struct fetched),
					     .wants_debug_file = false };

	return fetch_into(capture, mapping, &use, PATH_MAX, path);
}

int mapped_file_bytes(struct capture *capture, const struct mapping *mapping, size_t limit, struct buf *bytes)
{
	static const struct file_use use = { read_bytes, fetched_fini, sizeof(struct fetched),
					     .wants_debug_file = false };

	return fetch_into(capture, mapping, &use, limit, bytes);
}

const char *symbols_reason(int error)
{
	switch (-error) {
	case 0:
		return NULL;
	case ENOENT:
	case ENOTDIR:
		return "missing";
	case ESTALE:
		return "changed";
	case EACCES:
	case EPERM:
		return "denied";
	case ETIMEDOUT:
		return "timeout";
	case EINVAL:
		return "refused";
	default:
		return "unreadable";
	}
}
