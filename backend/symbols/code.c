/*
 * Code for the PT decoders. They map the files that they are given, and a file that shrank under them would raise
 * SIGBUS. So they get copies, made a window at a time, which all readers share (code_pool.h).
 */
#include "backend/symbols/builds.h"
#include "backend/symbols/code_pool.h"
#include "backend/symbols/fetch.h"
#include "backend/symbols/reader.h"
#include "files.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define WINDOW_BYTES (4 * MIB)
#define MAX_COPIES 2048
#define MAX_COPIED_BYTES GIB

struct code_notes **symbols_code_notes(struct symbols *symbols)
{
	return &symbols->notes;
}

void symbols_drop_copies(struct symbols *symbols)
{
	if (symbols->notes)
		symbols->notes->free(symbols->notes);
	map_each(slot, &symbols->copies) {
		code_pool_put(slot->key);
		free(slot->pointer);
	}
	map_fini(&symbols->copies);
	map_fini(&symbols->kernel_pieces);
	code_history_fini(&symbols->code_history);
	symbols->copied_bytes = 0;
}

static uint64_t copy_bytes(int to, int from, uint64_t offset, uint64_t size)
{
	off_t at = (off_t)offset;
	uint64_t done = 0;

	for (ssize_t sent; done < size && (sent = sendfile(to, from, &at, size - done)) > 0;)
		done += (uint64_t)sent;
	return done;
}

struct copying {
	struct image_segment window;
	uint64_t key;
	bool by_pages;
	struct pooled_code fresh, pooled; /* one that is still our own, and a reference to the pool's */
	bool failed;
};

/* Errands for one file take turns, so of several CPUs' decoders only the first has to copy. */
static void copy_window(int from, int debug_fd, void *result)
{
	struct copying *copying = result;
	struct pooled_code *fresh = &copying->fresh;
	const struct image_segment *window = &copying->window;

	(void)debug_fd;
	copying->pooled = code_pool_find(copying->key);
	if (copying->pooled.fd >= 0 || (fresh->fd = memfd_create("code", MFD_CLOEXEC)) < 0)
		return;
	if (copying->by_pages)
		fresh->sparse = sparse_code_new(fresh->fd, from, window->offset, window->size);
	fresh->size = fresh->sparse ? window->size : copy_bytes(fresh->fd, from, window->offset, window->size);
}

static void publish_copy(void *result)
{
	struct copying *copying = result;

	if (copying->fresh.size) {
		copying->pooled = code_pool_add(copying->key, copying->fresh);
		copying->failed = copying->pooled.fd < 0;
	} else {
		pooled_code_fini(&copying->fresh);
	}
	copying->fresh = (struct pooled_code){ .fd = -1 };
}

static void discard_window(void *result)
{
	struct copying *copying = result;

	pooled_code_fini(&copying->fresh);
	if (copying->pooled.fd >= 0)
		code_pool_put(copying->key);
}

static bool has_room(const struct symbols *symbols)
{
	return symbols->copies.count < MAX_COPIES && symbols->copied_bytes < MAX_COPIED_BYTES;
}

/* Takes over a reference to the pool's copy. */
static struct code_copy *hold_copy(struct symbols *symbols, uint64_t key, struct pooled_code code)
{
	struct code_copy *copy;

	if (code.fd < 0)
		return NULL;
	copy = map_add_zeroed(&symbols->copies, key, sizeof(*copy));
	if (!copy) {
		symbols->failed = true;
		code_pool_put(key);
		return NULL;
	}
	*copy = (struct code_copy){ .fd = code.fd, .size = code.size, .sparse = code.sparse };
	snprintf(copy->path, sizeof(copy->path), "/proc/self/fd/%d", copy->fd);
	symbols->copied_bytes += copy->size;
	return copy;
}

static struct code_copy *keep_copy(struct symbols *symbols, const struct copying *copying)
{
	symbols->failed |= copying->failed;
	return hold_copy(symbols, copying->key, copying->pooled);
}

static struct image_segment window_of(struct image_segment whole, uint64_t address)
{
	uint64_t skipped = (address - whole.address) / WINDOW_BYTES * WINDOW_BYTES;

	return (struct image_segment){ whole.offset + skipped,
				       min_u64(whole.size - skipped, WINDOW_BYTES + CODE_OVERLAP_BYTES),
				       whole.address + skipped };
}

