#include "backend/symbols/jit.h"

#include "backend/recording/recording.h"
#include "backend/symbols/image.h"
#include "backend/symbols/locate.h"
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

void jit_map_refresh(struct jit_map *map, const struct capture *capture, uint32_t pid)
{
	uint64_t began_ns = now_ns(), key;

	if (began_ns < map->next_look_ns)
		return;
	int fd SCOPED(fd_close) = open_map(capture, pid);

	key = image_key(fd, 0);
	if (fd >= 0 && key != map->key) {
		map->key = key;
		snprintf(map->name, sizeof(map->name), "/tmp/perf-%u.map", pid);
		symbol_table_fini(&map->table);
		visit_lines(fd, add_line, &map->table);
		symbol_table_seal(&map->table);
	}
	map->next_look_ns = began_ns + min_u64(PATIENCE * (now_ns() - began_ns), 10 * NS_PER_S);
}
