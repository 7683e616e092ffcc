#include "backend/symbols/fetch.h"

#include "backend/symbols/image.h"
#include "backend/symbols/locate.h"
#include "errand.h"
#include "files.h"

#define MAX_TRIES 3

/* It has its own copy of everything, since it may outlive the reader. */
struct fetch {
	const struct file_use *use;
	struct capture *capture;
	struct mapping mapping;
	char *result; /* followed by room for a copy of how it came in */
	int error;
};

static bool changed_while_read(struct fetch *fetch)
{
	int fd SCOPED(fd_close) = locate_file(fetch->capture, &fetch->mapping);
	int debug_fd SCOPED(fd_close) =
		fd >= 0 && fetch->use->wants_debug_file ? locate_debug_file(fetch->capture, &fetch->mapping, fd) : -1;
	uint64_t before = file_cache_key(debug_fd, file_cache_key(fd, 0));

	fetch->error = fd < 0 ? fd : 0;
	if (fd < 0)
		return false;
	fetch->use->read(fd, debug_fd, fetch->result);
	return file_cache_key(debug_fd, file_cache_key(fd, 0)) != before;
}

/* What was read while the file changed may mix two builds. The next try finds our copy, or that the build is gone. */
static void find_and_read(void *data)
{
	struct fetch *fetch = data;
	size_t size = fetch->use->result_size;
	char *arguments = fetch->result + size;

	memcpy(arguments, fetch->result, size);
	for (int tries = 0; tries < MAX_TRIES && changed_while_read(fetch); tries++) {
		if (fetch->use->discard)
			fetch->use->discard(fetch->result);
		memcpy(fetch->result, arguments, size);
		fetch->error = -ESTALE;
	}
	if (!fetch->error && fetch->use->publish)
		fetch->use->publish(fetch->result);
}

static void fetch_fini(struct fetch *fetch)
{
	capture_put(fetch->capture);
	free(fetch->mapping.file);
	free(fetch->result);
}

static void discard(void *data)
{
	struct fetch *fetch = data;

	if (fetch->use->discard)
		fetch->use->discard(fetch->result);
	fetch_fini(fetch);
}

int fetch_mapped(struct capture *capture, const struct mapping *mapping, const struct file_use *use, void *result)
{
	const struct mapped_file *file = mapping->file;
	size_t file_size = sizeof(*file) + strlen(file->path) + 1;
	struct fetch fetch = { use, capture_get(capture), *mapping, malloc(2 * use->result_size), 0 };
	/* An identity begins with the device's numbers, unless it is a build id. */
	uint64_t device = file->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? 0 : load_u64(&file->identity);
	int error;

	fetch.mapping.file = malloc(file_size);
	if (!fetch.mapping.file || !fetch.result) {
		fetch_fini(&fetch);
		return -ENOMEM;
	}
	memcpy(fetch.mapping.file, file, file_size);
	memcpy(fetch.result, result, use->result_size);
	error = errand_run(&(struct errand){ find_and_read, discard, file->key, device }, &fetch, sizeof(fetch));
	if (error)
		return error;
	memcpy(result, fetch.result, use->result_size);
	fetch_fini(&fetch);
	return fetch.error;
}