/* Gives the reader's copy of the window, or else sets `reason`. */
static const struct code_copy *copy_of(struct symbols *symbols, const struct mapping *mapping,
				       struct image_segment window, bool by_pages, const char **reason)
{
	static const struct file_use use = { copy_window, discard_window, sizeof(struct copying),
					     .publish = publish_copy };
	const struct image *image = symbols_image(symbols, mapping);
	uint64_t key =
		image ? hash_bytes(&window, offsetof(struct image_segment, address), image->cached.key + by_pages) : 0;
	const struct code_copy *copy = map_pointer(&symbols->copies, key);
	struct copying copying = { window, key, by_pages, .fresh.fd = -1, .pooled.fd = -1 };
	int error;

	*reason = image ? CODE_NOT_COPIED : "its file is missing, or is another build";
	if (image && !copy && has_room(symbols))
		copy = hold_copy(symbols, key, code_pool_find(key));
	if (!image || copy || !has_room(symbols))
		return copy;
	error = fetch_mapped(symbols->capture, mapping, &use, &copying);
	symbols->failed |= error == -ENOMEM;
	if (error == -ETIMEDOUT)
		*reason = "its file did not come in time";
	return keep_copy(symbols, &copying);
}

/* A program that fits one window is copied at once, and may then be rebuilt while its trace is being read. */
const char *symbols_file_code(struct symbols *symbols, const struct mapping *mapping, uint64_t address,
			      enum code_amount amount, struct code_file *code)
{
	struct image_segment whole = { mapping->offset, mapping->end - mapping->start, mapping->start };
	struct image_segment window = window_of(whole, address);
	uint64_t page = (address - window.address) / CODE_PAGE_BYTES * CODE_PAGE_BYTES;
	const char *reason;
	const struct code_copy *copy =
		copy_of(symbols, mapping, window, amount == CODE_PAGE && whole.size > WINDOW_BYTES, &reason);

	if (copy && copy->sparse && sparse_code_fill(copy->sparse, page)) {
		*code = (struct code_file){ copy->path, page, min_u64(CODE_PAGE_BYTES, copy->size - page),
					    window.address + page };
		return NULL;
	}
	if (copy && copy->sparse)
		copy = copy_of(symbols, mapping, window, false, &reason);
	if (!copy)
		return reason;
	*code = (struct code_file){ copy->path, 0, copy->size, window.address };
	return address - window.address < copy->size ? NULL : "the address is past the end of its file";
}

struct code_copy *symbols_keep_code(struct symbols *symbols, const struct buf *bytes, uint64_t address)
{
	uint64_t key = hash_bytes(bytes->data, bytes->size, address);
	struct code_copy *copy = map_pointer(&symbols->copies, key);
	struct copying copying = { .key = key, .pooled.fd = -1 };

	if (copy || !has_room(symbols))
		return copy;
	copying.fresh.fd = memfd_create("code", MFD_CLOEXEC);
	if (copying.fresh.fd >= 0 && write(copying.fresh.fd, bytes->data, bytes->size) == (ssize_t)bytes->size)
		copying.fresh.size = bytes->size;
	publish_copy(&copying);
	copy = keep_copy(symbols, &copying);
	if (copy)
		copy->address = address;
	return copy;
}

int symbols_code(struct symbols *symbols, const struct tasks *tasks, uint32_t pid, uint64_t address,
		 enum code_amount amount, struct code_file *code, const char **reason)
{
	const struct mapping *mapping = pid == NO_PID ? NULL : space_find(tasks_space(tasks, pid), address);
	const struct space *kernel = tasks_space(tasks, NO_PID);

	if (mapping && mapping_is_anonymous(mapping))
		*reason = "no file holds the bytes of code made at run time";
	else if (mapping)
		*reason = symbols_file_code(symbols, mapping, address, amount, code);
	/* BPF programs and trampolines lie outside the kernel's mappings, and seccomp filters have no record at all. */
	else if (space_find(kernel, address) || (kernel && (int64_t)address < 0))
		*reason = symbols_kernel_code(symbols, tasks, address, code);
	else
		*reason = "nothing is known to be mapped there";
	return symbols_error(symbols) ?: *reason ? -ENOENT : 0;
}
