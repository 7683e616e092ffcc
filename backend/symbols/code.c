/*
 * Code for the PT decoder. libipt maps the files that it is given, and a file that shrank under it would raise SIGBUS.
 * So it gets private copies, made a window at a time.
 */
#include "backend/symbols/locate.h"
#include "backend/symbols/reader.h"
#include "files.h"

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

static struct code_copy *copy_new(struct symbols *symbols, uint64_t key, int from, const struct image_segment *window)
{
	bool room = symbols->copies.count < MAX_COPIES && symbols->copied_bytes < MAX_COPIED_BYTES;
	struct code_copy *copy = room && from >= 0 ? calloc(1, sizeof(*copy)) : NULL;

	symbols->failed |= room && from >= 0 && !copy;
	if (!copy)
		return NULL;
	copy->fd = memfd_create("code", MFD_CLOEXEC);
	copy->size = copy->fd < 0 ? 0 : copy_bytes(copy->fd, from, window->offset, window->size);
	snprintf(copy->path, sizeof(copy->path), "/proc/self/fd/%d", copy->fd);
	if (copy->size && map_set_pointer(&symbols->copies, key, copy)) {
		symbols->copied_bytes += copy->size;
		return copy;
	}
	symbols->failed |= copy->size > 0;
	fd_close(&copy->fd);
	free(copy);
	return NULL;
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
	if (!copy) {
		int fd SCOPED(fd_close) = locate_file(symbols->capture, mapping);

		copy = copy_new(symbols, key, fd, &window);
	}
	return describe(copy, &window, address, code);
}

static const char *kernel_code(struct symbols *symbols, const struct space *space, uint64_t address,
			       struct code_file *code)
{
	const struct code_copy *copy;
	struct image_segment window;

	kernel_load(&symbols->kernel, symbols->capture, space);
	if (!symbols->kernel.running)
		return "the code is of a kernel that is not running here";
	int fd SCOPED(fd_close) = kernel_open_core(address, &window);

	if (fd < 0)
		return "the kernel's code cannot be read from /proc/kcore";
	window = window_of(window, address);
	copy = map_pointer(&symbols->copies, window.address);
	return describe(copy ? copy : copy_new(symbols, window.address, fd, &window), &window, address, code);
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
