/*
 * Code for the PT decoder. libipt maps the files that it is given, and a file that shrank under it would raise SIGBUS.
 * So it gets private copies, made a window at a time.
 */
#include "backend/recording/recording.h"
#include "backend/symbols/builds.h"
#include "backend/symbols/carried.h"
#include "backend/symbols/fetch.h"
#include "backend/symbols/reader.h"
#include "files.h"
#include "resident.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define WINDOW_BYTES (4 * MIB)
/* Windows overlap, so that every instruction lies whole in the one where it starts. */
#define OVERLAP_BYTES 16
#define MAX_COPIES 2048
#define MAX_COPIED_BYTES GIB

struct code_copy {
	int fd;
	uint64_t size;
	char path[32];
};

void symbols_drop_copies(struct symbols *symbols)
{
	map_each(slot, &symbols->copies) {
		close(((struct code_copy *)slot->pointer)->fd);
		free(slot->pointer);
	}
	map_fini(&symbols->copies);
	resident_add_mapped(-(int64_t)symbols->copied_bytes);
	symbols->copied_bytes = 0;
}

static uint64_t copy_bytes(int to, int from, uint64_t offset, uint64_t size)
{
	char block[16 * KIB];
	uint64_t done = 0;

	while (done < size) {
		ssize_t got = pread(from, block, min_u64(sizeof(block), size - done), (off_t)(offset + done));

		if (got <= 0 || write(to, block, (size_t)got) != got)
			break;
		done += (uint64_t)got;
	}
	return done;
}

struct copying {
	struct image_segment window;
	int fd;
	uint64_t size;
};

static void copy_window(int from, int debug_fd, void *result)
{
	struct copying *copying = result;

	(void)debug_fd;
	copying->fd = memfd_create("code", MFD_CLOEXEC);
	if (copying->fd >= 0)
		copying->size = copy_bytes(copying->fd, from, copying->window.offset, copying->window.size);
}

static void discard_window(void *result)
{
	fd_close(&((struct copying *)result)->fd);
}

static bool has_room(const struct symbols *symbols)
{
	return symbols->copies.count < MAX_COPIES && symbols->copied_bytes < MAX_COPIED_BYTES;
}

static struct code_copy *keep_copy(struct symbols *symbols, uint64_t key, struct copying *copying)
{
	struct code_copy *copy = copying->size && !resident_admit(copying->size)
					 ? map_add_zeroed(&symbols->copies, key, sizeof(*copy))
					 : NULL;

	if (!copy) {
		symbols->failed |= copying->size > 0;
		discard_window(copying);
		return NULL;
	}
	*copy = (struct code_copy){ .fd = copying->fd, .size = copying->size };
	snprintf(copy->path, sizeof(copy->path), "/proc/self/fd/%d", copy->fd);
	symbols->copied_bytes += copy->size;
	resident_add_mapped((int64_t)copy->size);
	return copy;
}

static struct image_segment window_of(struct image_segment whole, uint64_t address)
{
	uint64_t skipped = (address - whole.address) / WINDOW_BYTES * WINDOW_BYTES;

	return (struct image_segment){ whole.offset + skipped,
				       min_u64(whole.size - skipped, WINDOW_BYTES + OVERLAP_BYTES),
				       whole.address + skipped };
}

static const char *describe(const struct code_copy *copy, const struct image_segment *window, uint64_t address,
			    struct code_file *code)
{
	if (!copy)
		return "its code could not be copied";
	*code = (struct code_file){ copy->path, 0, copy->size, window->address };
	return address - window->address < copy->size ? NULL : "the address is past the end of its file";
}

static const char *file_code(struct symbols *symbols, const struct mapping *mapping, uint64_t address,
			     struct code_file *code)
{
	struct image_segment whole = { mapping->offset, mapping->end - mapping->start, mapping->start };
	struct image_segment window = window_of(whole, address);
	const struct image *image = symbols_image(symbols, mapping);
	uint64_t key = image ? hash_bytes(&window, offsetof(struct image_segment, address), image->key) : 0;
	const struct code_copy *copy = map_pointer(&symbols->copies, key);

	if (!image)
		return "its file is missing, or is another build";
	if (!copy && has_room(symbols)) {
		static const struct file_use use = { copy_window, discard_window, sizeof(struct copying), false };
		struct copying copying = { window, -1, 0 };
		int error = fetch_mapped(symbols->capture, mapping, &use, &copying);

		symbols->failed |= error == -ENOMEM;
		if (error == -ETIMEDOUT)
			return "its file did not come in time";
		copy = keep_copy(symbols, key, &copying);
	}
	return describe(copy, &window, address, code);
}

static const char *carried_kernel_code(struct symbols *symbols, uint64_t address, struct code_file *code)
{
	struct core_part part;
	int error = carried_find_core(symbols->capture, address, &part);

	symbols->failed |= error == -ENOMEM;
	return error ? "the recording's kcore lacks the code" : file_code(symbols, &part.mapping, address, code);
}

static const char *kernel_code(struct symbols *symbols, const struct space *space, uint64_t address,
			       struct code_file *code)
{
	const struct code_copy *copy;
	struct image_segment window;

	if (capture_recording(symbols->capture) && recording_kcore(capture_recording(symbols->capture)))
		return carried_kernel_code(symbols, address, code);
	kernel_load(&symbols->kernel, symbols->capture, space);
	if (!symbols->kernel.running)
		return "the code is of a kernel that is not running here";
	int fd SCOPED(fd_close) = kernel_open_core(address, &window);

	if (fd < 0)
		return "the kernel's code cannot be read from /proc/kcore";
	window = window_of(window, address);
	copy = map_pointer(&symbols->copies, window.address);
	if (!copy && has_room(symbols)) {
		struct copying copying = { window, -1, 0 };

		copy_window(fd, -1, &copying);
		copy = keep_copy(symbols, window.address, &copying);
	}
	return describe(copy, &window, address, code);
}

int symbols_code(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		 struct code_file *code, const char **reason)
{
	const struct mapping *mapping = pid == NO_PID ? NULL : space_find(tasks_space(tasks, pid), address);
	const struct space *kernel = tasks_space(tasks, NO_PID);

	if (mapping && mapping_is_anonymous(mapping))
		*reason = "no file holds the bytes of code made at run time";
	else if (mapping)
		*reason = file_code(symbols, mapping, address, code);
	else if (space_find(kernel, address))
		*reason = kernel_code(symbols, kernel, address, code);
	else
		*reason = "nothing is known to be mapped there";
	return symbols_error(symbols) ?: *reason ? -ENOENT : 0;
}
