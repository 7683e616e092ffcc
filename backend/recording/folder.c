/*
 * A folder as the source of a recording. It is either an unpacked bundle.tar, with perf.data and .debug, or what perf
 * record writes for --threads and --kcore: the head in `data`, each thread's records in data.N, and kcore_dir.
 */
#include "backend/recording/internal.h"
#include "files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static bool has_kind(const char *folder, const char *name, mode_t kind)
{
	char path[2 * PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return !stat(path, &status) && (status.st_mode & S_IFMT) == kind;
}

/* Sets *path if the folder has that entry and nothing was chosen before. False without memory. */
static bool adopt(char **path, const char *folder, const char *name, mode_t kind)
{
	if (*path || !has_kind(folder, name, kind) || asprintf(path, "%s/%s", folder, name) >= 0)
		return true;
	*path = NULL;
	return false;
}

static int add_part(struct recording *recording, const char *folder, const char *name, struct error *err)
{
	char path[2 * PATH_MAX];
	struct stat status;
	int fd, result = 0;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	fd = open_regular(path);
	if (fd < 0)
		return error_set(err, -fd, "its file %s cannot be read: %s", name,
				 fd == -EINVAL ? "it is not a regular file" : strerror(-fd));
	if (fstat(fd, &status))
		result = error_set(err, errno, "its file %s cannot be read: %s", name, strerror(errno));
	else if (status.st_size && vec_push(&recording->parts, (struct part){ fd, 0, (uint64_t)status.st_size }))
		return 0;
	else if (status.st_size)
		result = error_oom(err);
	fd_close(&fd);
	return result;
}

/* perf numbers the files from 0 without a gap, so a gap means that one was lost in copying. */
static int open_parts(struct recording *recording, const char *folder, struct error *err)
{
	SCOPED_NAMES(names);
	int result = dir_list(AT_FDCWD, &names, "%s", folder);
	size_t count = 0;
	char name[32];

	if (result)
		return error_set(err, -result, "it cannot be listed: %s", strerror(-result));
	vec_each(entry, &names)
		count += has_prefix(*entry, "data.") && (*entry)[5] && !(*entry)[5 + strspn(*entry + 5, "0123456789")];
	recording->has_thread_files = count > 0;
	for (size_t i = 0; i < count && !result; i++) {
		snprintf(name, sizeof(name), "data.%zu", i);
		result = add_part(recording, folder, name, err);
	}
	return result;
}

int folder_open(struct recording *recording, const char *source, struct buf *head, struct error *err)
{
	char folder[PATH_MAX];
	bool is_bundle;

	if (!has_kind(source, ".", S_IFDIR)) {
		buf_str(head, source);
		return head->failed ? error_oom(err) : 0;
	}
	/* The daemon leaves its own folder, so the paths that it keeps are absolute. */
	if (!realpath(source, folder))
		return error_set(err, errno, "%s", strerror(errno));
	is_bundle = has_kind(folder, "perf.data", S_IFREG);
	if (!is_bundle && !has_kind(folder, "data", S_IFREG))
		return error_set(
			err, EINVAL,
			"it is a folder with neither the file perf.data, as an unpacked bundle.tar has, nor the "
			"file data, as perf record --threads and --kcore write");
	buf_printf(head, "%s/%s", folder, is_bundle ? "perf.data" : "data");
	if (head->failed || !adopt(&recording->cache, folder, ".debug", S_IFDIR) ||
	    !adopt(&recording->kallsyms, folder, is_bundle ? ".debug/kcore_dir/kallsyms" : "kcore_dir/kallsyms",
		   S_IFREG) ||
	    !adopt(&recording->kcore, folder, is_bundle ? ".debug/kcore_dir/kcore" : "kcore_dir/kcore", S_IFREG))
		return error_oom(err);
	return is_bundle ? 0 : open_parts(recording, folder, err);
}

void folder_join(struct recording *recording)
{
	uint64_t end = recording->data.offset + recording->data.size;

	if (!recording->parts.count)
		return;
	vec_each(part, &recording->parts) {
		part->offset = end;
		end += part->size;
	}
	recording->joined = true;
	recording->data.size = end - recording->data.offset;
	recording->size = recording->zeros_from = end;
}

size_t part_number(const struct recording *recording, uint64_t offset)
{
	return recording->joined ? vec_bisect(&recording->parts, offset, <=, offset) : 0;
}

uint64_t part_end(const struct recording *recording, size_t number)
{
	return recording->joined && number < recording->parts.count ? recording->parts.items[number].offset
								    : recording->data.offset + recording->data.size;
}
