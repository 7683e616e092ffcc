#include "backend/symbols/jit.h"

#include "backend/recording/recording.h"
#include "backend/symbols/image.h"
#include "backend/symbols/locate.h"
#include "errand.h"
#include "files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

/* After checking the file, wait this many times as long as the check took before the next one. */
#define PATIENCE 20

/* START SIZE NAME */
static void add_line(void *table, char *line)
{
	uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	if (*line == ' ' && line[1])
		symbol_table_add(table, (struct symbol){ start, start + size, .rank = RANK_JIT }, line + 1, "");
}

static int open_map(const struct capture *capture, uint32_t pid)
{
	const char *root = capture_recording(capture) ? recording_symfs(capture_recording(capture)) : "";
	char path[PATH_MAX + 64];
	int fd = -ENOENT;

	if (!capture_recording(capture)) {
		uint32_t own_pid;

		/* A process in a PID namespace names the file by its pid in that namespace. */
		thread_namespaces(pid, &own_pid);
		snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", pid, own_pid);
		fd = open_regular(path);
	}
	snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", root, pid);
	return fd < 0 && (*root || capture_is_of_this_host(capture)) ? open_regular(path) : fd;
}

static void load_map(struct image *image, void *fd)
{
	/* The file keeps growing, so a copy that no reader uses is not worth keeping. */
	image->expires_ns = 1;
	visit_lines(*(int *)fd, add_line, &image->table);
}

struct look {
	struct capture *capture;
	uint32_t pid;
	struct image *image;
	int error;
};

static void look_at_map(void *data)
{
	struct look *look = data;
	int fd SCOPED(fd_close) = open_map(look->capture, look->pid);

	look->image = fd < 0 ? NULL : image_get(image_key(fd, 2), load_map, &fd);
	look->error = fd < 0 ? fd : look->image ? 0 : -ENOMEM;
}

static void look_fini(void *data)
{
	struct look *look = data;

	image_put(look->image);
	capture_put(look->capture);
}

int jit_map_refresh(struct jit_map *map, struct capture *capture, uint32_t pid)
{
	uint64_t began_ns = now_ns(), place = hash_bytes("jit", 3, 0);
	int error;

	if (began_ns < map->next_look_ns)
		return 0;
	struct look look = { capture_get(capture), pid, NULL, 0 };

	error = errand_run(&(struct errand){ look_at_map, look_fini, place + pid, place }, &look, sizeof(look));
	if (!error) {
		struct image *found = look.image;

		if (found) {
			look.image = map->image;
			map->image = found;
			snprintf(map->name, sizeof(map->name), "/tmp/perf-%u.map", pid);
		}
		error = look.error;
		look_fini(&look);
	}
	map->next_look_ns = began_ns + min_u64(PATIENCE * (now_ns() - began_ns), 10 * NS_PER_S);
	return error;
}
